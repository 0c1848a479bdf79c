"""Jobs against a moto server, reached through a proxy that can break connections."""

import gzip
import io
import json
import os
import random
import signal
import socket
import socketserver
import subprocess
import sys
import tarfile
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from botocore.session import Session
from support import AIOMR, aiomr, in_order, text, wait_until

from aiostream_mr import Job, run
from aiostream_mr.errors import InputError
from aiostream_mr.hadoop.paths import find_input_files
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.storage.services import s3 as s3_service
from aiostream_mr.storage.services.choice import store_for

LOOPBACK = "127.0.0.1"
RANDOM = random.Random(6)
LINES = [RANDOM.randbytes(50).hex().encode() for _ in range(70_000)]


def settings(port):
    return {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "FSSPEC_S3_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": LOOPBACK,
    }


@pytest.fixture(scope="module")
def server_port():
    code = (
        "import sys; from moto.server import ThreadedMotoServer as S;"
        f"s = S('{LOOPBACK}', 0, verbose=False); s.start();"
        "print(s.get_host_and_port()[1], flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    env = {**os.environ, **settings(0)}
    with subprocess.Popen([sys.executable, "-c", code], env=env, **pipes) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection((LOOPBACK, self.server.target)) as upstream:
            asking = threading.Thread(target=self.ask, args=[upstream])
            asking.start()
            with suppress(OSError):
                self.answer(upstream)
            with suppress(OSError):
                self.request.shutdown(socket.SHUT_RDWR)
            asking.join()

    def ask(self, upstream):
        with suppress(OSError):
            while data := self.request.recv(65536):
                if data.startswith((b"PUT ", b"POST ", b"DELETE ")):
                    self.server.changes.append(data.split(b"\r\n")[0].decode())
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_WR)

    def answer(self, upstream):
        sent = 0
        while data := upstream.recv(65536):
            if (sent := sent + len(data)) > 300_000 and self.server.drops > 0:
                self.server.drops -= 1
                return
            self.request.sendall(data)


@pytest.fixture(scope="module")
def proxy(server_port):
    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Relay) as server:
        server.target, server.daemon_threads = server_port, True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


class Bucket:
    def __init__(self, client):
        self.client, self.name = client, f"b{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self, prefix="out"):
        found = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix)
        return [each["Key"] for each in found.get("Contents", [])]

    def uploads(self):
        return self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])


@pytest.fixture
def s3(server_port, proxy, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in settings(proxy.server_address[1]).items():
        monkeypatch.setenv(name, value)
    proxy.drops, proxy.changes = 0, []
    client = Session().create_client("s3", endpoint_url=f"http://{LOOPBACK}:{server_port}")
    yield Bucket(client)
    client.close()


def test_split_and_compressed_inputs_reach_an_output_marked_last(s3, proxy):
    s3.put("in/a.txt", text(LINES[:40_000]))
    s3.put("in/b.gz", gzip.compress(text(LINES[40_000:]), 1))
    for ignored in ("in/", "in/_SUCCESS", "in/.hidden"):
        s3.put(ignored, b"no\n")
    words = ["--input", f"{s3.url}/in", "--output", f"{s3.url}/out", "--split-size", "700K"]
    aiomr("run", *words, "--reducers", 2)
    assert s3.keys() == ["out/_SUCCESS", "out/part-00000", "out/part-00001"]
    assert s3.get("out/part-00000") + s3.get("out/part-00001") == in_order(LINES)
    assert "/out/_SUCCESS" in proxy.changes[-1]
    assert "already exists" in aiomr("run", *words, status=1).stderr
    assert len(s3.keys()) == 3


@pytest.mark.parametrize("reducers", [1, 2])
def test_an_output_named_like_a_file_is_one_object(s3, reducers):
    words = "run", "-o", f"{s3.url}/out.gz", "--reducers", reducers
    aiomr(*words, stdin=text(LINES))
    assert s3.keys("") == ["out.gz"]
    assert gzip.decompress(s3.get("out.gz")) == in_order(LINES)


def test_globs_and_subfolders_follow_the_local_rules(s3):
    for key in ("in/a1", "in/sub/a2", "in/_temporary/a3", "in/b"):
        s3.put(key, key.encode())
    patterns = [f"{s3.url}/in/**/a?", f"{s3.url}/i*/b"]
    mapper = 'echo "$(cat) $mapreduce_map_input_file"'
    done = aiomr("run", "--input", patterns[0], "--input", patterns[1], "--mapper", mapper)
    assert done.stdout.decode().splitlines() == [
        f"{key} {s3.url}/{key}" for key in ("in/a1", "in/b", "in/sub/a2")
    ]
    assert "in/sub: is a subfolder" in aiomr("run", "--input", f"{s3.url}/in", status=1).stderr


def found(bucket, pattern):
    """Return the keys that a pattern stands for, on which both front ends must agree."""
    files = find_inputs([url := f"{bucket.url}/{pattern}"], ".")
    assert files == find_input_files([url], ".", Properties({}))
    return [file.name.removeprefix(f"{bucket.url}/") for file in files]


def test_an_object_does_not_hide_the_folder_of_its_name(s3):
    for key in ("logs", "lone"):
        s3.put(key, b"")
    for key in ("logs/a", "both", "both/b"):
        s3.put(key, b"data")
    for pattern in ("logs", "logs/", "logs/*", "log*", "l*/a"):
        assert found(s3, pattern) == ["logs/a"]
    assert found(s3, "lone") == ["lone"] and found(s3, "both") == ["both"]
    assert found(s3, "both/") == found(s3, "both/*") == found(s3, "*/b") == ["both/b"]
    with pytest.raises(InputError, match="both: is both a file and a folder"):
        found(s3, "b*")
    with pytest.raises(InputError, match="no such file or folder"):
        found(s3, "lone/")


def test_keys_that_a_listing_cannot_reach_are_not_dropped_in_silence(s3):
    for key in ("in/a", "in//b", "marked/"):
        s3.put(key, b"")
    for pattern in ("in", "in/*", "**"):
        with pytest.raises(InputError, match=f"some keys start with {s3.name}/in//"):
            found(s3, pattern)
    assert found(s3, "in//b") == ["in//b"]
    with pytest.raises(InputError, match="holds no file"):
        found(s3, "marked/")


async def test_a_large_part_is_published_in_blocks(s3, proxy, monkeypatch):
    monkeypatch.setattr(s3_service, "COPY_BLOCK_BYTES", 5 * 2**20)
    await run(Job(inputs=text(LINES), output=f"{s3.url}/out"))
    assert s3.get("out/part-00000") == in_order(LINES)
    assert sum("part-00000?" in line and "partNumber" in line for line in proxy.changes) == 2


def test_the_largest_object_is_copied_within_the_limits_and_in_parallel(s3, monkeypatch):
    store, size = store_for(s3.url), 5 * 2**40
    ranges, together = {}, threading.Barrier(2)

    def ask(operation, PartNumber=0, CopySourceRange="", **others):
        if PartNumber:
            ranges[PartNumber] = [int(end) for end in CopySourceRange[6:].split("-")]
        if PartNumber in (1, 2):
            together.wait(5)
        return {"UploadId": "id", "CopyPartResult": {"ETag": "tag"}}

    monkeypatch.setattr(store, "_ask", ask)
    monkeypatch.setattr(store, "info", lambda key: {"size": size})
    store.copy("bucket/a", "bucket/b")
    firsts, lasts = zip(*(ranges[number] for number in range(1, 10_001)), strict=True)
    assert len(ranges) == 10_000 and lasts[0] < 5 * 2**30
    assert [*firsts, size] == [0, *(last + 1 for last in lasts)]


def test_connections_dropped_mid_read_lose_nothing(s3, proxy):
    url = s3.put("in", text(LINES[:9000]))
    proxy.drops = 6  # More than the driver would try by itself.
    assert aiomr("run", "--input", url, "--reducers", 0).stdout == text(LINES[:9000])
    assert proxy.drops == 0


def test_an_object_replaced_during_the_job_is_an_error(s3):
    url = s3.put("in", text(LINES[:9000]))
    mapper = "touch began; until [ -e go ]; do sleep 0.01; done; cat"
    words = ["--input", url, "--mapper", mapper, "--workers", "1", "--split-size", "100K"]
    with subprocess.Popen([*AIOMR, "run", *words], stderr=subprocess.PIPE) as job:
        wait_until(Path("began").exists)
        s3.put("in", text(LINES[9000:18_000]))
        Path("go").touch()
        assert b"changed while the job ran" in job.stderr.read()
    assert job.returncode == 1


def test_only_accepted_attempts_leave_parts_and_side_files(s3):
    mapper = """cat; side=${mapreduce_task_output_dir#file:}; mkdir $side/d
        echo kept > $side/d/try${mapreduce_task_attempt_id: -1}; [ -e again ] || ! touch again"""
    url = s3.put("in", b"b\na\n")
    aiomr("run", "--input", url, "--output", f"{s3.url}/out", "--mapper", mapper, "--retries", 1)
    assert s3.keys() == ["out/_SUCCESS", "out/d/try1", "out/part-00000"]
    assert s3.get("out/d/try1") == b"kept\n"


@pytest.mark.parametrize("ending", ["fails", "is interrupted"])
def test_a_job_that_ends_mid_upload_leaves_nothing(s3, ending):
    mapper = "yes | head -c 20000000; until [ -e go ]; do sleep 0.01; done; exit 3"
    words = ["--input", s3.put("in", b"a\n"), "--output", f"{s3.url}/out", "--reducers", "0"]
    with subprocess.Popen([*AIOMR, "run", *words, "--mapper", mapper]) as job:
        try:
            wait_until(s3.uploads)
            if ending == "is interrupted":
                job.send_signal(signal.SIGTERM)
                job.wait(20)
        finally:
            Path("go").touch()
    assert job.returncode != 0
    assert s3.keys() == [] and s3.uploads() == []


def test_the_hadoop_door_reads_writes_and_ships_without_showing_keys(s3):
    s3.put("in/a", b"b\na\n")
    s3.put("in/b", b"c\n")
    s3.put("map.sh", b"#!/bin/sh\ncat - lib/word; env >&2\n")
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("word")).size = 2
        archive.addfile(member, io.BytesIO(b"z\n"))
    s3.put("lib.tgz", packed.getvalue())
    url = f"s3a://dummy:hunter/22@{s3.name}"
    done = aiomr(
        *("streaming", "-files", f"{url}/map.sh", f"-Dtmparchives={url}/lib.tgz#lib", "-verbose"),
        *("-input", f"{url}/in/{{a,b}}", "-output", f"{url}/out", "-mapper", "map.sh"),
    )
    assert s3.get("out/part-00000").split() == [b"a", b"b", b"c", b"z", b"z"]
    assert f"mapreduce_map_input_file=s3a://{s3.name}/in/a" in done.stderr
    assert "hunter" not in done.stderr


def test_a_failure_shows_no_keys(s3):
    s3.put("in", b"a\n")
    url = f"s3://dummy:hunter22@{s3.name}"
    words = ["--input", f"{url}/in", "--output", f"{url}/out", "--report", "r.json"]
    done = aiomr("run", *words, "--mapper", "env >&2; exit 1", status=1)
    assert "--replay" in done.stderr and f"{s3.url}/in" in done.stderr
    assert "hunter" not in done.stderr + json.dumps(json.loads(Path("r.json").read_text()))


def test_resume_reuses_only_unchanged_objects(s3):
    s3.put("in/a", b"a\n")
    s3.put("in/b", b"b\n")
    words = ["--input", f"{s3.url}/in", "--output", f"{s3.url}/out", "--resume"]
    words += ["--mapper", "cat", "--reducer", "cat; exit $(printenv CO''DE)"]
    aiomr("run", *words, env={"CODE": "1"}, status=1)
    s3.put("in/b", b"c\n")
    assert "reused 1 of 2 map" in aiomr("run", *words, env={"CODE": "0"}).stderr
    assert s3.get("out/part-00000") == b"a\nc\n"


async def test_a_chain_ends_in_urls(s3):
    first = Job(inputs=s3.put("in", b"b\na\n"), mapper="tr a-z A-Z")
    result = await run([first, Job(output=f"{s3.url}/out", reducer="tac")])
    assert result.parts == [f"{s3.url}/out/part-00000"]
    assert s3.get("out/part-00000") == b"B\nA\n"


def test_a_missing_bucket_is_reported_before_any_task_and_not_made(s3):
    done = aiomr("run", "--output", f"{s3.url}x/out", "--mapper", "touch ran", status=1)
    assert "cannot write the output" in done.stderr and not Path("ran").exists()
    assert f"{s3.name}x" not in str(s3.client.list_buckets())


def test_a_part_larger_than_one_upload_arrives_whole(s3):
    words = ["--output", f"{s3.url}/out", "--reducers", 0, "--mapper", "seq 2600000"]
    aiomr("run", *words, stdin=b"a\n")
    assert s3.get("out/part-00000") == text(b"%d" % n for n in range(1, 2_600_001))
    assert s3.uploads() == []


def test_skipped_records_stay_in_the_launch_folder(s3):
    words = ["--input", s3.put("in", b"a\nbad\nc\n"), "--output", f"{s3.url}/out"]
    aiomr("run", *words, "--mapper", "awk '/bad/ {exit 1} 1'", "--skip-bad-records", 1)
    assert s3.get("out/part-00000") == b"a\nc\n"
    assert [path.read_bytes() for path in Path().iterdir()] == [b"bad\n"]

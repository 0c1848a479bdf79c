"""URLs that need no S3: HTTP, archives, fsspec's memory, and what is refused."""

import gzip
import itertools
import pickle
import subprocess
import sys
import threading
import uuid
import zipfile
from functools import partial, partialmethod
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest
from support import aiomr, entries, parts, text, write

from aiostream_mr import Job
from aiostream_mr.api.execute import execute
from aiostream_mr.errors import InputError, OutputError, SettingsError, Stopped, TaskFailed
from aiostream_mr.input.cutting.cuts import cut_at_delimiters, cut_text, pieces_from
from aiostream_mr.input.cutting.layout import Layout
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.raw import read_raw
from aiostream_mr.output import remote as remote_output

MEMORY = fsspec.filesystem("memory")
CONTENT = text(b"%d" % number * (number % 40) for number in range(3000))


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MEMORY.pipe_file(f"{(url := f'memory://{uuid.uuid4().hex}')}/in", CONTENT)
    yield url
    MEMORY.rm(url, recursive=True)


def read(piece, stop=None):
    return b"".join(read_raw(piece, stop or threading.Event()))


def patch_reads(monkeypatch, replacement):
    real = type(MEMORY).cat_file
    monkeypatch.setattr(
        type(MEMORY), "cat_file", lambda *words, **range: replacement(real(*words, **range))
    )


def test_short_answers_are_taken_up_where_they_broke(url, monkeypatch):
    (file,) = pickle.loads(pickle.dumps(find_inputs([url], ".")))
    patch_reads(monkeypatch, lambda content: content[:1000])
    assert read(Piece(file, 7, 50_000)) == CONTENT[7:50_007]


def test_a_read_that_hangs_can_be_stopped(url, monkeypatch):
    (file,), stop, release = find_inputs([url], "."), threading.Event(), threading.Event()
    patch_reads(monkeypatch, lambda content: (stop.set(), release.wait(20), content)[-1])
    with pytest.raises(Stopped):
        read(Piece(file, 0, None), stop)
    release.set()


@pytest.mark.parametrize("as_lines", [True, False])
def test_cuts_are_searched_for_together_and_fall_on_record_ends(url, monkeypatch, as_lines):
    (file,), together = find_inputs([url], "."), threading.Barrier(7)
    step, reads = len(CONTENT) // 9 + 1, itertools.count()

    def aim(start):
        return start + step

    def answer(content):
        if next(reads) > as_lines:  # Any look at the start, and the first search, come alone.
            together.wait(5)
        return content

    with monkeypatch.context() as patch:
        patch_reads(patch, answer)
        if as_lines:
            starts = cut_text(file, Layout(), 0, aim, threading.Event())
        else:
            starts = cut_at_delimiters(file, b"\n", aim)
    contents = list(map(read, pieces_from(file, starts)))
    assert len(contents) == 9 and all(content.endswith(b"\n") for content in contents)
    assert b"".join(contents) == CONTENT


@pytest.mark.parametrize("renames", [set(), {"memory"}])
async def test_a_filesystem_with_folders_gets_all_or_nothing(url, monkeypatch, renames):
    monkeypatch.setattr(remote_output, "RENAMES_FOLDERS", renames)
    monkeypatch.setattr(type(MEMORY), "mv", partialmethod(type(MEMORY).mv, recursive=True))
    job = partial(Job, inputs=f"{url}/in", output=f"{url}/out", reducers=0)
    with pytest.raises(TaskFailed):
        await execute(job(mapper="cat; false"), None, None)
    assert len(MEMORY.ls(url)) == 1
    (part,) = (await execute(job(), None, None)).parts
    assert MEMORY.cat_file(part) == CONTENT
    assert [name.split("/", 2)[2] for name in MEMORY.find(url)] == [
        *("in", "out/_SUCCESS", "out/part-00000")
    ]


@pytest.mark.parametrize("loss", ["copy", "staged part"])
async def test_an_output_that_lost_bytes_is_not_marked_as_done(url, monkeypatch, loss):
    if loss == "copy":
        monkeypatch.setattr(type(MEMORY), "cp_file", lambda fs, _, key: fs.pipe_file(key, b"cut"))
    else:
        find = MEMORY.find
        monkeypatch.setattr(
            type(MEMORY), "find", lambda _, key: [n for n in find(key) if not n.endswith("/part")]
        )
    with pytest.raises(OutputError, match=r"has 3 of \d+ bytes|was removed as the job ran"):
        await execute(Job(inputs=f"{url}/in", output=f"{url}/out"), None, None)
    monkeypatch.undo()
    assert not MEMORY.exists(f"{url}/out/_SUCCESS") and not MEMORY.exists(f"{url}/out/part-00000")


ON_LOCAL_HDFS = """
import sys, fsspec, pyarrow.fs
from fsspec.implementations.arrow import ArrowFSWrapper, HadoopFileSystem
from aiostream_mr.cli.main import main
local = pyarrow.fs.LocalFileSystem()
HadoopFileSystem.__init__ = lambda fs, **_: ArrowFSWrapper.__init__(fs, local)
sys.exit(main())
"""


def test_hdfs_is_read_in_ranges_and_written_with_a_rename(url):
    write("in/a?b", CONTENT)
    write("in/c.gz", gzip.compress(b"last\n"))
    here = f"hdfs://127.0.0.1{Path.cwd()}"
    words = ["--input", f"{here}/in", "--output", f"{here}/out", "--split-size", "50K"]
    command = [sys.executable, "-c", ON_LOCAL_HDFS, "run", *words, "--reducers", "0"]
    subprocess.run(command, check=True, timeout=60)
    assert len(parts()) > 3 and b"".join(parts()) == CONTENT + b"last\n"
    assert entries() == ["in", "out"] and "_SUCCESS" in entries("out")


def test_a_web_server_without_ranges_is_streamed_and_its_token_stays_hidden(url):
    write("in.gz", gzip.compress(CONTENT))
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        site = f"http://me:hunter22@127.0.0.1:{server.server_port}"
        try:
            found = aiomr("run", "--input", f"{site}/in.gz?sig=hunter33", "--reducers", 0)
            missing = aiomr("run", "--input", f"{site}/gone?sig=hunter33", status=1)
        finally:
            server.shutdown()
    assert found.stdout == CONTENT
    assert "/gone: no such file" in missing.stderr and "hunter" not in missing.stderr


class Ranges(SimpleHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", len(CONTENT) * 40)
        self.end_headers()

    def do_GET(self):
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        body = (CONTENT * 40)[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.server.requests += 1
        self.wfile.write(body[:10] if self.server.requests == 3 else body)


def test_a_web_server_with_ranges_is_read_in_them_past_a_broken_one(url):
    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        server.requests, site = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            done = aiomr("run", "--input", f"{site}/in", "--reducers", 0, "--split-size", "none")
        finally:
            server.shutdown()
    assert done.stdout == CONTENT * 40 and server.requests > 3


def test_chained_and_file_urls(url):
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("a.gz", gzip.compress(b"a\n"))
        archive.writestr("b.txt", b"no\n")
    here = f"file://{Path.cwd()}"
    inputs = ["--input", f"zip://*.gz::{here}/all.zip", "--input", f"{here}/{write('c', 'c')}"]
    aiomr("run", *inputs, "--output", f"{here}/out")
    assert parts() == [b"a\nc\n"]


def test_a_local_job_imports_nothing_of_fsspec(url):
    done = aiomr("run", "--output", "out", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "engine.context" in done.stderr
    assert "fsspec" not in done.stderr and "remote" not in done.stderr


def test_what_is_missing_or_refused_is_named(url, monkeypatch):
    with pytest.raises(InputError, match="matches no file"):
        find_inputs([f"{url}/x*"], ".")
    with pytest.raises(SettingsError, match="overwrite"):
        Job(output=f"{url}/out", overwrite=True)
    with pytest.raises(SettingsError, match="resume"):
        Job(files=[f"{url}/in"], resume=True)
    with pytest.raises(SettingsError, match="no fsspec driver knows nothing://"):
        find_inputs(["nothing://a/b"], ".")
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(SettingsError, match="pip install gcsfs"):
        find_inputs(["gs://a/b"], ".")
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(SettingsError, match=r"aiostream-mr\[remote\]"):
        find_inputs(["gs://a/b"], ".")

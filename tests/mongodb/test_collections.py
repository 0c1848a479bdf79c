"""Jobs that write to a real mongod on loopback, as a user with only the readWrite role."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pymongo
import pytest
from bson_support import FAILS_ONCE, every_type, numbered
from support import AIOMR, aiomr, entries, wait_until, write

import aiostream_mr
from aiostream_mr import Job, JobError

pytestmark = [pytest.mark.xdist_group("mongod"), pytest.mark.usefixtures("here")]
PASSWORD = "s3cret-word"
WAITS = "cat; touch started; until [ -e go ]; do sleep 0.01; done"
MONGO = "com.mongodb.hadoop.mapred."


def require(program, package):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH: install conda-forge's {package}")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    require("mongod", "mongodb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["mongod", "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket", "--auth"]
    command += ["--dbpath", tmp_path_factory.mktemp("db"), "--wiredTigerCacheSizeGB", "0.25"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            with pymongo.MongoClient("127.0.0.1", port) as client:
                client.admin.command("createUser", "admin", pwd="admin", roles=["root"])
            with pymongo.MongoClient(f"mongodb://admin:admin@127.0.0.1:{port}") as client:
                roles = [{"role": "readWrite", "db": "shop"}]
                client.admin.command("createUser", "me", pwd=PASSWORD, roles=roles)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def url(host):
    return f"mongodb://me:{PASSWORD}@{host}/shop.out?authSource=admin"


@pytest.fixture
def shop(url):
    with pymongo.MongoClient(url) as client:
        yield client.shop
        for name in client.shop.list_collection_names():
            client.shop.drop_collection(name)


def stored(shop):
    return b"".join(shop.out.find_raw_batches(sort=[("_id", 1)]))


def numbers(shop):
    assert shop.list_collection_names() == ["out"]
    return sorted(each["n"] for each in shop.out.find())


def run(url, lines, **settings):
    return aiostream_mr.run_sync(Job(inputs=lines.encode(), output=url, **settings))


def waiting_job(url):
    """Start a job, which goes on once there is a file named go."""
    words = ["run", write("in", numbered(3)), "-m", WAITS, "--reducers", "0", "-o", url]
    job = subprocess.Popen([*AIOMR, *words], stderr=subprocess.PIPE, text=True)
    wait_until(Path("started").exists)
    return job


def test_a_dump_goes_through_a_mapper_unchanged(shop, url):
    write("dump/a.bson", dump := b"".join(every_type()))
    aiomr("run", "dump", "--input-format", "bson", "-m", "cat", "--reducers", 2, "-o", url)
    assert stored(shop) == dump and shop.list_collection_names() == ["out"]


def test_mongo_hadoops_format_writes_a_collection_and_shows_no_password(shop, url):
    write("dump/a.bson", dump := b"".join(every_type()))
    words = ["-D", f"mongo.output.uri={url}", "-input", "dump", "-output", "unused", "-verbose"]
    words += ["-inputformat", f"{MONGO}BSONFileInputFormat", "-mapper", "sh -c 'env >&2; cat'"]
    log = aiomr("streaming", *words, "-outputformat", f"{MONGO}MongoOutputFormat").stderr
    assert stored(shop) == dump and entries() == ["dump"]
    assert "mongo_output_uri=mongodb://127" in log and PASSWORD not in log


def test_mongorestore_reads_our_file(shop, url):
    require("mongorestore", "mongo-tools")
    write("in.bson", dump := b"".join(every_type()))
    words = ("--input-format", "bson", "--output-format", "bson", "-o", "dump/shop/out.bson.gz")
    aiomr("run", "in.bson", *words)
    server = url.replace("shop.out", "")
    subprocess.run(["mongorestore", "--quiet", "--gzip", server, "dump"], check=True)
    assert stored(shop) == dump


def test_a_failed_attempt_adds_no_documents(shop, url):
    mapper = "cat; [ ${mapreduce_task_attempt_id##*_} != 0 ]"
    lines = numbered(2000).replace("}", f',"pad":"{"x" * 1000}"}}')
    run(url, lines, mapper=mapper, reducers=0, retries=1)
    assert numbers(shop) == list(range(2000))


def test_a_losing_attempt_adds_no_documents(shop, url):
    mapper = "cat; case $mapreduce_task_attempt_id in *1_0) sleep 60; esac"
    inputs = [write(name, numbered(2)) for name in "ab"]
    job = Job(inputs=inputs, output=url, mapper=mapper, reducers=0, workers=2, speculate=True)
    aiostream_mr.run_sync(job)
    assert numbers(shop) == [0, 0, 1, 1]


def test_resume_inserts_kept_parts_and_a_failure_shows_no_password(shop, url):
    write("a", numbered(1)), write("b", numbered(2))
    mapper = f"env >&2; {FAILS_ONCE}"
    words = ("run", "a", "b", "-m", mapper, "--reducers", 0, "--workers", 2, "--resume", "-o", url)
    words += ("--tmp-dir", ".", "--depends", "a")  # Or `find .` would make it all count.
    log = aiomr(*words, "--report", "r.json", status=1).stderr
    assert "--replay" in log and PASSWORD not in log + Path("r.json").read_text()
    assert shop.list_collection_names() == []
    assert "reused 1 of 2" in aiomr(*words).stderr
    assert numbers(shop) == [0, 0, 1]


@pytest.mark.parametrize(
    ("lines", "problem"),
    [('{"_id":1}\n{"_id":1}\n', "the same { _id: 1 }"), ("{}\noops\n", "'oops' is no document")],
)
def test_bad_output_leaves_no_collection(shop, url, lines, problem):
    with pytest.raises(JobError, match=problem):
        run(f"{url}&w=0", lines)
    assert shop.list_collection_names() == []


def test_overwrite_keeps_indexes_and_rules_and_a_failure_keeps_all(shop, url, host):
    shop.create_collection("out", validator={"n": {"$lt": 5}}).insert_one({"n": -1})
    shop.out.create_index("n", unique=True)
    before = shop.out.index_information(), shop.out.options()
    with pytest.raises(JobError, match=r"already exists.*--overwrite"):
        run(url, "", mapper="touch ran")
    for lines, problem in (numbered(1) * 2, "the same { n: 0 }"), (numbered(6), "validation"):
        with pytest.raises(JobError, match=problem):
            run(url, lines, overwrite=True)
    assert numbers(shop) == [-1] and entries() == []
    assert run(url, numbered(2), overwrite=True).parts == [f"mongodb://{host}/shop.out"]
    assert numbers(shop) == [0, 1]
    assert (shop.out.index_information(), shop.out.options()) == before


def test_a_capped_collection_is_not_replaced(shop, url):
    shop.create_collection("out", capped=True, size=4096)
    with pytest.raises(JobError, match="capped"):
        run(url, "", overwrite=True)


def test_an_empty_result_is_an_empty_collection(shop, url):
    run(url, "\n")
    assert numbers(shop) == []


def test_an_isolated_chain_ends_in_a_collection(shop, url):
    first = Job(inputs=write("in.bson", dump := b"".join(every_type())), input_format="bson")
    aiostream_mr.run_sync([first, Job(output=url)], isolated=True)
    assert stored(shop) == dump


def test_a_collection_that_appears_meanwhile_is_kept(shop, url):
    with waiting_job(url) as job:
        run(url, '{"n":-1}')  # It must leave the other job's stage alone.
        write("go", "")
        assert "already exists" in job.stderr.read()
    assert numbers(shop) == [-1]


def test_a_stage_that_was_dropped_is_not_published(shop, url):
    with waiting_job(url) as job:
        shop.drop_collection(*shop.list_collection_names())
        write("go", "")
        assert "was dropped" in job.stderr.read()
    assert shop.list_collection_names() == []


def test_a_cancelled_job_drops_its_stage_and_the_next_drops_a_killed_ones(shop, url):
    for number, left in (signal.SIGINT, 0), (signal.SIGKILL, 1):
        with waiting_job(url) as job:
            job.send_signal(number)
        os.remove("started")
        assert len(shop.list_collection_names()) == left
    run(url, numbered(1))
    assert numbers(shop) == [0]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (PASSWORD, f"{PASSWORD}2", "Authentication failed"),
        (PASSWORD, f"{PASSWORD}/@?", "percent-encoded"),
        ("shop.out", "other.out", "not authorized"),
        ("shop.out", "shop", "DB.COLLECTION"),
        ("shop.out", "shop.a$b", "must not contain"),
        ("=admin", "=admin&tls=ture", "tls"),
        (
            "=admin",
            f"=admin&tlsCertificateKeyFile=none&tlsCertificateKeyFilePassword={PASSWORD}",
            "",
        ),
    ],
)
def test_a_bad_url_fails_before_the_maps(url, old, new, problem):
    with pytest.raises(JobError) as caught:
        run(url.replace(old, new), "{}", mapper="touch ran")
    assert problem in str(caught.value) and PASSWORD not in str(caught.value) and entries() == []


def test_hosts_that_do_not_answer_fail_before_the_maps():
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0)), second.bind(("127.0.0.1", 0))
        hosts = ",".join(f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second))
        with pytest.raises(JobError, match="refused"):
            run(f"mongodb://{hosts}/a.b?serverSelectionTimeoutMS=100", "{}", mapper="touch ran")
    assert entries() == []

"""An output that is named like a file."""

import gzip
import os
import subprocess
import uuid
from pathlib import Path

import fsspec
import pytest
from support import FAILS_ONCE, aiomr, entries, in_order, parts, text, write

from aiostream_mr import Job, OutputError, TaskFailed, run_sync
from aiostream_mr.lines.protocol import LineProtocol
from aiostream_mr.output import members

pytestmark = pytest.mark.usefixtures("here")
LINES = [b"%d\tv" % (number * 7919 % 5003) for number in range(5000)]
SORTED = in_order(LINES)


@pytest.fixture(autouse=True)
def small_members(here, monkeypatch):
    monkeypatch.setattr(members, "MEMBER_BYTES", 3000)
    write("in", text(LINES))


def unpacked(program, name):
    return subprocess.run([program, "-dc", name], capture_output=True, check=True).stdout


@pytest.mark.parametrize("reducers", [0, 1, 3])
@pytest.mark.parametrize(
    ("suffix", "program"),
    [("gz", "gzip"), ("bz2", "bzip2"), ("xz", "xz"), ("zst", "zstd"), ("lz4", "lz4")],
)
def test_the_usual_program_and_aiomr_read_it(suffix, program, reducers):
    job = Job(inputs="in", output=f"out.{suffix}", reducers=reducers, split_size="8K", workers=3)
    assert run_sync(job).parts == [Path(job.output).resolve()]
    assert unpacked(program, job.output) == (SORTED if reducers else text(LINES))
    run_sync(Job(inputs=b"", output=f"empty.{suffix}", reducers=reducers))
    assert unpacked(program, f"empty.{suffix}") == b""
    run_sync(Job(inputs=f"*.{suffix}", output="again.snappy", reducers=0, mapper="cat"))
    run_sync(Job(inputs="again.snappy", output="new/again.txt"))
    assert Path("new/again.txt").read_bytes() == SORTED
    assert entries() == ["again.snappy", f"empty.{suffix}", "in", "new", job.output]


def test_a_final_slash_or_a_folder_that_is_there_means_a_folder():
    aiomr("run", "in", "-o", "out.tsv/")
    aiomr("run", "in", "-o", "out.tsv", "--overwrite", "--compress", "gzip")
    assert gzip.decompress(*parts("out.tsv")) == SORTED
    aiomr("streaming", "-input", "in", "-output", "hadoop.txt", "-mapper", "cat")
    assert entries("hadoop.txt") == ["_SUCCESS", "part-00000"]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["-o", "old.txt"], 1, "Output file old.txt already exists"),
        (["old.*", "-o", "old.txt", "--overwrite"], 1, "it is the input"),
        (["-o", "pipe.txt", "--overwrite"], 1, "not a regular file"),
        (["-o", "old.txt", "--overwrite", "-r", "cat; false"], 1, "failed"),
        (["-o", "a.txt", "--compress", "gzip"], 2, "contradicts"),
        (["-o", "a.xz", "--compress", "gzip"], 2, "contradicts"),
        (["-o", "a.deflate"], 2, "a.deflate/ for a folder"),
        (["-o", "a.txt", "-r", "cat > ${mapreduce_task_output_dir#file:}/x"], 1, "side file x"),
    ],
)
def test_a_refusal_or_a_failure_changes_nothing(words, status, cause):
    write("old.txt", "old\n")
    os.mkfifo("pipe.txt")
    assert cause in aiomr("run", "in", *words, status=status).stderr
    assert entries() == ["in", "old.txt", "pipe.txt"]
    assert Path("old.txt").read_text() == "old\n"


class Always(LineProtocol):
    one_file = "always"


@pytest.mark.parametrize(
    "settings",
    [
        {"inputs": "in", "output": "link.txt", "overwrite": True},
        {"inputs": "link.gz", "output": "link.gz", "protocol": Always},
    ],
)
def test_replacing_keeps_the_mode_and_the_link(settings):
    write("old", text(LINES)).chmod(0o640)
    os.symlink("old", settings["output"])
    run_sync(Job(reducers=2, **settings))
    assert (Path("old").read_bytes(), os.stat("old").st_mode & 0o777) == (SORTED, 0o640)
    assert os.path.islink(settings["output"])


def test_a_pipe_is_never_replaced():
    os.mkfifo("pipe")
    with pytest.raises(OutputError, match="not a regular file"):
        run_sync(Job(inputs="in", output="pipe", protocol=Always))


def test_a_retry_leaves_no_trace():
    reducer = "cat; ! mkdir tried-$mapreduce_task_partition"
    job = Job(inputs="in", output="o.gz", reducer=reducer, reducers=2, retries=1, speculate=True)
    run_sync(job)
    assert unpacked("gzip", "o.gz") == SORTED


def test_resumed_parts_are_reused():
    words = "run", "in", "-o", "o.gz", "-r", FAILS_ONCE, "--reducers=2", "--workers=2", "--resume"
    aiomr(*words, status=1)
    assert "reused 1 of 2 reduce" in aiomr(*words).stderr
    assert unpacked("gzip", "o.gz") == SORTED
    assert entries() == ["in", "o.gz", "tried"]


def test_any_step_of_a_chain_may_write_one_and_be_resumed():
    chain = [
        Job(inputs="in", header=True, output="first.tsv.gz", reducers=2, resume=True),
        Job(header=True, reducer="cat; ! mkdir tried", output="last.txt"),
    ]
    with pytest.raises(TaskFailed):
        run_sync(chain)
    inode = os.stat("first.tsv.gz").st_ino
    run_sync(chain)
    assert os.stat("first.tsv.gz").st_ino == inode
    assert unpacked("gzip", "first.tsv.gz") == text(LINES[:1]) + in_order(LINES[1:])
    assert Path("last.txt").read_bytes() == in_order(LINES[1:])


@pytest.mark.parametrize("reducers", [1, 3])
def test_a_url_may_be_one_file(reducers):
    memory, folder = fsspec.filesystem("memory"), f"/{uuid.uuid4().hex}"
    job = Job(inputs="in", output=f"memory:/{folder}/o.gz", reducers=reducers)
    assert run_sync(job).parts == [job.output]
    with pytest.raises(OutputError, match="already exists"):
        run_sync(job)
    assert gzip.decompress(memory.cat_file(f"{folder}/o.gz")) == SORTED
    assert memory.ls(folder, detail=False) == [f"{folder}/o.gz"]

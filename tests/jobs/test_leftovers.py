"""What a job leaves behind: after a kill, in a private folder, and beside an old output."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support import AIOMR, aiomr, entries, parts, wait_until, write

pytestmark = pytest.mark.usefixtures("here")
RESUMED = ["run", "--input", "in", "--output", "out", "--mapper", "tee -a seen", "--resume"]
DIES_IN_COMMIT = """
import os, sys, time
from aiostream_mr.cli.main import main
from aiostream_mr.storage import local
number, is_after, rename = int(sys.argv.pop(1)), sys.argv.pop(1) == "after", local.rename_new

def dying(*paths):
    if is_after:
        rename(*paths)
    os.kill(os.getpid(), number)
    time.sleep(0.2)
    if not is_after:
        rename(*paths)

local.rename_new = dying
main()
"""


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_during_commit_leaves_the_output_or_the_kept_work(number, moment):
    write("in", "b\na\n")
    argv = [sys.executable, "-c", DIES_IN_COMMIT, str(number.value), moment, *RESUMED]
    assert subprocess.run(argv, capture_output=True).returncode == -number
    wait_until(lambda: not any(name.startswith(".aiomr-job") for name in entries()))
    assert os.path.exists("out") == (moment == "after" or number == signal.SIGINT)
    if not os.path.exists("out"):
        assert "reused 1 of 1 reduce" in aiomr(*RESUMED).stderr
    wait_until(lambda: entries() == ["in", "out", "seen"])
    assert parts() == [b"a\nb\n"] and Path("seen").read_text() == "b\na\n"


def test_a_later_job_cleans_up_after_one_that_died_with_its_watchdog():
    words = ["run", "--output", "out", "--tmp-dir", "tmp", "--mapper"]
    argv = [*AIOMR, *words, "echo $$ > pid; exec sleep 100"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as engine:
        engine.stdin.write(b"a\n")
        engine.stdin.flush()
        mapper = psutil.Process(
            int(wait_until(lambda: os.path.exists("pid") and Path("pid").read_text()))
        )
        aiomr("run", "--output", "other", "--tmp-dir", "tmp", stdin=b"a\n")
        assert len(entries("tmp")) == 1 and len(entries()) == 4, "a live job must be left alone"
        (watchdog,) = set(psutil.Process(engine.pid).children()) - {mapper}
        watchdog.kill()
        engine.kill()
    aiomr(*words, "cat", stdin=b"a\n")
    assert entries() == ["other", "out", "pid", "tmp"] and not entries("tmp")
    if sys.platform == "linux":
        wait_until(lambda: not mapper.is_running() or mapper.status() == psutil.STATUS_ZOMBIE)


def test_files_that_tasks_make_in_a_private_folder_are_kept(here, monkeypatch):
    write("lib/table", "t\n")
    write("work/old", "old\n")
    monkeypatch.chdir("work")
    mapper = "cat table > new; mkdir d; echo x > d/f; echo y > ../up; echo z > t; mv t old; cat"
    assert aiomr("run", "--file", "../lib/table", "--mapper", mapper, stdin=b"a\n").stdout == b"a\n"
    assert entries() == ["d", "new", "old"] and entries("..") == ["lib", "up", "work"]
    assert [Path(name).read_text() for name in ("new", "d/f", "old")] == ["t\n", "x\n", "z\n"]


def test_skipped_records_are_replaced_with_their_output_unless_they_are_input():
    job = ["run", "--output", "out", "--overwrite", "--mapper", "awk '/x/ { exit 1 } 1'"]
    for bad in "x1\n", "x2\n":
        aiomr(*job, "--skip-bad-records", 1, "--input", write("in", "a\n" + bad))
        assert entries() == ["in", "out", "out.skipped"] and Path("out.skipped").read_text() == bad
    aiomr("run", "--output", "out", "--overwrite", "--input", "out.skipped")
    assert Path("out.skipped").read_text() == "x2\n"
    aiomr(*job, "--input", write("in", "a\n"))
    assert entries() == ["in", "out"]


def test_an_endless_pipe_ends_with_its_only_mapper():
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        argv = [*AIOMR, "run", "--reducers", "0", "--mapper", "head -n 2"]
        done = subprocess.run(argv, stdin=endless.stdout, capture_output=True, timeout=60)
        endless.kill()
    assert (done.returncode, done.stdout) == (0, b"y\ny\n")


def test_a_long_pipe_passes_through_little_scratch_unchanged():
    make = "seq 24000000"  # About 200 MB, so that the ring wraps twice.
    job = "--tmp-dir tmp --reducers 0 --split-size none --mapper 'cksum; du -sm tmp | cut -f1'"
    script = f"{make} | cksum; {make} | {' '.join(AIOMR)} run {job}"
    want, got, used = subprocess.check_output(["bash", "-c", script]).splitlines()
    assert got == want and int(used) < 80

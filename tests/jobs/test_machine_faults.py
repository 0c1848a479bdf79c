"""Signals and a failing machine leave a right result or a clear error, and nothing else."""

import os
import random
import select
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path

import psutil
import pytest
from support import AIOMR, aiomr, entries, in_order, parts, text, wait_until, write

from aiostream_mr.machine import is_in_ram

pytestmark = pytest.mark.usefixtures("here")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
LINES = [random.Random(n).randbytes(50).hex().encode() for n in range(10_000)]
JOB = ["run", "--input", "in", "--output", "out", "--tmp-dir", "tmp"]
SPILL = ["--memory", "256K"]
# On Linux, even children that leave the task's process group are found.
WRAPPERS = ["", "timeout 100", "setsid"] if sys.platform == "linux" else [""]
BREED = "".join(
    f"{wrapper} sh -c 'echo $$ >> pids; exec sleep 100' <&- >&- 2>&- & " for wrapper in WRAPPERS
)
BREED += f'until [ "$(wc -l < pids)" -ge {len(WRAPPERS)} ]; do sleep 0.01; done; '
READY = "touch ready; "
STATES = {
    "mapping": [*JOB, "--mapper", BREED + READY + "sleep 100"],
    "spilling": [*JOB, *SPILL, "--mapper", BREED + "cat in; " + READY + "while cat in; do :; done"],
    "reducing": [*JOB, *SPILL, "--reducer", BREED + "cat; " + READY + "sleep 100"],
    "stdin": ["run", *JOB[3:], "--retries", "1", "--mapper", BREED + READY + "cat"],
    "stdout": [*JOB[:3], *JOB[5:], *SPILL, "--mapper", BREED + "cat", "--reducer", READY + "yes"],
    "stderr": [*JOB, *SPILL, "--reducer", BREED + READY + "yes >&2"],
}


@pytest.fixture(autouse=True)
def files(here):
    write("in", text(LINES))
    os.mkdir("tmp")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def leftovers():
    return [*entries("tmp"), *(name for name in entries() if name.startswith((".", "out")))]


def is_full(pipe):
    return not select.select([], [pipe], [], 0)[1]


@pytest.mark.parametrize(
    ("state", "name"),
    # The three that can be caught share one handler.
    [*zip(STATES, cycle(["SIGINT", "SIGTERM", "SIGHUP"])), *zip(STATES, cycle(["SIGKILL"]))],
)
def test_a_signal_leaves_no_process_or_file(state, name):
    number, family = signal.Signals[name], []
    write("pids", "")
    with ExitStack() as cleanup:
        unread, unserved = os.pipe()
        cleanup.callback(os.close, unread), cleanup.callback(os.close, unserved)
        streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        streams |= {state: unserved} if state in ("stdout", "stderr") else {}
        # A test runner in the background ignores SIGINT, and under nohup SIGHUP.
        heed = "import os, sys, signal as s; s.signal(1, s.SIG_DFL); s.signal(2, s.SIG_DFL); "
        start = [sys.executable, "-Sc", heed + "os.execv(sys.argv[1], sys.argv[1:])"]
        engine = subprocess.Popen([*start, *AIOMR, *STATES[state], "--workers", "1"], **streams)
        cleanup.enter_context(engine)
        cleanup.callback(lambda: [process.kill() for process in filter(is_alive, family)])
        cleanup.callback(engine.kill)
        if state == "stdin":
            engine.stdin.write(text(LINES[:500])), engine.stdin.flush()
        wait_until(lambda: os.path.exists("ready"))
        if state in ("stdout", "stderr"):
            wait_until(lambda: is_full(unserved))
        family += psutil.Process(engine.pid).children(recursive=True)
        for pid in Path("pids").read_text().split():
            with suppress(psutil.NoSuchProcess):  # A finished task's group has gone already.
                family.append(psutil.Process(int(pid)))
        assert state == "mapping" or wait_until(lambda: entries("tmp"))
        for folder in [*Path("tmp").iterdir(), *Path().glob(".aiomr*")]:
            assert folder.stat().st_mode & 0o777 == 0o700
        engine.send_signal(number)
        assert engine.wait(20) == -number
        wait_until(lambda: not any(map(is_alive, family)) and not leftovers())
        assert not engine.stderr or b"Traceback" not in engine.stderr.read()


def limited(setup, *words, wrapper=()):
    """Run a job after a shell command. Return its error, or None if its result was right."""
    command = [*wrapper, "bash", "-c", f'{setup} && exec "$@"', "-", *AIOMR, *words]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=60)
    assert "Traceback" not in done.stderr and done.returncode in (0, 1), done.stderr
    if done.returncode == 0:
        assert b"".join(parts()) == in_order(LINES)
        shutil.rmtree("out")
    assert not leftovers()
    return done.stderr if done.returncode else None


@pytest.mark.parametrize(("flags", "setting"), [(SPILL, "--tmp-dir"), ([], "--output")])
def test_a_limit_on_file_size_is_named(flags, setting):
    error = limited("ulimit -f 16", *JOB, *flags, "--mapper", "cat")
    assert "File too large" in error and "ulimit -f" in error and setting in error


@pytest.mark.parametrize(
    ("flags", "setting"),
    [([*JOB, *SPILL], "--tmp-dir"), ([*JOB[:3], "--output", "tmp/out"], "--output")],
)
def test_a_full_disk_is_named(flags, setting):
    private = ["unshare", "-rm"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a private mount namespace")
    error = limited("mount -t tmpfs -o size=200k none tmp", *flags, wrapper=private)
    assert "No space left" in error and setting in error


def test_few_descriptors_give_the_right_result_or_name_the_limit():
    stages = ["--mapper", "cat", "--combiner", "cat", "--reducer", "cat", "--reducers", "4"]
    flags = [*JOB, *SPILL, *stages, "--workers", "8", "--split-size", "200K"]
    errors = [limited(f"ulimit -n {count}", *flags) for count in (8, 16, 24, 30, 33, 40, 64)]
    assert errors[0] and not errors[-1]
    assert all("ulimit -n" in error for error in errors if error)


@linux_only
def test_little_address_space_gives_the_right_result_or_names_the_limit():
    flags = [*JOB, "--mapper", "cat", "--reducer", "cat", "--workers", "8", "--split-size", "200K"]
    errors = [limited(f"ulimit -v {mib * 1024}", *flags) for mib in (30, 80, 130, 200, 400, 1000)]
    assert errors[0] and not errors[-1]
    assert all("ulimit -v" in error for error in errors if error)


def test_a_task_killed_for_memory_is_explained_or_retried():
    mapper = "head -n 5000; [ -e killed ] || { touch killed; kill -9 $$; }"
    error = limited("true", *JOB, "--mapper", mapper)
    assert "SIGKILL" in error and "memory" in error and "--workers" in error
    mapper = "cat; [ ! -e killed ] || { rm killed; kill -9 $$; }"
    assert limited("true", *JOB, "--mapper", mapper, "--retries", "1") is None
    assert not os.path.exists("killed")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        ('printf harm | dd of="$spill" bs=1 seek=99 conv=notrunc', "is damaged"),
        (': > "$spill"', "is damaged"),
        ('rm "$spill"', "has been removed"),
        ("rm -rf tmp/*", "no other program cleans"),
    ],
)
def test_a_harmed_spill_is_named(harm, cause):
    write("last", "x\n")
    mapper = f"[[ $map_input_file != */last ]] || for spill in tmp/*/*; do {harm}; done; cat"
    flags = "--input", "last", "--workers", "1", "--mapper", mapper
    error = limited("true", *JOB, *SPILL, *flags)
    assert cause in error and "--tmp-dir" in error


@pytest.mark.parametrize("split_size", ["100K", "none"])
@pytest.mark.parametrize(
    "door", [JOB, ["streaming", "-input", "in", "-output", "out"]], ids=["run", "streaming"]
)
def test_an_input_that_shrinks_is_named(door, split_size):
    write("in", text(LINES) * 4)  # More than a pipe holds.
    write("shrink", "#!/bin/sh\n: > in; cat\n").chmod(0o755)
    if door is JOB:
        flags = ["--mapper", "./shrink", "--split-size", split_size]
    else:
        flags = ["-mapper", "./shrink"]
        size = ["-D", "fs.local.block.size=100000"]
        door = [door[0], *size * (split_size != "none"), *door[1:]]
    error = limited("true", *door, *flags, "--workers", "1")
    assert "shrank from" in error


@pytest.mark.skipif(not is_in_ram("/dev/shm"), reason="needs a folder in RAM")
@pytest.mark.parametrize(("flags", "notices"), [(SPILL, 1), ([], 0)])
def test_spilling_to_ram_is_mentioned_once(flags, notices):
    done = aiomr("run", "--input", "in", "--tmp-dir", "/dev/shm", *flags)
    assert done.stdout == in_order(LINES) and done.stderr.count("in RAM") == notices

"""The engine in a child process keeps the library's promises."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path

import psutil
import pytest
from support import entries, holdings, parts, text, wait_until, write

import aiostream_mr as mr
from aiostream_mr import Job, run, run_sync, stream

pytestmark = pytest.mark.usefixtures("here")
LINES = [b"%07d" % number for number in range(400_000)]
DATA, BACKWARDS = text(LINES), text(reversed(LINES))
SLEEPER = "echo $$ $PPID > pids.new; mv pids.new pids; exec sleep 60"


async def pieces_of(data, size):
    for start in range(0, len(data), size):
        yield data[start : start + size]


async def stalling():
    yield b"a\n"
    await asyncio.Event().wait()


async def output_of(job, **options):
    async with stream(job, isolated=True, **options) as lines:
        return b"".join([block async for block in lines.blocks()])


def task_and_engine():
    wait_until(Path("pids").exists)
    return [psutil.Process(int(pid)) for pid in Path("pids").read_text().split()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def host(script, **options):
    argv = [sys.executable, "-c", f"from aiostream_mr import *\n{script}"]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: BACKWARDS,
        lambda: iter([b"", BACKWARDS[:3], b"", bytearray(BACKWARDS[3:])]),
        lambda: pieces_of(BACKWARDS, 1001),
        lambda: write("in", BACKWARDS),
    ],
)
async def test_inputs_may_be_paths_or_bytes(make):
    assert await output_of(Job(inputs=make(), mapper="cat", reducers=3, env=os.environ)) == DATA


async def test_events_and_the_result_come_back_from_another_process():
    events, threads = [], set()

    def on_event(event):
        events.append(event)
        threads.add(threading.current_thread())

    job = Job(inputs=b"", output="out", mapper="echo $PPID; echo reporter:counter:g,n,2 >&2")
    result = await run(job, on_event=on_event, isolated=True)
    assert int(result.parts[0].read_text()) != os.getpid()
    assert result.counters == {"g": {"n": 2}} and threads == {threading.current_thread()}
    assert sum(isinstance(event, mr.TaskFinished) for event in events) == 2


async def test_a_line_can_come_out_before_the_next_goes_in():
    async with stream(Job(inputs=stalling(), mapper="cat", reducers=0), isolated=True) as lines:
        assert await anext(lines) == b"a\n"


async def test_a_slow_reader_holds_back_an_endless_input_and_may_leave():
    taken, before = 0, holdings()

    def endless():
        nonlocal taken
        while True:
            taken += len(DATA)
            yield DATA

    job = Job(inputs=endless(), mapper="cat", reducers=0, workers=2, tmp_dir="tmp")
    async with stream(job, isolated=True) as lines:
        await anext(lines)
        await asyncio.sleep(0.5)
    assert taken < 60 * 2**20
    assert holdings() == before and entries("tmp") == []


@pytest.mark.parametrize("is_async", [False, True])
async def test_an_iterables_own_error_fails_the_job_unchanged(is_async):
    mine = BrokenPipeError("mine")

    def failing():
        yield DATA
        raise mine

    async def failing_later():
        for piece in failing():
            yield piece

    job = Job(inputs=failing_later() if is_async else failing(), output="out", mapper="cat")
    with pytest.raises(BrokenPipeError) as caught:
        await run(job, isolated=True)
    assert caught.value is mine and entries() == []


async def test_errors_are_typed_and_nothing_is_printed(capfd):
    with pytest.raises(mr.TaskFailed) as caught:
        await output_of(Job(inputs=stalling(), mapper="echo why >&2; exit 3"))
    assert (caught.value.status, caught.value.stderr_tail) == (3, "why")
    with pytest.raises(KeyError):
        await output_of(Job(inputs=b"", mapper="sleep 60"), on_event=lambda event: {}[0])
    with pytest.raises(mr.SettingsError, match="picklable"):
        await output_of(Job(inputs=b"", protocol=lambda: None))
    assert capfd.readouterr() == ("", "")


def test_a_refused_job_leaves_its_iterable_unread():
    write("out/precious", "")
    pieces = iter([b"a\n"])
    with pytest.raises(mr.JobError, match="out"):
        run_sync(Job(inputs=pieces, output="out"), isolated=True)
    assert list(pieces) == [b"a\n"]


async def test_cancelling_twice_at_any_moment_leaves_nothing(capfd):
    before, chance = holdings(), random.Random(5)
    for delay in [0, 0.001, *(chance.uniform(0, 0.4) for _ in range(4))]:
        job = Job(inputs=stalling(), output="out", mapper="sleep 60", tmp_dir="tmp")
        running = asyncio.create_task(run(job, isolated=True))
        for pause in delay, 0.002:
            await asyncio.sleep(pause)
            running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert holdings() == before and list(Path().rglob("*")) in ([], [Path("tmp")])
    assert capfd.readouterr() == ("", "")


def test_a_killed_engine_is_a_machine_error():
    before = holdings()
    with pytest.raises(mr.MachineError, match="killed by signal 9"):
        run_sync(Job(inputs=b"", output="out", mapper="kill -9 $PPID; sleep 60"), isolated=True)
    assert holdings() == before
    wait_until(lambda: entries() == [])


def test_stdin_and_stdout_are_the_hosts():
    with host("run_sync(Job(mapper='cat'), isolated=True)", stdin=subprocess.PIPE) as process:
        assert process.communicate(BACKWARDS) == (DATA, b"")


def test_an_input_may_be_one_of_the_hosts_descriptors():
    with write("in", b"b\na\n").open() as file:
        run_sync(Job(inputs=f"/dev/fd/{file.fileno()}", output="out"), isolated=True)
    assert parts() == [b"a\nb\n"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_job_ends_quietly_with_its_host(number):
    job = f"Job(inputs=b'', output='out', mapper={SLEEPER!r})"
    script = f"try: run_sync({job}, isolated=True)\nexcept KeyboardInterrupt: pass"
    with host(script, start_new_session=True) as process:
        descendants = task_and_engine()
        os.killpg(process.pid, number)  # As a terminal does.
        assert process.communicate(timeout=20) == (b"", b"")
    wait_until(lambda: all(map(has_ended, descendants)))
    assert entries() == ["pids"]


def test_a_chain_finds_functions_on_the_hosts_path(monkeypatch):
    write("lib/isolated_stage.py", "def shout(line):\n    return line.upper()\n")
    monkeypatch.syspath_prepend(Path("lib").absolute())
    first = Job(inputs=iter([b"b\na\nb\n"]), mapper=import_module("isolated_stage").shout)
    run_sync([first, Job(inputs=b"c\n", output="out", reducer="uniq")], isolated=True)
    assert parts() == [b"A\nB\nc\n"]
    with pytest.raises(mr.TaskFailed, match=r"^step 2") as caught:
        run_sync([Job(inputs=b"a\n"), Job(reducer="false")], isolated=True)
    assert caught.value.step == 2

"""The loop owns the pipes, a few threads do the work, and the host is not disturbed."""

import asyncio
import os
import threading

import psutil
import pytest
from support import entries, in_order, parts, text, write

from aiostream_mr import Job, TaskStarted, run
from aiostream_mr.machine import usable_cores

pytestmark = pytest.mark.usefixtures("here")
WAIT = "until [ -e go ]; do sleep 0.05; done"


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def test_64_workers_have_their_pipes_on_the_loop_and_few_threads(monkeypatch):
    loop, watched = asyncio.get_running_loop(), set()

    class Spy:
        def __getattr__(self, name):
            return getattr(loop, name)

        def add_reader(self, number, *callback):
            watched.add((os.fstat(number).st_ino, threading.get_ident()))
            loop.add_reader(number, *callback)

    monkeypatch.setattr("aiostream_mr.flow.pipes.asyncio", type("", (), {"get_running_loop": Spy}))
    lines = [b"%d" % (number * 7919 % 100_003) for number in range(64_000)]
    for number in range(64):
        write(f"in/{number}", text(lines[number::64]))
    os.mkdir("up")
    mapper = f"""python3 -Sc 'import os; open(f"up/{{os.fstat(1).st_ino}}", "x")'; {WAIT}; cat"""
    before = threading.active_count()
    job = Job(inputs="in", output="out", mapper=mapper, reducer="cat", reducers=64, workers=64)
    running = asyncio.create_task(run(job))
    await until(lambda: len(entries("up")) == 64 or running.done())
    pipes = {(int(inode), threading.get_ident()) for inode in entries("up")}
    await until(lambda: pipes <= watched)  # A program may be up before the loop hears of it.
    write("go", "")
    most = 0
    while not running.done():
        most = max(most, threading.active_count())
        await asyncio.sleep(0.001)
    assert len((await running).parts) == 64 and b"".join(parts()) == in_order(lines)
    assert most - before < 2 * usable_cores() + 8


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("isolated", [False, True])
async def test_a_fork_of_the_host_does_not_hold_a_job_open(isolated):
    write("in", b"a\n" * 2_000_000)
    job = Job(inputs="in", output="out", mapper=f"touch up; {WAIT}; cat", reducer="wc -l")
    running = asyncio.create_task(run(job, isolated=isolated))
    await until(lambda: os.path.exists("up"))
    if not (fork := os.fork()):
        threading.Event().wait(120)
        os._exit(0)
    try:
        write("go", "")
        await asyncio.wait_for(running, 60)
    finally:
        os.kill(fork, 9)
        os.waitpid(fork, 0)
    assert int(parts()[0]) == 2_000_000


async def test_jobs_that_wait_cost_no_process_and_no_thread():
    write("in", "a\n")
    started, before = [], threading.active_count()
    jobs = [Job(inputs="in", output=f"out{number}", mapper=f"{WAIT}; cat") for number in range(60)]
    running = asyncio.gather(*(run(job, on_event=started.append) for job in jobs))
    await until(lambda: sum(hasattr(event, "job_id") for event in started) == len(jobs))
    tasks = sum(isinstance(event, TaskStarted) for event in started)
    assert len(psutil.Process().children()) <= tasks + 1 < len(jobs)  # One is the watchdog.
    assert threading.active_count() - before < 2 * usable_cores() + 8
    write("go", "")
    assert [result.parts[0].read_bytes() for result in await running] == [b"a\n"] * len(jobs)

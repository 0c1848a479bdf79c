"""The library inside someone else's loop."""

import asyncio
import itertools
import os
import pickle
import signal
import threading
from pathlib import Path

import pytest
from support import SUM, WORDS, entries, holdings, parts, text, write

import aiostream_mr as mr
from aiostream_mr import Job, run, run_sync, stream
from aiostream_mr.engine import slots
from aiostream_mr.machine import usable_cores

pytestmark = pytest.mark.usefixtures("here")
LINES = [b"%06d" % number for number in range(100_000)]
DATA = text(LINES)
BACKWARDS = text(reversed(LINES))


async def pieces_of(data, size):
    for start in range(0, len(data), size):
        yield data[start : start + size]


async def read_all(job):
    async with stream(job) as lines:
        return [line async for line in lines]


@pytest.mark.parametrize(
    "make",
    [
        lambda: BACKWARDS,
        lambda: [BACKWARDS[:3], b"", bytearray(BACKWARDS[3:])],
        lambda: (line + b"\r\n" for line in reversed(LINES)),
        lambda: pieces_of(BACKWARDS, 11),
        lambda: write("in", BACKWARDS),
        lambda: (write("in", BACKWARDS),),
    ],
)
async def test_inputs_may_be_paths_or_bytes(make):
    job = Job(inputs=make(), mapper=["cat"], reducer="cat", reducers=3, split_size="100K")
    assert await read_all(job) == DATA.splitlines(keepends=True)


async def test_lines_and_blocks_may_be_mixed_and_the_result_follows():
    long_line = b"x" * 3_000_000 + b"\r.\n"
    job = Job(inputs=long_line + DATA, mapper="cat; printf end", reducers=0)
    async with stream(job) as lines:
        assert await anext(lines) == long_line
        assert b"".join([block async for block in lines.blocks()]) == DATA + b"end"
    assert lines.result.map_tasks == 1
    assert await read_all(Job(inputs=b"", reducer="printf 'a\nb'")) == [b"a\n", b"b"]


async def test_a_line_can_come_out_before_the_next_goes_in():
    answered = asyncio.Event()

    async def conversation():
        yield b"ping\n"
        await answered.wait()
        yield b"pong\n"

    async with stream(Job(inputs=conversation(), mapper="cat", reducers=0)) as lines:
        assert await anext(lines) == b"ping\n"
        answered.set()
        assert [line async for line in lines] == [b"pong\n"]


async def test_a_slow_reader_holds_back_an_endless_input_and_may_leave():
    taken, before = 0, holdings()

    async def endless():
        nonlocal taken
        while True:
            taken += len(DATA)
            yield DATA

    job = Job(inputs=endless(), mapper="cat", reducers=0, workers=2, tmp_dir="tmp")
    async with stream(job) as lines:
        await anext(lines)
        await asyncio.sleep(1)
    assert taken < 40 * 2**20
    assert holdings() == before and entries("tmp") == []


async def test_one_streamed_job_can_feed_another():
    async with stream(Job(inputs=DATA * 8, mapper="cat", reducers=0, split_size="1M")) as first:
        second = Job(inputs=first.blocks(), mapper="cat", reducer="wc -l", split_size="1M")
        assert [int(line) for line in await read_all(second)] == [800_000]


@pytest.mark.parametrize("is_async", [False, True])
async def test_an_iterables_own_error_fails_the_job_unchanged(is_async):
    def failing():
        yield DATA
        raise ConnectionResetError("mine")

    async def failing_later():
        for piece in failing():
            yield piece

    with pytest.raises(ConnectionResetError, match="mine"):
        await run(
            Job(inputs=failing_later() if is_async else failing(), output="out", mapper="cat")
        )
    assert entries() == []


async def test_errors_are_typed_and_nothing_is_printed(capfd):
    with pytest.raises(mr.TaskFailed) as caught:
        await read_all(Job(inputs=b"a\n", reducer="echo why >&2; exit 3"))
    error = pickle.loads(pickle.dumps(caught.value))
    facts = error.task, error.role, error.status, error.stderr_tail
    assert facts == ("reduce-00000", "reducer", 3, "why")
    with pytest.raises(mr.InputError, match="gave a str"):
        await read_all(Job(inputs=iter(["text"])))
    assert capfd.readouterr() == ("", "")


async def test_a_failure_does_not_wait_for_more_input():
    async def stalling():
        yield b"a\n"
        await asyncio.Event().wait()

    with pytest.raises(mr.TaskFailed):
        await read_all(Job(inputs=stalling(), mapper="false"))


async def test_events_tell_the_story_on_the_loops_thread():
    events, threads = [], set()

    def on_event(event):
        events.append(event)
        threads.add(threading.current_thread())

    write("in", b"hot\n" * 9_000 + DATA[:7_000])
    report = "echo reporter:status:busy >&2; echo reporter:counter:g,n,2 >&2"
    mapper = f"{WORDS}; {report}; sleep 0.6; [[ $mapreduce_task_attempt_id = *_1 ]]"
    job = Job(inputs="in", output="out", mapper=mapper, reducer=SUM, reducers=2, retries=1)
    result = await run(job, on_event=on_event)

    def of(kind):
        return [event for event in events if isinstance(event, kind)]

    assert threads == {threading.current_thread()}
    assert [(e.task.phase, e.attempt) for e in of(mr.TaskStarted)[:2]] == [("map", 0), ("map", 1)]
    assert [event.reason for event in of(mr.TaskRetried)] == ["mapper exited with status 1"]
    assert len(of(mr.TaskFinished)) == 3
    assert "busy" in {task.status for event in of(mr.Progress) for task in event.running}
    assert of(mr.Progress)[-1].fraction == 1
    assert of(mr.Progress)[-1].counters == result.counters == {"g": {"n": 2}}
    (partitioned,) = of(mr.Partitioned)
    assert partitioned.largest_keys[0] == ("hot", pytest.approx(0.9, abs=0.03))
    assert partitioned.shares == pytest.approx([0.1, 0.9], abs=0.03)


async def test_a_callback_that_raises_fails_the_job():
    def on_event(event):
        if isinstance(event, mr.TaskStarted):
            raise KeyError("mine")

    with pytest.raises(KeyError):
        await run(Job(inputs=b"", output="out", mapper="sleep 60"), on_event=on_event)
    assert entries() == []


async def test_concurrent_jobs_share_the_cores():
    write("in", DATA)
    mapper = "echo + >> log; sleep 0.05; echo - >> log"
    jobs = [Job(inputs="in", output=f"out{n}", mapper=mapper, split_size="300K") for n in range(6)]
    await asyncio.gather(*map(run, jobs[:3]), *(asyncio.to_thread(run_sync, j) for j in jobs[3:]))
    steps = [1 if sign == "+" else -1 for sign in Path("log").read_text().split()]
    assert len(steps) == 36 and max(itertools.accumulate(steps)) <= usable_cores()


async def test_the_host_keeps_its_executor_and_its_signal_handlers(monkeypatch):
    def refuse(*arguments):
        raise AssertionError("the host's own")

    with monkeypatch.context() as patch:
        patch.setattr(signal, "signal", refuse)
        patch.setattr("concurrent.futures.ThreadPoolExecutor.submit", refuse)
        await run(Job(inputs=iter([b"b\na"]), output="out", mapper="cat"))
    assert parts() == [b"a\nb\n"]


async def test_the_blocking_wrapper_works_under_a_running_loop():
    assert run_sync(Job(inputs=b"b\na", output="out")).parts[0].read_bytes() == b"a\nb\n"


def test_an_interrupt_cancels_the_blocking_wrapper():
    before = holdings()
    with pytest.raises(KeyboardInterrupt):
        run_sync(Job(inputs=b"", output="out", mapper=f"kill -INT {os.getpid()}; sleep 60"))
    assert holdings() == before and entries() == []


async def test_a_job_behind_stalled_ones_waits_only_once(monkeypatch):
    cores = slots.Cores(1)
    stalled, ours = slots.Slots(cores, 1, True), slots.Slots(cores, 1, False)
    await stalled.acquire()
    monkeypatch.setattr(slots, "STALL_SECONDS", 0.01)
    ours.release(await ours.acquire())
    monkeypatch.setattr(slots, "STALL_SECONDS", 600)
    assert await asyncio.wait_for(ours.acquire(), 20) == 0

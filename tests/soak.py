"""Runs many jobs in one process, cancels a third of them, and checks that nothing accumulates.

python tests/soak.py [JOBS]
"""

import asyncio
import gc
import os
import random
import shutil
import sys
import tempfile
import time
from contextlib import chdir, suppress

import psutil
from support import entries, holdings, in_order, parts, text, write

from aiostream_mr import Job, run, stream

LINES = [b"%d\t%d" % (number * 7919 % 1009, number) for number in range(20_000)]
DATA, EXPECTED = text(LINES), in_order(LINES)
GROWTH_BYTES = 8 * 2**20  # What the allocator may keep by chance.


async def pieces():
    for start in range(0, len(DATA), 50_000):
        yield DATA[start : start + 50_000]


async def one_job(rng):
    settings = {
        "inputs": rng.choice(["in", pieces(), iter([DATA])]),
        "mapper": rng.choice([None, "cat", "cat | cat"]),
        "reducer": rng.choice([None, ["cat"]]),
        "reducers": rng.choice([1, 3]),
        "memory": rng.choice([None, "300K"]),
        "split_size": "80K",
        "tmp_dir": "tmp",
    }
    if rng.random() < 0.5:
        await run(Job(output="out", **settings), on_event=lambda event: None)
    else:
        async with stream(Job(**settings)) as lines:
            assert b"".join([block async for block in lines.blocks()]) == EXPECTED


async def soak(jobs):
    """Return how many jobs a cancellation caught, and by how much the process grew."""
    rng, caught, seconds = random.Random(1), 0, 0.0
    write("in", DATA)
    await one_job(rng)
    before, settled = holdings(), 0
    for number in range(jobs):
        shutil.rmtree("out", ignore_errors=True)
        began, task = time.monotonic(), asyncio.create_task(one_job(rng))
        if number % 3 == 2:
            await asyncio.sleep(rng.random() * seconds)
            for _ in range(rng.randint(1, 3)):
                task.cancel()
                await asyncio.sleep(rng.random() * 0.002)
        with suppress(asyncio.CancelledError):
            await task
        caught, seconds = caught + task.cancelled(), time.monotonic() - began
        assert holdings() == before, f"job {number} left {holdings()}, not {before}"
        assert not os.path.exists("out") or b"".join(parts()) == EXPECTED
        assert {*entries()} <= {"in", "out", "tmp"} and not entries("tmp")
        if number == jobs // 4:
            gc.collect()
            settled = psutil.Process().memory_info().rss
    gc.collect()
    growth = psutil.Process().memory_info().rss - settled
    assert growth < GROWTH_BYTES and len(asyncio.all_tasks()) == 1
    return caught, growth


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        cancelled, grown = asyncio.run(soak(count))
    print(f"{count} jobs, {cancelled} cancelled midway, nothing left; grew by {grown // 1024} KiB")

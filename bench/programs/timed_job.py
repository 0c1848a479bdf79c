"""Runs a job with 64 workers. Saves when it ran, and the time in which no task ran."""

import json
import os
import sys
import time
from pathlib import Path

import uvloop

from aiostream_mr import Job, TaskFinished, TaskStarted, machine, run

# Pipes get the sizes that they have under Linux's usual quota, whatever this machine allows.
machine.pipe_quotas = lambda: [64 * 2**20]


async def main(source, output, mapper, reducer, times):
    await run(Job(inputs=b"a\n", output=f"{output}-warm", mapper="cat", reducer="cat"))
    start = time.monotonic()
    running, idle, since = 0, 0.0, start

    def on_event(event):
        nonlocal running, idle, since
        if isinstance(event, TaskStarted | TaskFinished):
            idle += 0 if running else time.monotonic() - since
            running += 1 if isinstance(event, TaskStarted) else -1
            since = time.monotonic()

    stages = {"mapper": mapper, "reducer": reducer}
    job = Job(inputs=source, output=output, **stages, reducers="auto", workers=64)
    await run(job, on_event=on_event)
    end = time.monotonic()
    figures = [os.getpid(), start, end, idle + end - since]
    Path(times).write_text(json.dumps(figures))


uvloop.run(main(*sys.argv[1:]))

"""Runs a job, and saves its total CPU, its loop's CPU, and the time in which no task ran."""

import json
import os
import sys
import time
from pathlib import Path

import uvloop

from aiostream_mr import Job, TaskFinished, TaskStarted, run


async def main(source, output, mapper, reducer, times):
    running, idle, since = 0, 0.0, time.monotonic()

    def on_event(event):
        nonlocal running, idle, since
        if isinstance(event, TaskStarted | TaskFinished):
            idle += 0 if running else time.monotonic() - since
            running += 1 if isinstance(event, TaskStarted) else -1
            since = time.monotonic()

    cpu, loop = sum(os.times()[:4]), time.thread_time()
    job = Job(inputs=source, output=output, mapper=mapper, reducer=reducer, reducers="auto")
    await run(job, on_event=on_event)
    idle += time.monotonic() - since
    Path(times).write_text(json.dumps([sum(os.times()[:4]) - cpu, time.thread_time() - loop, idle]))


uvloop.run(main(*sys.argv[1:]))

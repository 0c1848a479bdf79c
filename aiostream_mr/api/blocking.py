"""Runs a job for a caller that is not a coroutine."""

import asyncio
import threading
from collections.abc import Callable, Sequence

from aiostream_mr.api.run import run
from aiostream_mr.events import Event, Result
from aiostream_mr.job import Job


def run_sync(
    job: Job | Sequence[Job],
    *,
    on_event: Callable[[Event], object] | None = None,
    isolated: bool = False,
) -> Result:
    """Do as `run` does, and block. KeyboardInterrupt cancels the job.

    The job gets a loop in a thread of its own, so this also works where one is already running,
    as in a notebook. on_event is called in that thread.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(run(job, on_event=on_event, isolated=isolated))
    finished = threading.Event()

    def serve() -> None:
        try:
            loop.run_until_complete(asyncio.wait([task]))
            loop.run_until_complete(loop.shutdown_asyncgens())
        finally:
            finished.set()

    thread = threading.Thread(target=serve, name="aiomr-loop", daemon=True)
    thread.start()
    interruption = None
    while not finished.is_set():
        try:
            finished.wait(0.1)  # A signal that lands on another thread does not end a wait.
        except BaseException as error:
            interruption = error
            loop.call_soon_threadsafe(task.cancel)
    thread.join()
    loop.close()
    if interruption:
        raise interruption from None if task.cancelled() else task.exception()
    return task.result()

"""Running blocking work beside the loop, so that nothing outlives the call that started it."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from aiostream_mr.errors import MachineError, Stopped

T = TypeVar("T")


async def offload(work: Callable[[], T], interrupt: Callable[[], None] | None = None) -> T:
    """Run work in a thread of its own. Return or raise only after it has finished.

    Cancelling calls interrupt, which should make work end soon.
    """
    loop = asyncio.get_running_loop()
    finished = loop.create_future()
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        loop.call_soon_threadsafe(finished.set_result, None)

    thread = threading.Thread(target=run, name="aiomr", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        remedy = "Raise `ulimit -u` or `ulimit -v`, or use fewer --workers."
        raise MachineError(f"{error}. {remedy}") from None
    while not finished.done():
        try:
            await asyncio.wait([finished])
        except asyncio.CancelledError as cancelled:
            # Leaving now would let the caller free what the thread still uses.
            errors.insert(0, cancelled)
            if interrupt:
                interrupt()
    thread.join()
    if errors:
        try:
            raise errors[0]
        finally:
            errors.clear()  # A cycle through the traceback would keep large buffers alive.
    return results[0]


async def wind_up(task: asyncio.Task[T]) -> None:
    """Cancel a task unless it is done, and wait for its end however often we are cancelled."""
    cancelled = None
    task.cancel()
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if not task.cancelled():
        task.exception()  # Whoever wanted the outcome has had it.
    if cancelled:
        raise cancelled


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Like asyncio.TaskGroup, but raises the first cause rather than a group."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as errors:
        first = min(errors.exceptions, key=lambda error: isinstance(error, Stopped))
    else:
        return
    # Inside the handler, the error would get as its context the group that holds it.
    raise first

"""Awaiting work so that nothing outlives the call that started it, even if that is cancelled."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from aiostream_mr.errors import Stopped
from aiostream_mr.flow.pool import POOL, waiting

T = TypeVar("T")


class _Uncancellable(asyncio.Future[T]):
    """When a future refuses, asyncio cancels its waiter as soon as the future is done."""

    interrupt: Callable[[], object] | None = None

    def cancel(self, msg: object = None) -> bool:
        if self.interrupt and not self.done():
            self.interrupt()
        return False


async def offload(work: Callable[[], T], interrupt: Callable[[], object] | None = None) -> T:
    """Run work in the pool. Return or raise only after it has finished.

    Cancelling calls interrupt, which should make long work end soon.
    """
    loop = asyncio.get_running_loop()
    finished = _Uncancellable[None](loop=loop)
    finished.interrupt = interrupt
    results: list[T] = []
    errors: list[BaseException] = []

    def step() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        with suppress(RuntimeError):  # The loop was closed with its tasks unfinished.
            loop.call_soon_threadsafe(finished.set_result, None)

    try:
        with POOL as pool:
            pool.start(step)
            await finished
        if errors:
            raise errors[0]
        return results.pop()
    finally:
        errors.clear()  # A cycle through the traceback would keep large buffers alive.


async def offload_waiting(
    work: Callable[[], T], interrupt: Callable[[], object] | None = None
) -> T:
    """Offload work that may block for long, on the network or on another program."""

    def wait() -> T:
        with waiting():
            return work()

    return await offload(wait, interrupt)


@asynccontextmanager
async def offloaded(make: Callable[[], AbstractContextManager[T]]) -> AsyncIterator[T]:
    """Enter and leave a context manager in the pool."""
    cleanup = ExitStack()
    try:
        yield await offload(lambda: cleanup.enter_context(make()))
    except BaseException as error:
        await offload(partial(cleanup.__exit__, type(error), error, error.__traceback__))
        raise
    await offload(cleanup.close)


async def finish(task: asyncio.Future[Any], interrupt: Callable[[], object] | None = None) -> None:
    """Wait for a task's end, however often we are cancelled."""
    ended = _Uncancellable[None]()
    ended.interrupt = interrupt
    task.add_done_callback(lambda _: ended.set_result(None))
    try:
        await ended
    finally:
        if not task.cancelled():
            task.exception()  # Whoever wants the outcome asks the task.


async def wind_up(task: asyncio.Future[Any]) -> None:
    task.cancel()
    await finish(task)


async def in_own_task(work: Awaitable[T], can_stop: bool = True) -> T:
    """Await work in a task of its own, which is cancelled once at most.

    Its task groups then cannot disturb the caller's cancellation, nor can that disturb its cleanup.
    """
    task = asyncio.ensure_future(work)

    def stop_once() -> None:
        nonlocal can_stop
        if can_stop:
            can_stop = not task.cancel()

    await finish(task, stop_once)
    return task.result()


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


@asynccontextmanager
async def alongside(*helpers: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run helpers until the block ends. If one raises, so does the block."""
    async with task_group() as group:
        tasks = list(map(group.create_task, helpers))
        yield
        for task in tasks:
            task.cancel()

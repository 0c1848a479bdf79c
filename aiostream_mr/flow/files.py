"""Small file work for coroutines: aiofiles, on our pool rather than the host's executor."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from typing import ParamSpec, TypeVar

import aiofiles
import aiofiles.os

from aiostream_mr.flow.pool import POOL
from aiostream_mr.flow.steps import in_own_task

P = ParamSpec("P")
T = TypeVar("T")


class _PoolExecutor(Executor):
    """For use while a job holds the pool."""

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()

        def step() -> None:
            try:
                future.set_result(work(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        future.set_running_or_notify_cancel()
        with POOL as pool:
            pool.start(step)
        return future


EXECUTOR = _PoolExecutor()


async def read_file(path: str | os.PathLike[str]) -> bytes:
    async def read() -> bytes:
        async with aiofiles.open(path, "rb", executor=EXECUTOR) as file:
            return await file.read()

    return await in_own_task(read(), can_stop=False)


async def write_file(
    path: str | os.PathLike[str], pieces: Iterable[bytes], is_new: bool = False
) -> None:
    async def write() -> None:
        async with aiofiles.open(path, "xb" if is_new else "wb", executor=EXECUTOR) as file:
            await file.writelines(pieces)

    with POOL:
        await in_own_task(write(), can_stop=False)


async def rename(source: str | os.PathLike[str], target: str | os.PathLike[str]) -> None:
    await in_own_task(aiofiles.os.replace(source, target, executor=EXECUTOR), can_stop=False)


async def make_folders(path: str) -> None:
    await in_own_task(aiofiles.os.makedirs(path, exist_ok=True, executor=EXECUTOR), can_stop=False)

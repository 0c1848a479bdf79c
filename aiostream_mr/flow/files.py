"""Small file work for coroutines: aiofiles, on our pool rather than the host's executor."""

import os
from collections.abc import Iterable

import aiofiles
import aiofiles.os

from aiostream_mr.flow.executor import EXECUTOR
from aiostream_mr.flow.pool import POOL
from aiostream_mr.flow.steps import in_own_task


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

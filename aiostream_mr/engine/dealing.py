"""Deals an input that can be read only once to map tasks, a chunk to each."""

import asyncio
import threading
from collections.abc import AsyncIterable, Awaitable, Callable
from functools import partial
from itertools import count

from aiostream_mr.blocks import BLOCK_BYTES
from aiostream_mr.engine.channel import Channel, batched
from aiostream_mr.engine.site import Site
from aiostream_mr.engine.threads import offload, task_group
from aiostream_mr.formats.lines import at_most
from aiostream_mr.input.chunks import Chunker
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.storage.files import ITERABLE


async def deal(
    site: Site,
    stream: Stream,
    start: Callable[[asyncio.TaskGroup, Split, int], Awaitable[None]],
    on_filled: Callable[[Split, int, float], None],
) -> None:
    """Start a task on each chunk before filling it, and return once all of them have ended.

    on_filled is called from a thread, with the share of the file that went into the chunk.
    Both are given the chunk's number.
    """
    data = site.job.data if stream.file == ITERABLE else None  # A step may have files as well.
    channel, stop, source = Channel(), threading.Event(), None
    if isinstance(data, AsyncIterable):
        source = at_most(BLOCK_BYTES, channel.blocks_in_thread(stop))
    elif data is not None:
        source = at_most(BLOCK_BYTES, batched(data, stop))
    scratch, numbers = site.scratch, count()
    chunker = Chunker(stream, site.workers, scratch.new_path, scratch.notice, stop, source)

    def fill(chunk: Split, number: int) -> None:
        before = chunker.fraction
        chunker.fill()
        on_filled(chunk, number, chunker.fraction - before)

    try:
        async with task_group() as group:
            if isinstance(data, AsyncIterable):
                group.create_task(channel.fill_from(data))
            while chunk := await offload(chunker.next_chunk, stop.set):
                number = next(numbers)
                if site.keeper:  # It knows a chunk by its content.
                    await offload(partial(fill, chunk, number), stop.set)
                await start(group, chunk, number)
                if not site.keeper:
                    await offload(partial(fill, chunk, number), stop.set)
    except OSError as error:
        raise site.tasks.explain(error) from error
    finally:
        await offload(chunker.close)

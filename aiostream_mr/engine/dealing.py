"""Deals an input that can be read only once to map tasks, a chunk to each."""

import asyncio
import threading
from collections.abc import AsyncIterable, Awaitable, Callable
from functools import partial

from aiostream_mr.blocks import BLOCK_BYTES
from aiostream_mr.engine.channel import Channel, batched
from aiostream_mr.engine.site import Site
from aiostream_mr.engine.threads import offload, task_group
from aiostream_mr.formats.lines import at_most
from aiostream_mr.input.chunks import Chunk, Fanout
from aiostream_mr.input.pieces import Stream


async def deal(
    site: Site,
    stream: Stream,
    start: Callable[[asyncio.TaskGroup, Chunk], Awaitable[None]],
    on_filled: Callable[[Chunk, float], None],
) -> None:
    """Start a task on each chunk before filling it, and return once all of them have ended.

    on_filled is called from a thread, with the share of the file that went into the chunk.
    """
    data, channel, stop, source = site.job.data, Channel(), threading.Event(), None
    if isinstance(data, AsyncIterable):
        source = at_most(BLOCK_BYTES, channel.blocks_in_thread(stop))
    elif data is not None:
        source = at_most(BLOCK_BYTES, batched(data, stop))
    options, new_path = site.dialect.text_options, site.scratch.new_path
    fanout = Fanout(stream, options, site.workers, new_path, stop, source=source)

    def fill(chunk: Chunk) -> None:
        before = fanout.fraction
        fanout.fill(chunk)
        on_filled(chunk, fanout.fraction - before)

    try:
        async with task_group() as group:
            if isinstance(data, AsyncIterable):
                group.create_task(channel.fill_from(data))
            while chunk := await offload(fanout.next_chunk, stop.set):
                if site.keeper:  # It knows a chunk by its content.
                    await offload(partial(fill, chunk), stop.set)
                await start(group, chunk)
                if not site.keeper:
                    await offload(partial(fill, chunk), stop.set)
    except OSError as error:
        raise site.tasks.explain(error) from error
    finally:
        await offload(fanout.close)

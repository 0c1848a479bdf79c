"""Deals an input that can be read only once to map tasks, a chunk to each."""

import threading
from collections.abc import Awaitable, Callable
from itertools import count

from aiostream_mr.blocks import BLOCK_BYTES
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.progress import Load, load_of
from aiostream_mr.flow.iterables import pieces_of
from aiostream_mr.flow.steps import offload_waiting
from aiostream_mr.formats.lines import at_most
from aiostream_mr.input.chunks import Chunker
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.storage.files import ITERABLE


async def deal(
    context: JobContext,
    stream: Stream,
    index: int,
    workers: int,
    start_task: Callable[[Split, int], Awaitable[None]],
) -> None:
    """A chunk's task starts before the chunk is filled, so that slow input flows through."""
    stop, scratch = threading.Event(), context.scratch
    data = context.job.data if stream.file == ITERABLE else None
    async with pieces_of(() if data is None else data, stop) as pieces:
        source = None if data is None else at_most(BLOCK_BYTES, filter(None, pieces))
        notice, counters = context.events.notice, context.progress.counters
        planning = Planning(workers, stop, notice, counters, scratch.new_path)
        chunker = Chunker(stream, planning, source, context.job.may_read_twice)
        try:
            with scratch.errors():
                for number in count():
                    if not (chunk := await offload_waiting(chunker.next_chunk, stop.set)):
                        return
                    await start_task(chunk, number)
                    before = chunker.fraction
                    size = await offload_waiting(chunker.fill, stop.set)
                    weight = load_of(stream).weight * (chunker.fraction - before)
                    context.progress.loads[index, number] = Load(weight, size)
        finally:
            await offload_waiting(chunker.close)

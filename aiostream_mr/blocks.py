"""How bytes travel between stages.

A stage is a function from blocks to blocks. A block is borrowed: its maker may overwrite it as
soon as the next one is asked for. Blocks may end anywhere unless a stage promises whole records.

A stage after a program never waits for it. When the program has nothing more for now, the stage is
given NOTHING_YET, the only empty block, and must pass that on before it asks for another.
"""

import mmap
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from aiostream_mr.errors import RecordError

KIB, MIB, GIB = 2**10, 2**20, 2**30
# Large enough to make Python's cost per block vanish, small enough to stay in the L2 cache.
BLOCK_BYTES = 256 * KIB
MAX_RECORD_BYTES = 256 * MIB
POLL_SECONDS = 0.05  # The longest that a blocking call waits without a look at its stop flag.

Blocks: TypeAlias = Iterator[memoryview]
NOTHING_YET = memoryview(b"")


class FileBlock(NamedTuple):
    """A block that also sits unchanged in an open file, so a pipe can take it without a copy."""

    data: memoryview
    descriptor: int
    offset: int


class LongBuffer(mmap.mmap):
    """Memory for a long record. Its pages cost nothing until they are written."""

    used = 0

    @classmethod
    def of(cls, size: int) -> memoryview:
        return memoryview(cls(-1, size, mmap.MAP_PRIVATE))


def filled_part(buffer: memoryview, size: int) -> memoryview:
    if isinstance(buffer.obj, LongBuffer):
        buffer.obj.used = size
    return buffer[:size]


def free_if_long(block: memoryview) -> None:
    """Call this on a block that has been used up, so that a long record's copies do not pile up."""
    if isinstance(block.obj, LongBuffer) and len(block) == block.obj.used:
        block.obj.madvise(mmap.MADV_DONTNEED)


Feed: TypeAlias = Iterator[memoryview | FileBlock]


def data_of(block: memoryview | FileBlock) -> memoryview:
    return block.data if isinstance(block, FileBlock) else block


def in_memory(feed: Feed) -> Blocks:
    for block in feed:
        yield data_of(block)


def part_of(block: memoryview | FileBlock, start: int, end: int | None = None) -> Feed:
    """Yield block[start:end], unless that is empty."""
    if data := data_of(block)[start:end]:
        if isinstance(block, FileBlock):
            yield FileBlock(data, block.descriptor, block.offset + start)
        else:
            yield data


# Converts block[at:] into a buffer, as far as fits. Returns the new `at` and the bytes written.
Step: TypeAlias = Callable[[memoryview, int, memoryview], tuple[int, int]]


def converted(blocks: Blocks, step: Step) -> Blocks:
    """Run a kernel over blocks of whole records, with a larger buffer if it cannot move."""
    usual = buffer = memoryview(bytearray(BLOCK_BYTES))
    for block in blocks:
        at = 0
        if not block:
            yield block
        while at < len(block):
            reached, filled = step(block, at, buffer)
            if reached >= len(block):
                free_if_long(block)
            if filled:
                yield filled_part(buffer, filled)
            buffer = usual if filled or reached > at else _larger(len(buffer))
            at = reached


def record_too_long() -> RecordError:
    return RecordError(f"a record is longer than the limit of {MAX_RECORD_BYTES // MIB} MiB")


def _larger(size: int) -> memoryview:
    if size > 4 * MAX_RECORD_BYTES:
        raise record_too_long()
    return LongBuffer.of(4 * size)

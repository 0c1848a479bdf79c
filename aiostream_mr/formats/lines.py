"""Stages that move the edges of blocks and leave their bytes alone."""

from collections.abc import Callable, Iterable

from aiostream_mr.blocks import (
    BLOCK_BYTES,
    MAX_RECORD_BYTES,
    MIB,
    Blocks,
    Feed,
    LongBuffer,
    filled_part,
    free_if_long,
    in_memory,
)
from aiostream_mr.errors import RecordError
from aiostream_mr.formats.record_ends_kernel import line_ends, record_end

LONG_LINE_BYTES = MIB


def at_most(size: int, blocks: Iterable[bytes | memoryview]) -> Blocks:
    """Cut blocks that are longer than size."""
    for block in blocks:
        view = memoryview(block)
        for start in range(0, len(view) or 1, size):
            yield view[start : start + size]


def coalesced(feed: Feed) -> Blocks:
    """Join small blocks into large ones."""
    buffer, filled = memoryview(bytearray(BLOCK_BYTES)), 0
    for block in at_most(BLOCK_BYTES, in_memory(feed)):
        if filled + len(block) > BLOCK_BYTES:
            yield buffer[:filled]
            filled = 0
        buffer[filled : filled + len(block)] = block
        filled += len(block)
    if filled:
        yield buffer[:filled]


def whole_lines(
    blocks: Blocks, on_long: Callable[[], None], delimiter: bytes | None = None
) -> Blocks:
    """Yield blocks of whole LF-ended lines, copying only the lines that straddle an edge.

    on_long is called before each line that passes 1 MiB is gathered.
    With a delimiter in place of LF, the blocks must come from `whole_delimiters`, and the last
    record may lack it.
    """
    line = _Line(on_long)
    for block in at_most(LONG_LINE_BYTES, blocks):
        if not block:
            yield block
            continue
        first, last = _record_ends(block, memoryview(delimiter)) if delimiter else line_ends(block)
        start = 0
        if line.size or not first:
            start = first or len(block)
            line.add(block[:start], is_end=bool(first))
            if not first:
                continue
            yield from line.lend()
        if start < last:
            yield block[start:last]
        line.add(block[last:], is_end=False)
    if line.size:
        if not delimiter:  # One that was added could overlap the record's last bytes.
            line.add(memoryview(b"\n"), is_end=True)
        yield from line.lend()


class _Line:
    def __init__(self, on_long: Callable[[], None]) -> None:
        self._on_long, self.size = on_long, 0
        self._memory = self._usual = memoryview(bytearray())

    def add(self, data: memoryview, is_end: bool) -> None:
        size = self.size + len(data)
        if size - is_end > MAX_RECORD_BYTES:
            raise RecordError(f"a line is longer than the {MAX_RECORD_BYTES // MIB} MiB limit")
        if size > len(self._memory):
            held = self._memory[: self.size]
            if size <= LONG_LINE_BYTES:
                self._memory = self._usual = memoryview(bytearray(min(2 * size, LONG_LINE_BYTES)))
            else:
                if self._memory is self._usual:
                    self._on_long()
                self._memory = LongBuffer.of(min(8 * size, MAX_RECORD_BYTES + 1))
            self._memory[: self.size] = held
        self._memory[self.size : size], self.size = data, size

    def lend(self) -> Blocks:
        line, self._memory, self.size = filled_part(self._memory, self.size), self._usual, 0
        yield line
        free_if_long(line)  # The borrower's loop variable would keep it while the next one grows.


def _record_ends(block: memoryview, delimiter: memoryview) -> tuple[int, int]:
    return record_end(block, delimiter, 1), record_end(block, delimiter, len(block))

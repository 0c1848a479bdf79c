"""Stages that move the edges of blocks and leave their bytes alone."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from aiostream_mr.blocks import BLOCK_BYTES, MAX_RECORD_BYTES, MIB, Blocks, Feed, in_memory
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

    on_long is called once, before the first line that passes 1 MiB is gathered.
    With a delimiter in place of LF, the blocks must come from `whole_delimiters`, and the last
    record may lack it.
    """
    line, seen_long = bytearray(), False
    for block in at_most(LONG_LINE_BYTES, blocks):
        if not block:
            yield block
            continue
        first, last = _record_ends(block, memoryview(delimiter)) if delimiter else line_ends(block)
        start = 0
        if line or not first:
            length = len(line) + (first - 1 if first else len(block))
            if length > MAX_RECORD_BYTES:
                raise RecordError(f"a line is longer than the {MAX_RECORD_BYTES // MIB} MiB limit")
            if length > LONG_LINE_BYTES and not seen_long:
                seen_long = True
                on_long()
            start = first or len(block)
            line += block[:start]
            if not first:
                continue
            yield from _lend(line)
        if start < last:
            yield block[start:last]
        line = bytearray(block[last:])
    if line:
        if not delimiter:  # One that was added could overlap the record's last bytes.
            line += b"\n"
        yield memoryview(line)


def _record_ends(block: memoryview, delimiter: memoryview) -> tuple[int, int]:
    return record_end(block, delimiter, 1), record_end(block, delimiter, len(block))


def _lend(line: bytearray) -> Blocks:
    view = memoryview(line)
    yield view
    if len(line) > LONG_LINE_BYTES:
        # The borrower's loop variable would keep this line alive while the next one grows.
        with suppress(BufferError):
            view.release()

"""Record ends: tidying them, and cutting a feed on them."""

from itertools import chain

from aiostream_mr.blocks import BLOCK_BYTES, Blocks, Feed, FileBlock, data_of, in_memory
from aiostream_mr.errors import MachineError
from aiostream_mr.formats.record_ends_kernel import (
    contains,
    delimiters_to_lf,
    line_ends,
    record_end,
    rewrite_crs,
)

LF, CR = b"\n\r"


def part_of(block: memoryview | FileBlock, start: int, end: int | None = None) -> Feed:
    """Yield block[start:end], unless that is empty."""
    if data := data_of(block)[start:end]:
        if isinstance(block, FileBlock):
            yield FileBlock(data, block.descriptor, block.offset + start)
        else:
            yield data


def tidy_lines(feed: Feed, lone_cr: int = CR, keeps_crlf: bool = False) -> Feed:
    """Turn CRLF into LF and any other CR into lone_cr, and end the last line.

    Blocks with no CR pass as they are.
    """
    output, last = memoryview(b""), LF
    for block in feed:
        data = data_of(block)
        if last == CR and (data[0] != LF or keeps_crlf):
            yield memoryview(bytes([CR if data[0] == LF else lone_cr]))
        last = data[-1]
        if not contains(data, CR):
            yield block
            continue
        if len(output) < len(data):
            output = memoryview(bytearray(len(data)))
        # Only the next block can tell what a final CR is.
        if count := rewrite_crs(data[:-1] if last == CR else data, output, lone_cr, keeps_crlf):
            yield output[:count]
    if last != LF:
        yield memoryview(b"\r\n" if last == lone_cr == CR else b"\n")


def cr_to_lf_if_no_lf(feed: Feed) -> Feed:
    """Make CRs end the lines of a file that has no LF at all."""
    for block in feed:
        data = data_of(block)
        if contains(data, LF):
            yield block
            break
        if contains(data, CR):
            yield from _look_ahead_for_lf(in_memory(chain([block], feed)))
            break
        yield block
    yield from feed


def _look_ahead_for_lf(blocks: Blocks) -> Blocks:
    """Pass on blocks up to the first with an LF, or all of them with CR turned into LF."""
    from tempfile import SpooledTemporaryFile

    try:
        with SpooledTemporaryFile(BLOCK_BYTES) as spool:
            has_lf = False
            while not has_lf and (block := next(blocks, None)):
                spool.write(block)
                has_lf = contains(block, LF)
            spool.seek(0)
            while data := spool.read(BLOCK_BYTES):
                yield memoryview(data if has_lf else data.replace(b"\r", b"\n"))
    except OSError as error:
        raise MachineError(f"cannot keep input in a temporary file: {error}") from None


def whole_delimiters(blocks: Blocks, delimiter: bytes) -> Blocks:
    """Re-cut blocks so that no delimiter straddles an edge, and end the last record."""
    mark, held, ended = memoryview(delimiter), b"", True
    for block in blocks:
        data = memoryview(held + block) if held else block
        end = record_end(data, mark, len(data))
        ended = end == len(data)
        safe = max(end, len(data) - len(mark) + 1)
        held = bytes(data[safe:])
        if safe:
            yield data[:safe]
    if held:
        yield memoryview(held)
    if not ended:
        yield mark  # On its own, because with the bytes before it a match could start early.


class RecordReader:
    """Hands out a feed from tidy_lines or whole_delimiters in runs of LF-ended records."""

    def __init__(self, feed: Feed, delimiter: bytes | None) -> None:
        self._feed = feed
        self._delimiter = memoryview(delimiter) if delimiter else None
        self._unread: memoryview | FileBlock | None = None
        self._output = memoryview(b"")

    def at_end(self) -> bool:
        """Wait until there is either more to read or nothing."""
        if self._unread is None:
            self._unread = next(self._feed, None)
        return self._unread is None

    def take(self, least: int) -> Feed:
        """Yield up to the first record end that is at least this many bytes ahead."""
        while block := self._next_block():
            data = data_of(block)
            if end := self._record_end(data, max(least, 1)):
                self._unread = next(part_of(block, end), None)
                yield from map(self._with_lf, part_of(block, 0, end))
                return
            least -= len(data)
            yield self._with_lf(block)

    def rest(self) -> Feed:
        while block := self._next_block():
            yield self._with_lf(block)

    def _next_block(self) -> memoryview | FileBlock | None:
        block, self._unread = self._unread, None
        return block or next(self._feed, None)

    def _record_end(self, data: memoryview, least: int) -> int:
        if least > len(data):
            return 0
        if self._delimiter is None:
            first, _ = line_ends(data[least - 1 :])
            return first and least - 1 + first
        end = record_end(data, self._delimiter, least)
        return end if end >= least else 0

    def _with_lf(self, block: memoryview | FileBlock) -> memoryview | FileBlock:
        if self._delimiter is None:
            return block
        data = data_of(block)
        if len(self._output) < len(data):
            self._output = memoryview(bytearray(len(data)))
        return self._output[: delimiters_to_lf(data, self._delimiter, self._output)]

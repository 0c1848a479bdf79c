"""Hands out a feed in runs of whole records."""

from collections import deque
from typing import TYPE_CHECKING, Protocol

from aiostream_mr.blocks import KIB, MIB, Feed, FileBlock, data_of, part_of
from aiostream_mr.input.decoding import SAMPLE_BYTES
from aiostream_mr.input.options import ReadOptions

if TYPE_CHECKING:
    from aiostream_mr.input.cutting.boundaries import Boundaries, Search
    from aiostream_mr.input.cutting.layout import Layout

# How far to look for the kind of place that a file is best cut at, if any line end may do.
LEAST_REACH, MOST_REACH = 64 * KIB, MIB
CONTEXT_LINES = 4  # A search looks at no more than these at once.


class Records(Protocol):
    """One file's records, in any format."""

    def at_end(self) -> bool: ...

    def take(self, least: int) -> Feed:
        """Yield up to the first place to cut that is at least this many bytes ahead."""

    def rest(self) -> Feed: ...


class RecordReader:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._unread: deque[memoryview | FileBlock] = deque()

    def at_end(self) -> bool:
        """Wait until there is either more to read or nothing."""
        if not self._unread and (block := next(self._feed, None)):
            self._unread.append(block)
        return not self._unread

    def peek(self, size: int) -> bytes:
        """Return the next size bytes, or all that are left, and leave them to be read."""
        ahead = b"".join(bytes(data_of(block)) for block in self.take_bytes(size))
        self._put_back(memoryview(ahead))
        return ahead

    def skip(self, size: int) -> None:
        deque(self.take_bytes(size), maxlen=0)

    def take_bytes(self, size: int) -> Feed:
        while size > 0 and (block := self._next_block()):
            self._put_back(block, size)
            yield from part_of(block, 0, size)
            size -= len(data_of(block))

    def take(self, least: int, boundaries: "Boundaries", usual: int = 0) -> Feed:
        """Yield up to the first place to cut that is at least this many bytes ahead.

        usual is the size of a split, if that is not least.
        """
        yield from boundaries.passing(self.take_bytes(least - 1))
        if boundaries.search:
            reach = (
                None if boundaries.insists else min(max(usual or least, LEAST_REACH), MOST_REACH)
            )
            yield from boundaries.passing(self._up_to_start(boundaries.search, reach))
        while block := self._next_block():
            if end := boundaries.record_end(data_of(block)):
                self._put_back(block, end)
                yield from part_of(block, 0, end)
                return
            yield block

    def rest(self) -> Feed:
        while block := self._next_block():
            yield block

    def _up_to_start(self, search: "Search", reach: int | None) -> Feed:
        """Yield all before the LF that precedes a record's start, or give up after reach bytes."""
        held, passed = b"", 0
        while (reach is None or passed < reach) and (block := self._next_block()):
            window = held + data_of(block)
            if start := search(window, window.rfind(b"\n") + 1):
                self._put_back(memoryview(window), start - 1)
                yield from part_of(memoryview(window), 0, start - 1)
                return
            kept = _context_start(window)
            held, passed = window[kept:], passed + kept
            yield from part_of(memoryview(window), 0, kept)
        if self.at_end():  # What is left belongs to the last record.
            yield from part_of(memoryview(held), 0)
        else:
            self._put_back(memoryview(held))

    def _next_block(self) -> memoryview | FileBlock | None:
        return self._unread.popleft() if self._unread else next(self._feed, None)

    def _put_back(self, block: memoryview | FileBlock, start: int = 0) -> None:
        self._unread.extendleft(part_of(block, start))


class TextRecords:
    """A text's records. It samples bytes while yielding them, so slow input is not held up."""

    def __init__(self, text: Feed, name: str = "", options: ReadOptions | None = None) -> None:
        """With no options, each line is known to be a record."""
        self.reader, self._name, self._options = RecordReader(text), name, options
        self.at_end, self.rest = self.reader.at_end, self.reader.rest
        self.header = b""
        self.layout: Layout | None = None

    def take(self, least: int) -> Feed:
        if self.layout is None:
            seen = bytearray()
            for block in self.reader.take_bytes(min(least - 1, SAMPLE_BYTES)):
                seen += data_of(block)
                yield block
            if self.at_end():  # With nothing left to cut, the layout does not matter.
                return
            least -= len(seen)
            self.settle(bytes(seen))
        if self.layout and self.layout.stays_whole:
            yield from self.rest()
        else:
            yield from self.reader.take(least, self._boundaries)

    def settle(self, seen: bytes = b"") -> "Layout":
        """Decide the layout from the bytes that have been taken, and those that follow."""
        from aiostream_mr.input.cutting.boundaries import Boundaries
        from aiostream_mr.input.cutting.layout import Layout, layout_of, needs_sample

        self.layout = Layout()
        if options := self._options:
            sample = self.sample(seen) if needs_sample(options) else seen
            self.layout = layout_of(sample, self._name, options, self.header)
        self._boundaries = Boundaries(self.layout)
        self._boundaries.skip(memoryview(seen))
        return self.layout

    def sample(self, seen: bytes = b"") -> bytes:
        from aiostream_mr.input.cutting.layout import take_sample

        assert self._options is not None
        return take_sample(lambda size: seen + self.reader.peek(size - len(seen)), self._options)


def _context_start(window: bytes) -> int:
    """Return where the last few lines start. Very long ones are let go, which only loses a cut."""
    start, earliest = len(window), max(0, len(window) - MOST_REACH)
    for _ in range(CONTEXT_LINES):
        start = max(earliest, window.rfind(b"\n", earliest, start))
    return start

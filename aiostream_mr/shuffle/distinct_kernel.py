"""Tells entries that repeat their neighbour from those that differ.

With position bytes, entries are the same if their sort keys are, up to those. Without, if their
bodies are.
"""

from typing import Final

import cython

from aiostream_mr.inline.kept import Kept
from aiostream_mr.inline.numbers import MAX_INTEGER_TEXT, put_integer
from aiostream_mr.inline.primitives import Bytes, Size, U32s, bytes_of, compare, copy
from aiostream_mr.inline.words import LF, SPACE
from aiostream_mr.shuffle.inline.batch import (
    ROW_LENGTH,
    ROW_SKIP,
    ROW_START,
    ROW_WORDS,
    ROWS_END,
    ROWS_START,
    batch_words,
    row_count,
)
from aiostream_mr.shuffle.inline.entries import read_header
from aiostream_mr.shuffle.inline.row_sorter import RowSorter

COUNT_WIDTH: Final = 7  # As in `uniq -c`.


@cython.cfunc
@cython.inline
@cython.nogil
def compared_length(length: Size, skip: Size, position_bytes: Size) -> Size:
    return skip - position_bytes if position_bytes else length


@cython.final
@cython.cclass
class Repeats:
    """Writes one line for each run of entries that are the same, as `uniq` does."""

    position_bytes: Size
    shows_counts: cython.bint
    groups_left: Size
    kept: Kept  # The body of the run's first entry.
    skip: Size
    count: Size

    def __init__(self, position_bytes: Size, shows_counts: bool, most: Size = -1) -> None:
        """It takes no entry after the first of run number `most`."""
        self.position_bytes, self.shows_counts = position_bytes, shows_counts
        self.groups_left = most
        self.kept, self.skip, self.count = Kept(), 0, 0

    def step(self, entries: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(entries)
        out: Bytes = bytes_of(buffer)
        end: Size = len(entries)
        room: Size = len(buffer) - MAX_INTEGER_TEXT - 2
        to: Size = 0
        body: Size
        length: Size
        skip: Size
        count: Size
        self.kept.reserve(end)
        with cython.nogil:
            while at < end and self.groups_left:
                body, length, skip, count = read_header(data, at)
                if not (self.count and self.is_same(data, body, length, skip)):
                    if to + self.kept.length - self.skip > room:
                        break
                    to = self.put_line(out, to)
                    self.kept.keep(data, body, body + length)
                    self.skip, self.count = skip, 0
                    self.groups_left -= 1
                self.count += count
                at = body + length
        return at if self.groups_left else end, to

    def last_line(self) -> memoryview:
        buffer = memoryview(bytearray(self.kept.length + MAX_INTEGER_TEXT + 2))
        return buffer[: self.put_line(bytes_of(buffer), 0)]

    def bound(self) -> bytes | None:
        """Return what is compared of the last run that it was to take, if it has come so far."""
        length: Size = compared_length(self.kept.length, self.skip, self.position_bytes)
        return None if self.groups_left else bytes(self.kept.memory[:length])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def is_same(self, data: Bytes, body: Size, length: Size, skip: Size) -> cython.bint:
        if not self.position_bytes:
            return self.kept.equals(data, body, body + length)
        length = skip - self.position_bytes
        return skip == self.skip and compare(self.kept.data, 0, data, body, length) == 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_line(self, out: Bytes, to: Size) -> Size:
        if not self.count:
            return to
        if self.shows_counts:
            for _ in range(COUNT_WIDTH - (put_integer(out, to, self.count) - to)):
                out[to] = SPACE
                to += 1
            to = put_integer(out, to, self.count) + 1
            out[to - 1] = SPACE
        length: Size = self.kept.length - self.skip
        copy(out, to, self.kept.data, self.skip, length)
        out[to + length] = LF
        return to + length + 1


def nth_distinct(batch: memoryview, rows: Size, wanted: Size, position_bytes: Size) -> bytes | None:
    """Sort a batch's first rows, and return what is compared of the wanted distinct one."""
    sorter: RowSorter = RowSorter(batch)
    words: U32s = sorter.words
    start: Size = 0
    length: Size = -1
    place: Size = 0
    sorter.rows = min(rows, sorter.rows)
    with cython.nogil:
        sorter.sort()
        while place < sorter.rows and wanted:
            row: Size = sorter.order[place]
            size: Size = compared_length(
                words[row + ROW_LENGTH], words[row + ROW_SKIP], position_bytes
            )
            if size != length or compare(
                sorter.data, start, sorter.data, words[row + ROW_START], size
            ):
                start, length, wanted = words[row + ROW_START], size, wanted - 1
            place += 1
    return None if wanted else bytes(batch[start : start + length])


def drop_above(batch: memoryview, bound: bytes | None, position_bytes: Size) -> int:
    """Take out the rows that come after bound. Return how many are left."""
    data: Bytes = bytes_of(batch)
    words: U32s = batch_words(data)
    if bound is None:
        return row_count(words)
    view = memoryview(bound)
    highest: Bytes = bytes_of(view)
    most: Size = len(bound)
    row: Size = words[ROWS_END]
    kept: Size = row
    with cython.nogil:
        while row > words[ROWS_START]:
            row -= ROW_WORDS
            size: Size = compared_length(
                words[row + ROW_LENGTH], words[row + ROW_SKIP], position_bytes
            )
            order: Size = compare(data, words[row + ROW_START], highest, 0, min(size, most))
            if order < 0 or (order == 0 and size <= most):
                kept -= ROW_WORDS
                copy(data, 4 * kept, data, 4 * row, 4 * ROW_WORDS)
    words[ROWS_START] = kept
    return row_count(words)

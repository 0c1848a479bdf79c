"""Sorts a batch and writes it out as a run."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import (
    Bytes,
    I64s,
    Size,
    U32s,
    bytes_of,
    copy,
    i64s_at,
    prefetch,
)
from aiostream_mr.inline.words import (
    PADDING,
    copy_padded,
)
from aiostream_mr.shuffle.inline.batch import (
    ROW_COUNT,
    ROW_LENGTH,
    ROW_SKIP,
    ROW_START,
    ROW_WORDS,
    ROWS_END,
)
from aiostream_mr.shuffle.inline.entries import (
    INDEX_FIELDS,
    INDEX_WORK,
    MARKS,
    MAX_HEADER,
    entry_work,
    header_size,
    new_index,
    note_entry,
    write_header,
)
from aiostream_mr.shuffle.inline.row_sorter import RowSorter

AHEAD: Final = 24  # How many rows ahead of their use bodies are fetched.


@cython.final
@cython.cclass
class SortedBatch:
    """Sorts when made. `index` describes the run, and is complete once all of it is written."""

    batch: memoryview
    index = cython.declare(memoryview, visibility="readonly")
    run_bytes = cython.declare(Size, visibility="readonly")
    data: Bytes
    words: U32s
    rows: Size
    order: U32s
    marks: I64s
    written: Size  # Rows.
    body_at: Size  # What is left to write of a body that did not fit.
    body_left: Size

    def __init__(self, batch: memoryview) -> None:
        sorter: RowSorter = RowSorter(batch)
        self.batch, self.data, self.words = batch, sorter.data, sorter.words
        self.rows, self.order = sorter.rows, sorter.order
        self.index = new_index(0)
        self.marks = i64s_at(bytes_of(self.index), 0, INDEX_FIELDS + MARKS)
        self.run_bytes = self.written = self.body_at = self.body_left = 0
        with cython.nogil:
            self.measure()
            sorter.sort()

    @cython.cfunc
    @cython.nogil
    def measure(self) -> cython.void:
        words: U32s = self.words
        row: Size = words[ROWS_END]
        size: Size = 0
        work: Size = 0
        for _ in range(self.rows):
            row -= ROW_WORDS
            length: Size = words[row + ROW_LENGTH]
            size += header_size(length, words[row + ROW_SKIP], words[row + ROW_COUNT]) + length
            work += entry_work(length, words[row + ROW_SKIP], words[row + ROW_COUNT])
        self.run_bytes, self.marks[INDEX_WORK] = size, work

    def write(self, target: memoryview) -> int:
        """Put the run's next bytes in target, which is padded. Return how many; 0 at the end."""
        out: Bytes = bytes_of(target)
        room: Size = len(target) - PADDING
        with cython.nogil:
            filled: Size = self.write_body(out, 0, room)
            if not self.body_left:
                filled = self.write_entries(out, filled, room)
        return filled

    @cython.cfunc
    @cython.nogil
    def write_entries(self, out: Bytes, to: Size, room: Size) -> Size:
        words: U32s = self.words
        place: Size = self.written
        while place < self.rows and to < room:
            if place + 2 * AHEAD < self.rows:
                prefetch(self.data, 4 * self.order[place + 2 * AHEAD])
                later: Size = self.order[place + AHEAD]
                last: Size = min(words[later + ROW_LENGTH], 191)
                prefetch(self.data, words[later + ROW_START])
                prefetch(self.data, words[later + ROW_START] + last // 2)
                prefetch(self.data, words[later + ROW_START] + last)
            row: Size = self.order[place]
            place += 1
            length: Size = words[row + ROW_LENGTH]
            note_entry(self.marks, length, words[row + ROW_SKIP], words[row + ROW_COUNT])
            to = write_header(out, to, length, words[row + ROW_SKIP], words[row + ROW_COUNT])
            if to + length > room + MAX_HEADER:
                self.body_at, self.body_left = words[row + ROW_START], length
                to = self.write_body(out, to, room + MAX_HEADER)
                break
            copy_padded(out, to, self.data, words[row + ROW_START], length)
            to += length
        self.written = place
        return to

    @cython.cfunc
    @cython.nogil
    def write_body(self, out: Bytes, to: Size, room: Size) -> Size:
        step: Size = min(self.body_left, room - to)
        copy(out, to, self.data, self.body_at, step)
        self.body_at += step
        self.body_left -= step
        return to + step

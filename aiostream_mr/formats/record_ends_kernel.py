"""Finds and rewrites the ends of records, one block at a time."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, copy, find_byte
from aiostream_mr.inline.search import find_text
from aiostream_mr.inline.words import CR, LF, QUOTE, SPACE

# A vertical tab, which follows LF, starts the pairs that stand for both. So their order stays.
FOLD: Final = 11
FOLDED_LF: Final = 14
FOLDED_FOLD: Final = 15


def copy_into(buffer: memoryview, at: Size, block: memoryview) -> int:
    """Do `buffer[at:] = block` without the GIL, and return where that ends. It must fit."""
    target: Bytes = bytes_of(buffer)
    source: Bytes = bytes_of(block)
    size: Size = len(block)
    with cython.nogil:
        copy(target, at, source, 0, size)
    return at + size


def contains(block: memoryview, byte: cython.int) -> bool:
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    with cython.nogil:
        found: Size = find_byte(data, 0, size, byte)
    return found < size


@cython.cfunc
@cython.nogil
def lines_in(data: Bytes, size: Size) -> Size:
    total: Size = 0
    start: Size = 0
    at: Size
    while start < size:
        # A count that fits a byte lets the compiler use vectors of bytes.
        lines: cython.uchar = 0
        for at in range(start, min(size, start + 240)):
            lines += data[at] == LF
        total += lines
        start += 240
    return total


def count_lines(block: memoryview) -> int:
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    with cython.nogil:
        total: Size = lines_in(data, size)
    return total


def line_ends(block: memoryview) -> tuple[int, int]:
    """Return where the first and the last line end, after their LFs. Both are 0 with no LF."""
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    last: Size = size
    with cython.nogil:
        first: Size = find_byte(data, 0, size, LF)
        while first < size and data[last - 1] != LF:
            last -= 1
    if first == size:
        return 0, 0
    return first + 1, last


def rewrite_crs(
    block: memoryview, output: memoryview, lone: cython.int, keeps_crlf: cython.bint
) -> int:
    """Copy block to output, which is at least as long, and return the new length.

    A CR with no LF after it becomes `lone`. Any other is dropped, unless keeps_crlf.
    """
    data: Bytes = bytes_of(block)
    target: Bytes = bytes_of(output)
    size: Size = len(block)
    at: Size = 0
    filled: Size = 0
    with cython.nogil:
        while at < size:
            found: Size = find_byte(data, at, size, CR)
            copy(target, filled, data, at, found - at)
            filled += found - at
            at = found + 1
            if found < size and (at == size or data[at] != LF):
                target[filled] = lone
                filled += 1
            elif found < size and keeps_crlf:
                target[filled] = CR
                filled += 1
    return filled


def record_end(block: memoryview, delimiter: memoryview, least: Size) -> int:
    """Return the first record end from least on; failing that the last one, or 0."""
    data: Bytes = bytes_of(block)
    mark: Bytes = bytes_of(delimiter)
    size: Size = len(block)
    width: Size = len(delimiter)
    end: Size = 0
    with cython.nogil:
        # Delimiters can overlap, so only a search from the start knows which ones count.
        while end < least:
            found: Size = find_text(data, end, size, mark, width)
            if found == size:
                break
            end = found + width
    return end


def delimiters_to_lf(
    block: memoryview, delimiter: memoryview, output: memoryview
) -> tuple[int, int]:
    """Copy block to output, which is at least as long, up to any LF inside a record.

    Return the new length, and where in block the copy stopped.
    """
    data: Bytes = bytes_of(block)
    mark: Bytes = bytes_of(delimiter)
    target: Bytes = bytes_of(output)
    size: Size = len(block)
    width: Size = len(delimiter)
    at: Size = 0
    filled: Size = 0
    with cython.nogil:
        while at < size:
            found: Size = find_text(data, at, size, mark, width)
            end: Size = find_byte(data, at, found, LF)
            copy(target, filled, data, at, end - at)
            filled += end - at
            at = end
            if end < found or found == size:
                break
            target[filled] = LF
            filled += 1
            at += width
    return filled, at


@cython.final
@cython.cclass
class RowScanner:
    """Finds the LFs that end records, which are either CSV rows or so many lines each.

    A quote opens a field only at its start, or after spaces there. It is text in 5" disk.
    """

    separator: Size
    lines_per_record: Size
    lines: Size
    is_quoted = cython.declare(cython.bint, visibility="readonly")
    may_open: cython.bint  # Whether a quote as the first byte of the next block would.

    def __init__(self, separator: Size, lines_per_record: Size = 1) -> None:
        """With a separator of -1, quotes mean nothing."""
        self.separator, self.lines_per_record = separator, lines_per_record
        self.lines, self.is_quoted, self.may_open = 0, False, True

    def skip(self, block: memoryview) -> None:
        data: Bytes = bytes_of(block)
        size: Size = len(block)
        with cython.nogil:
            if self.separator < 0:
                self.lines += lines_in(data, size)
            else:
                self.follow_quotes(data, 0, size)

    def record_end(self, block: memoryview) -> int:
        """Move on to the end of a record and return it, or pass the block and return 0."""
        data: Bytes = bytes_of(block)
        size: Size = len(block)
        at: Size = 0
        found: Size = 0
        with cython.nogil:
            while at < size and not found:
                at = self.pass_line(data, at, size)
                if data[at - 1] == LF and not self.is_quoted:
                    self.lines += 1
                    found = 0 if self.lines % self.lines_per_record else at
        return found

    def fold(self, block: memoryview, output: memoryview) -> int:
        """Copy rows to output, which is twice as long, with one line for each. See `unfold`."""
        data: Bytes = bytes_of(block)
        out: Bytes = bytes_of(output)
        size: Size = len(block)
        at: Size = 0
        to: Size = 0
        with cython.nogil:
            while at < size:
                escape: Size = find_byte(data, at, size, FOLD)
                while at < escape:
                    end: Size = self.pass_line(data, at, escape)
                    copy(out, to, data, at, end - at)
                    to, at = to + end - at, end
                    if self.is_quoted and data[end - 1] == LF:
                        out[to - 1], out[to] = FOLD, FOLDED_LF
                        to += 1
                if at < size:
                    out[to], out[to + 1] = FOLD, FOLDED_FOLD
                    to, at, self.may_open = to + 2, at + 1, False
        return to

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def pass_line(self, data: Bytes, at: Size, size: Size) -> Size:
        end: Size = min(size, find_byte(data, at, size, LF) + 1)
        if self.separator >= 0:
            self.follow_quotes(data, at, end)
        return end

    @cython.cfunc
    @cython.nogil
    def follow_quotes(self, data: Bytes, at: Size, end: Size) -> cython.void:
        while at < end:
            quote: Size = find_byte(data, at, end, QUOTE)
            before: Size = quote
            while before > at and data[before - 1] == SPACE != self.separator:
                before -= 1
            if before > at:
                self.may_open = data[before - 1] == self.separator or data[before - 1] == LF
            if quote == end:
                break
            # A doubled quote closes the field and opens it again.
            was_quoted: cython.bint = self.is_quoted
            self.is_quoted = self.may_open and not was_quoted
            self.may_open = was_quoted
            at = quote + 1

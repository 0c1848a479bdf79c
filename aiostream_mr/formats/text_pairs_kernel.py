"""Cuts lines into pairs, and joins pairs into lines."""

import cython

from aiostream_mr.inline.numbers import vint_size
from aiostream_mr.inline.pairs import PAIR_OVERHEAD, read_pair
from aiostream_mr.inline.primitives import U64, Bytes, Size, bytes_of, copy, store64
from aiostream_mr.inline.search import find_text
from aiostream_mr.inline.words import (
    CR,
    LF,
    PADDING,
    copy_padded,
    store_big32,
    swap_bytes,
)


@cython.cfunc
@cython.inline
@cython.nogil
def copy_item(out: Bytes, to: Size, data: Bytes, start: Size, end: Size, size: Size) -> Size:
    """Copy to a padded buffer from data[:size], which has no padding. Return the copy's end."""
    if start + PADDING <= size:
        copy_padded(out, to, data, start, end - start)
    else:
        copy(out, to, data, start, end - start)
    return to + end - start


@cython.final
@cython.cclass
class LineCutter:
    """The key ends at separator number `fields`. With none, or with 0 fields, the line is the key.

    If `offset` is not negative, the line is the value instead, and its offset is the key.
    """

    marks: tuple[memoryview, memoryview]
    separator: Bytes
    separator_length: Size
    delimiter: Bytes
    delimiter_length: Size
    drops_cr: cython.bint
    fields: Size
    offset: Size
    hidden_bytes: Size
    lines: Size
    java_bytes: Size

    def __init__(
        self,
        separator: bytes,
        fields: Size,
        delimiter: bytes | None = None,
        offset: Size = -1,
        hidden_bytes: Size = 0,
    ) -> None:
        """hidden_bytes were dropped from the start of the first line, but count in offsets."""
        self.marks = memoryview(separator), memoryview(delimiter or b"\n")
        self.separator, self.separator_length = bytes_of(self.marks[0]), len(self.marks[0])
        self.delimiter, self.delimiter_length = bytes_of(self.marks[1]), len(self.marks[1])
        self.drops_cr = delimiter is None
        self.fields, self.offset, self.hidden_bytes = fields, offset, hidden_bytes
        self.lines = self.java_bytes = 0

    def tally(self) -> tuple[int, int]:
        return self.lines, self.java_bytes

    def step(self, block: memoryview, at: Size, target: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(block)
        size: Size = len(block)
        out: Bytes = bytes_of(target)
        room: Size = len(target) - PADDING - PAIR_OVERHEAD - 8
        to: Size = 0
        with cython.nogil:
            while at < size:
                end: Size = find_text(data, at, size, self.delimiter, self.delimiter_length)
                if to + end - at > room:
                    break
                following: Size = end + self.delimiter_length
                if self.drops_cr and end > at and data[end - 1] == CR:
                    end -= 1
                value: Size = at
                if self.offset >= 0:
                    store_big32(out, to, 8)
                    store64(out, to + 4, swap_bytes(cython.cast(U64, self.offset)))
                    to += 12
                    self.offset += following - at + self.hidden_bytes
                    self.hidden_bytes = 0
                else:
                    key_end: Size = self.key_end(data, at, end)
                    value = min(end, key_end + self.separator_length)
                    self.java_bytes += vint_size(key_end - at) + key_end - at
                    if self.fields:
                        self.java_bytes += vint_size(end - value) + end - value
                    store_big32(out, to, key_end - at)
                    to = copy_item(out, to + 4, data, at, key_end, size)
                store_big32(out, to, end - value)
                to = copy_item(out, to + 4, data, value, end, size)
                self.lines += 1
                at = following
        return at, to

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def key_end(self, data: Bytes, at: Size, end: Size) -> Size:
        left: Size = self.fields
        while left:
            at = find_text(data, at, end, self.separator, self.separator_length)
            left -= 1
            if at == end or not left:
                return at
            at += self.separator_length
        return end


@cython.final
@cython.cclass
class PairJoiner:
    """Writes the key if wanted, `middle`, the value if wanted, and LF."""

    memory: memoryview
    middle: Bytes
    middle_length: Size
    with_key: cython.bint
    with_value: cython.bint

    def __init__(self, with_key: cython.bint, middle: bytes, with_value: cython.bint) -> None:
        self.memory = memoryview(middle + bytes(PADDING))
        self.middle, self.middle_length = bytes_of(self.memory), len(middle)
        self.with_key, self.with_value = with_key, with_value

    def step(self, block: memoryview, at: Size, target: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(block)
        size: Size = len(block)
        out: Bytes = bytes_of(target)
        room: Size = len(target) - PADDING - self.middle_length
        to: Size = 0
        with cython.nogil:
            while at < size:
                pair: tuple[Size, Size, Size, Size] = read_pair(data, at)
                if to + pair[3] - at > room:
                    break
                if self.with_key:
                    to = copy_item(out, to, data, pair[0], pair[1], size)
                copy_padded(out, to, self.middle, 0, self.middle_length)
                to += self.middle_length
                if self.with_value:
                    to = copy_item(out, to, data, pair[2], pair[3], size)
                out[to] = LF
                to += 1
                at = pair[3]
        return at, to

"""From the records of a SequenceFile to pairs.

All three layouts are brought to one form, a column of keys and a column of values. A column is
some data and two tables of 64-bit numbers: where each serialised item starts, and where it ends.
"""

from typing import Final

import cython

from aiostream_mr.formats.inline.typed_items import typed_item_end
from aiostream_mr.inline.numbers import load_signed32, put_signed, read_vint
from aiostream_mr.inline.pairs import (
    BOOLEAN,
    BYTE,
    BYTES,
    FLOAT,
    INT,
    NULL_TYPE,
    TEXT,
    TYPED_BYTES,
    VINT,
    VLONG,
    put_item,
)
from aiostream_mr.inline.primitives import I64, Bytes, I64s, Size, bytes_of, compare, i64s_at

RECORD_HEAD: Final = 8
ESCAPED_SYNC: Final = 20
# What index_records may return in place of the size that it needs.
BAD_LENGTH: Final = -1
BAD_SYNC: Final = -2


@cython.cfunc
def _table(view: memoryview) -> I64s:
    return i64s_at(bytes_of(view.cast("B")), 0, len(view))


def index_records(
    block: memoryview, sync: memoryview, starts: memoryview, middles: memoryview, ends: memoryview
) -> tuple[int, int, int]:
    """Note where each whole record's key starts, its key ends and its value ends.

    Return their count, where they end, and the size needed there to go on.
    """
    data: Bytes = bytes_of(block)
    marker: Bytes = bytes_of(sync)
    start_of: I64s = _table(starts)
    middle_of: I64s = _table(middles)
    end_of: I64s = _table(ends)
    size: Size = len(block)
    most: Size = len(starts)
    at: Size = 0
    count: Size = 0
    needed: Size = 0
    with cython.nogil:
        while count < most:
            needed = _entry_size(data, at, size, marker)
            if needed < 0 or needed > size - at:
                break
            if load_signed32(data, at) >= 0:
                start_of[count] = at + RECORD_HEAD
                middle_of[count] = at + RECORD_HEAD + load_signed32(data, at + 4)
                end_of[count] = at + needed
                count += 1
            at += needed
            needed = 0
    return count, at, needed


@cython.cfunc
@cython.inline
@cython.nogil
def _entry_size(data: Bytes, at: Size, size: Size, marker: Bytes) -> Size:
    """Return the size of the record or sync marker here, as far as it can be known."""
    if size - at < RECORD_HEAD:
        return RECORD_HEAD
    length: I64 = load_signed32(data, at)
    if length == -1:
        if size - at >= ESCAPED_SYNC and compare(data, at, marker, 0, ESCAPED_SYNC) != 0:
            return BAD_SYNC
        return ESCAPED_SYNC
    key_length: I64 = load_signed32(data, at + 4)
    return RECORD_HEAD + length if 0 <= key_length <= length else BAD_LENGTH


def index_lengths(lengths: memoryview, start: Size, end: Size, edges: memoryview) -> int:
    """Fill edges with start and then each item's end, from a block's vint lengths.

    Return how many bytes of lengths that took, or -1 if they are too few or lead past end.
    """
    data: Bytes = bytes_of(lengths)
    edge_of: I64s = _table(edges)
    size: Size = len(lengths)
    count: Size = len(edges)
    at: Size = 0
    length: I64
    index: Size
    with cython.nogil:
        edge_of[0] = start
        for index in range(1, count):
            length, at = read_vint(data, at, size)
            if at < 0 or length < 0 or length > end - start:
                at = -1
                break
            start += length
            edge_of[index] = start
    return at


@cython.final
@cython.cclass
class Column:
    """Serialised keys or values of one type."""

    views: object
    kind: Size
    data: Bytes
    starts: I64s
    ends: I64s
    span: Size

    def __init__(self, kind: Size, data: memoryview, starts: memoryview, ends: memoryview) -> None:
        self.views = (data, starts, ends)
        self.kind, self.data = kind, bytes_of(data)
        self.starts, self.ends = _table(starts), _table(ends)
        self.span = 0
        index: Size
        for index in range(len(ends)):
            self.span += self.ends[index] - self.starts[index]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put(self, index: Size, out: Bytes, to: Size) -> Size:
        """Write an item's bare content, and return where it ends, or -1 if it is malformed."""
        start: Size = self.starts[index]
        end: Size = self.ends[index]
        if self.kind in (VINT, VLONG):
            return _put_widened(out, to, 4 if self.kind == VINT else 8, self.data, start, end)
        start = _content_start(self.kind, self.data, start, end)
        return put_item(out, to, self.data, start, end) if start >= 0 else -1


def pairs_size(keys: Column, values: Column, count: Size) -> int:
    """Return room enough for zip_columns, in which a vlong of one byte grows to 12."""
    return keys.span + values.span + 22 * count


def zip_columns(keys: Column, values: Column, count: Size, output: memoryview) -> tuple[int, int]:
    """Write pairs up to the first malformed one. Return their count and size."""
    out: Bytes = bytes_of(output)
    index: Size = 0
    filled: Size = 0
    with cython.nogil:
        while index < count:
            to: Size = keys.put(index, out, filled)
            if to >= 0:
                to = values.put(index, out, to)
            if to < 0:
                break
            filled = to
            index += 1
    return index, filled


@cython.cfunc
@cython.inline
@cython.nogil
def _content_start(kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    """Return where the content starts, or -1 if it does not exactly fill data[start:end]."""
    length: I64
    if kind == TEXT:
        length, start = read_vint(data, start, end)
    elif kind in (BYTES, TYPED_BYTES):
        if end - start < 4:
            return -1
        length = load_signed32(data, start)
        start += 4
        if kind == TYPED_BYTES and typed_item_end(data, start, end, 0) != end:
            return -1
    elif kind == NULL_TYPE:
        length = 0
    elif kind in (BOOLEAN, BYTE):
        length = 1
    else:
        length = 4 if kind in (INT, FLOAT) else 8
    return start if length == end - start else -1


@cython.cfunc
@cython.nogil
def _put_widened(out: Bytes, to: Size, width: Size, data: Bytes, start: Size, end: Size) -> Size:
    number: I64
    number, start = read_vint(data, start, end)
    if start != end or (width == 4 and (~number if number < 0 else number) >> 31):
        return -1
    return put_signed(out, put_signed(out, to, width, 4), number, width)

"""Walks BSON: where documents and elements end, and which documents pymongo would alter."""

from typing import Final

import cython

from aiostream_mr.inline.pairs import PAIR_OVERHEAD, put_item
from aiostream_mr.inline.primitives import U64, Bytes, Size, U64s, bytes_of, find_byte, u64s_at
from aiostream_mr.inline.words import LF, mix

EMPTY_DOCUMENT_BYTES: Final = 5
# MongoDB's own limit is 16 MiB. Anything far above that is a damaged length.
MAX_DOCUMENT_BYTES: Final = 67108864
ORDINARY_DEPTH: Final = 100
NAME_SLOTS: Final = 16384
DOLLAR: Final = 36

DOUBLE_TYPE: Final = 1
STRING: Final = 2
DOCUMENT: Final = 3
ARRAY: Final = 4
BINARY: Final = 5
UNDEFINED: Final = 6
OBJECT_ID: Final = 7
BOOLEAN_TYPE: Final = 8
DATE: Final = 9
NULL_VALUE: Final = 10
REGEX: Final = 11
DB_POINTER: Final = 12
CODE: Final = 13
SYMBOL: Final = 14
CODE_WITH_SCOPE: Final = 15
INT32: Final = 16
TIMESTAMP: Final = 17
INT64: Final = 18
DECIMAL: Final = 19
MAX_KEY: Final = 127
MIN_KEY: Final = 255


def documents_end(block: memoryview, least: Size) -> Size:
    """Pass whole documents until `least` is reached, or the next is incomplete or damaged."""
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    at: Size = 0
    with cython.nogil:
        while at < least:
            length: Size = _length_at(data, at, size)
            if length > MAX_DOCUMENT_BYTES or not _is_framed(data, at, at + length, size):
                break
            at += length
    return at


def ordinary_end(block: memoryview, at: Size, scratch: memoryview) -> Size:
    """Pass the documents that survive pymongo and orjson. scratch has NAME_SLOTS 8-byte words."""
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    slots: U64s = u64s_at(bytes_of(scratch), 0, NAME_SLOTS)
    with cython.nogil:
        while at < size:
            end: Size = at + _length_at(data, at, size)
            if end > size or not _is_ordinary(data, at, end, 0, slots):
                break
            at = end
    return at


def element_at(block: memoryview, at: Size, limit: Size) -> tuple[int, int]:
    """Return where an element's value starts and ends. Past the limit, it is damaged."""
    data: Bytes = bytes_of(block)
    value: Size = find_byte(data, at + 1, limit, 0) + 1
    return value, _value_end(data, data[at], value, limit)


def lines_as_values(block: memoryview, at: Size, output: memoryview) -> tuple[int, int]:
    """Write whole lines as pairs with a null key."""
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(output)
    size: Size = len(block)
    room: Size = len(output)
    to: Size = 0
    with cython.nogil:
        while at < size:
            end: Size = find_byte(data, at, size, LF)
            if to + PAIR_OVERHEAD + end - at > room:
                break
            to = put_item(out, put_item(out, to, data, at, at), data, at, end)
            at = end + 1
    return at, to


@cython.cfunc
@cython.inline
@cython.nogil
def _length_at(data: Bytes, at: Size, limit: Size) -> Size:
    """Read an unsigned length, or return one that passes the limit if there is no room for it."""
    if at + 4 > limit:
        return limit + 1
    last: Size = data[at + 3]
    return last << 24 | data[at + 2] << 16 | data[at + 1] << 8 | data[at]


@cython.cfunc
@cython.inline
@cython.nogil
def _is_framed(data: Bytes, start: Size, end: Size, limit: Size) -> cython.bint:
    return start + EMPTY_DOCUMENT_BYTES <= end <= limit and data[end - 1] == 0


@cython.cfunc
@cython.nogil
def _value_end(data: Bytes, kind: Size, at: Size, limit: Size) -> Size:
    end: Size = limit + 1
    if at > limit:
        return end
    if kind in (STRING, CODE, SYMBOL, DB_POINTER):
        end = at + 4 + _length_at(data, at, limit)
        if not _is_framed(data, at, end, limit):
            return limit + 1
        return end + 12 if kind == DB_POINTER else end
    if kind in (DOCUMENT, ARRAY, CODE_WITH_SCOPE):
        end = at + _length_at(data, at, limit)
        return end if _is_framed(data, at, end, limit) else limit + 1
    if kind in (DOUBLE_TYPE, DATE, TIMESTAMP, INT64):
        end = at + 8
    elif kind in (UNDEFINED, NULL_VALUE, MAX_KEY, MIN_KEY):
        end = at
    elif kind == INT32:
        end = at + 4
    elif kind == OBJECT_ID:
        end = at + 12
    elif kind == BOOLEAN_TYPE:
        end = at + 1
    elif kind == DECIMAL:
        end = at + 16
    elif kind == BINARY:
        end = at + 5 + _length_at(data, at, limit)
    elif kind == REGEX:
        end = find_byte(data, min(limit, find_byte(data, at, limit, 0) + 1), limit, 0) + 1
    return end


@cython.cfunc
@cython.nogil
def _is_ordinary(data: Bytes, start: Size, end: Size, depth: Size, slots: U64s) -> cython.bint:
    if depth > ORDINARY_DEPTH or not _is_framed(data, start, end, end):
        return False
    at: Size = start + 4
    limit: Size = end - 1
    count: Size = 0
    while at < limit:
        kind: Size = data[at]
        value: Size = find_byte(data, at + 1, limit, 0) + 1
        after: Size = _value_end(data, kind, value, limit)
        # pymongo reorders the fields of what looks like a DBRef.
        if after > limit or data[at + 1] == DOLLAR:
            return False
        # It has no faithful type for these.
        if kind == UNDEFINED or REGEX <= kind <= CODE_WITH_SCOPE:
            return False
        # orjson writes NaN and the infinities as null.
        if kind == DOUBLE_TYPE and data[value + 7] & 0x7F == 0x7F and data[value + 6] >= 0xF0:
            return False
        if DOCUMENT <= kind <= ARRAY and not _is_ordinary(data, value, after, depth + 1, slots):
            return False
        count += 1
        at = after
    return _has_distinct_names(data, start + 4, limit, count, slots)


@cython.cfunc
@cython.nogil
def _has_distinct_names(
    data: Bytes, at: Size, limit: Size, count: Size, slots: U64s
) -> cython.bint:
    """A dict would keep only one of two fields of the same name. When in doubt, say no."""
    capacity: Size = 4
    while capacity < 2 * count:
        capacity *= 2
    if capacity > NAME_SLOTS:
        return False
    slot: Size
    for slot in range(capacity):
        slots[slot] = 0
    while at < limit:
        kind: Size = data[at]
        digest: U64 = 1
        at += 1
        while data[at]:
            digest = mix(digest, data[at])
            at += 1
        digest |= 1
        slot = cython.cast(Size, digest >> 40) & (capacity - 1)
        while slots[slot]:
            if slots[slot] == digest:
                return False
            slot = (slot + 1) & (capacity - 1)
        slots[slot] = digest
        at = _value_end(data, kind, at + 1, limit)
    return True

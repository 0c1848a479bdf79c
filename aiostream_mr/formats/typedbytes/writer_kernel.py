"""Writes pairs as typed bytes or raw bytes."""

from typing import Final

import cython

from aiostream_mr.formats.inline.writables import put_serialized
from aiostream_mr.formats.pairs import Types
from aiostream_mr.inline.pairs import BYTES, TEXT, TYPED_BYTES, put_item, read_pair
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, copy
from aiostream_mr.inline.words import store_big32

# Serialising adds at most 5 bytes to a key and as many to a value.
MAX_GROWTH: Final = 10


@cython.cfunc
@cython.inline
@cython.nogil
def put_raw(out: Bytes, to: Size, kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    if kind in (BYTES, TYPED_BYTES):
        return put_item(out, to, data, start, end)
    stop: Size = put_serialized(out, to + 4, kind, data, start, end)
    store_big32(out, to, stop - to - 4)
    return stop


@cython.cfunc
@cython.inline
@cython.nogil
def put_payload(out: Bytes, to: Size, kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    if kind in (TEXT, BYTES):
        return put_item(out, to, data, start, end)
    copy(out, to, data, start, end - start)
    return to + end - start


@cython.cfunc
@cython.inline
@cython.nogil
def put_head(out: Bytes, to: Size, head: Bytes, size: Size) -> Size:
    if size == 1:
        out[to] = head[0]
    elif size:
        copy(out, to, head, 0, size)
    return to + size


def write_raw(types: Types, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
    no_head = memoryview(b"")
    return write_typed(types, no_head, no_head, block, at, buffer, is_raw=True)


def write_typed(
    types: Types,
    key_head: memoryview,
    value_head: memoryview,
    block: memoryview,
    at: Size,
    buffer: memoryview,
    is_raw: cython.bint = False,
) -> tuple[int, int]:
    """A head is what goes in front of every key's payload, or every value's."""
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(buffer)
    before_key: Bytes = bytes_of(key_head)
    before_value: Bytes = bytes_of(value_head)
    key_head_size: Size = len(key_head)
    value_head_size: Size = len(value_head)
    end: Size = len(block)
    limit: Size = len(buffer) - (MAX_GROWTH if is_raw else key_head_size + value_head_size)
    key_kind: Size = types.key
    value_kind: Size = types.value
    to: Size = 0
    key: Size
    key_end: Size
    value: Size
    value_end: Size
    with cython.nogil:
        while at < end:
            key, key_end, value, value_end = read_pair(data, at)
            if to + value_end - at > limit:
                break
            if is_raw:
                to = put_raw(out, to, key_kind, data, key, key_end)
                to = put_raw(out, to, value_kind, data, value, value_end)
            else:
                to = put_head(out, to, before_key, key_head_size)
                to = put_payload(out, to, key_kind, data, key, key_end)
                to = put_head(out, to, before_value, value_head_size)
                to = put_payload(out, to, value_kind, data, value, value_end)
            at = value_end
    return at, to

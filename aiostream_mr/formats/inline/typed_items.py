"""How a typed bytes item is laid out, and where it ends."""

import cython

from aiostream_mr.formats.inline.typed_codes import (
    CODE_BOOLEAN,
    CODE_BYTE,
    CODE_BYTES,
    CODE_DOUBLE,
    CODE_FLOAT,
    CODE_INT,
    CODE_LIST,
    CODE_LIST_END,
    CODE_LONG,
    CODE_MAP,
    CODE_STRING,
    CODE_VECTOR,
    FIRST_CUSTOM_CODE,
    LAST_CUSTOM_CODE,
    MAX_NESTING,
)
from aiostream_mr.inline.numbers import load_signed32
from aiostream_mr.inline.primitives import I64, Bytes, Size


@cython.cfunc
@cython.inline
@cython.nogil
def fixed_width(code: Size) -> Size:
    """Return the size of a number's or a boolean's payload, and 0 for any other code."""
    if code in (CODE_INT, CODE_FLOAT):
        return 4
    if code in (CODE_LONG, CODE_DOUBLE):
        return 8
    return 1 if code in (CODE_BYTE, CODE_BOOLEAN) else 0


@cython.cfunc
@cython.inline
@cython.nogil
def holds_bytes(code: Size) -> cython.bint:
    return code == CODE_BYTES or FIRST_CUSTOM_CODE <= code <= LAST_CUSTOM_CODE


@cython.cfunc
@cython.nogil
def typed_item_end(data: Bytes, at: Size, end: Size, depth: Size) -> Size:
    """Return where the item that starts at `at` ends, or -1 if it is malformed or passes end."""
    if at >= end or depth > MAX_NESTING:
        return -1
    code: Size = data[at]
    at += 1
    if fixed_width(code):
        return at + fixed_width(code) if at + fixed_width(code) <= end else -1
    if code == CODE_LIST:
        while 0 <= at < end and data[at] != CODE_LIST_END:
            at = typed_item_end(data, at, end, depth + 1)
        return at + 1 if 0 <= at < end else -1
    if end - at < 4:
        return -1
    count: I64 = load_signed32(data, at) * (2 if code == CODE_MAP else 1)
    at += 4
    if not 0 <= count <= end - at:
        return -1
    if code not in (CODE_VECTOR, CODE_MAP):
        return at + count if code == CODE_STRING or holds_bytes(code) else -1
    while count and at >= 0:
        at = typed_item_end(data, at, end, depth + 1)
        count -= 1
    return at

"""Checks a typed bytes item that is wholly in memory."""

import cython

from aiostream_mr.inline.numbers import load_signed32
from aiostream_mr.inline.primitives import I64, Bytes, Size
from aiostream_mr.inline.typed_codes import (
    CODE_LIST,
    CODE_LIST_END,
    CODE_MAP,
    CODE_STRING,
    CODE_VECTOR,
    MAX_NESTING,
)
from aiostream_mr.inline.typed_items import fixed_width, holds_bytes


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

"""From the bare content of a key or value to the form in which Java serialises it."""

import cython

from aiostream_mr.inline.numbers import load_signed, put_vint, vint_size
from aiostream_mr.inline.pairs import BYTES, TEXT, TYPED_BYTES, VINT, VLONG, put_item
from aiostream_mr.inline.primitives import Bytes, Size, copy


@cython.cfunc
@cython.inline
@cython.nogil
def serialized_size(kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    if kind == TEXT:
        return vint_size(end - start) + end - start
    if kind in (BYTES, TYPED_BYTES):
        return 4 + end - start
    if kind in (VINT, VLONG):
        return vint_size(load_signed(data, start, end))
    return end - start


@cython.cfunc
@cython.inline
@cython.nogil
def put_serialized(out: Bytes, to: Size, kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    """Write at most 5 bytes more than the content, and return where they end."""
    if kind in (BYTES, TYPED_BYTES):
        return put_item(out, to, data, start, end)
    if kind in (VINT, VLONG):
        return put_vint(out, to, load_signed(data, start, end))
    if kind == TEXT:
        to = put_vint(out, to, end - start)
    copy(out, to, data, start, end - start)
    return to + end - start

"""Reading and writing the pairs that `formats/pairs.py` describes."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import Bytes, Size, copy
from aiostream_mr.inline.words import load_big32, store_big32

TEXT: Final = 0
BYTES: Final = 1
TYPED_BYTES: Final = 2
NULL_TYPE: Final = 3
BOOLEAN: Final = 4
BYTE: Final = 5
INT: Final = 6
FLOAT: Final = 8
DOUBLE: Final = 9
VINT: Final = 10
VLONG: Final = 11

PAIR_OVERHEAD: Final = 8


@cython.cfunc
@cython.inline
@cython.nogil
def read_pair(data: Bytes, at: Size) -> tuple[Size, Size, Size, Size]:
    """Return where the key starts and ends, then the value. The next pair starts at that end."""
    key_end: Size = at + 4 + load_big32(data, at)
    return at + 4, key_end, key_end + 4, key_end + 4 + load_big32(data, key_end)


@cython.cfunc
@cython.inline
@cython.nogil
def put_item(out: Bytes, to: Size, data: Bytes, start: Size, end: Size) -> Size:
    """Write a key or a value, and return where the next one goes."""
    store_big32(out, to, end - start)
    copy(out, to + 4, data, start, end - start)
    return to + 4 + end - start

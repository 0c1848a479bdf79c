"""Where a record ends. Records are LF-ended lines, or the pairs of `formats/pairs.py`."""

import cython

from aiostream_mr.inline.primitives import Bytes, Size, find_byte
from aiostream_mr.inline.words import LF, load_big32


@cython.cfunc
@cython.inline
@cython.nogil
def next_record(data: Bytes, at: Size, end: Size, pairs: cython.bint) -> Size:
    """Return where the record at `at` ends, with its LF. Past `end` means it is cut short."""
    if not pairs:
        return find_byte(data, at, end, LF) + 1
    if at + 8 > end:
        return end + 1
    at += 4 + load_big32(data, at)
    return at + 4 + load_big32(data, at) if at + 4 <= end else end + 1

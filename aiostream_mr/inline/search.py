"""Finding separators in a record."""

import cython

from aiostream_mr.inline.primitives import Bytes, Size, compare, find_byte


@cython.cfunc
@cython.inline
@cython.nogil
def find_text(data: Bytes, start: Size, end: Size, text: Bytes, length: Size) -> Size:
    """Return where text[:length] first occurs in data[start:end], or end."""
    if length == 1:
        return find_byte(data, start, end, text[0])
    while True:
        start = find_byte(data, start, end, text[0])
        if start + length > end:
            return end
        if compare(data, start, text, 0, length) == 0:
            return start
        start += 1

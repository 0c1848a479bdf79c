"""Rewrites lines with tabs between their values, where no one byte marks every field's end."""

from typing import Final

import cython

from aiostream_mr.inline.fields import field_end, skip_blanks, unquote
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, find_byte
from aiostream_mr.inline.words import LF, TAB

# A tab in a value, or this byte itself, is written as this and a letter. That keeps their order.
TAB_ESCAPE: Final = 8
ESCAPED_ESCAPE: Final = 97


def with_tabs(
    separator: bytes, is_csv: cython.bint, block: memoryview, at: Size, buffer: memoryview
) -> tuple[int, int]:
    view = memoryview(separator)
    mark: Bytes = bytes_of(view)
    width: Size = len(separator)
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(buffer)
    size: Size = len(block)
    limit: Size = len(buffer)
    to: Size = 0
    with cython.nogil:
        while at < size:
            end: Size = find_byte(data, at, size, LF)
            if to + 4 * (end - at) + 1 > limit:
                break
            if is_csv:
                marked: Size = limit - 2 * (end - at)
                to = put_escaped(out, to, out, marked, unquote(out, marked, data, at, end, mark[0]))
            else:
                to = put_divided(out, to, data, at, end, mark, width)
            out[to] = LF
            to, at = to + 1, end + 1
    return at, to


@cython.cfunc
@cython.nogil
def put_divided(
    out: Bytes, to: Size, data: Bytes, at: Size, end: Size, mark: Bytes, width: Size
) -> Size:
    while True:
        last: Size = field_end(data, at, end, mark, width)
        to = put_escaped(out, to, data, at if width else skip_blanks(data, at, end), last)
        if (last if width else skip_blanks(data, last, end)) == end:
            return to
        out[to] = TAB
        to, at = to + 1, last + width


@cython.cfunc
@cython.nogil
def put_escaped(out: Bytes, to: Size, data: Bytes, start: Size, end: Size) -> Size:
    """An LF, which `unquote` puts between values, becomes a tab."""
    at: Size
    for at in range(start, end):
        byte: Size = data[at]
        if TAB_ESCAPE <= byte <= LF:
            if byte != LF:
                out[to] = TAB_ESCAPE
                to += 1
            byte = TAB if byte == LF else ESCAPED_ESCAPE + byte - TAB_ESCAPE
        out[to] = byte
        to += 1
    return to

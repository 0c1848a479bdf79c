"""Finding the fields of a line. With an empty separator, a field is some blanks and then a word."""

import cython

from aiostream_mr.inline.primitives import Bytes, Size
from aiostream_mr.inline.search import find_text
from aiostream_mr.inline.words import LF, QUOTE, SPACE, TAB


@cython.cfunc
@cython.inline
@cython.nogil
def is_blank(byte: Size) -> cython.bint:
    """Only a record that ends in NUL can hold an LF."""
    return byte <= SPACE and byte in (SPACE, TAB, LF)


@cython.cfunc
@cython.inline
@cython.nogil
def skip_blanks(data: Bytes, at: Size, end: Size) -> Size:
    while at < end and is_blank(data[at]):
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.nogil
def field_end(data: Bytes, at: Size, end: Size, separator: Bytes, width: Size) -> Size:
    if width:
        return find_text(data, at, end, separator, width)
    at = skip_blanks(data, at, end)
    while at < end and not is_blank(data[at]):
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.nogil
def skip_fields(
    data: Bytes, at: Size, end: Size, separator: Bytes, width: Size, count: Size
) -> Size:
    while count and at < end:
        at = min(end, field_end(data, at, end, separator, width) + width)
        count -= 1
    return at


@cython.cfunc
@cython.nogil
def unquote(out: Bytes, to: Size, data: Bytes, at: Size, end: Size, separator: Size) -> Size:
    """Write a CSV row's values twice, its length apart. The first copy has LFs between them."""
    shift: Size = end - at
    is_quoted: cython.bint = False
    may_open: cython.bint = True
    while at < end:
        byte: cython.uchar = data[at]
        at += 1
        is_doubled: cython.bint = is_quoted and at < end and byte == data[at] == QUOTE
        if byte == QUOTE and not is_doubled and (is_quoted or may_open):
            is_quoted, may_open = not is_quoted, False
            continue
        divides: cython.bint = not is_quoted and byte == separator
        may_open = divides or (may_open and byte == SPACE)
        out[to], out[to + shift] = LF if divides else byte, byte
        to += 1
        at += is_doubled
    return to

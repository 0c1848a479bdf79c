"""Java's hash codes. Each is kept as its 32 bits, unsigned."""

from typing import Final

import cython

from aiostream_mr.inline.numbers import load_signed8
from aiostream_mr.inline.pairs import BOOLEAN, NULL_TYPE, TYPED_BYTES
from aiostream_mr.inline.primitives import Bytes, Size
from aiostream_mr.inline.words import MASK32, load_big32

MALFORMED: Final = -1
REPLACEMENT: Final = 0xFFFD


@cython.cfunc
@cython.inline
@cython.nogil
def hash_step(code: Size, unit: Size) -> Size:
    return cython.cast(Size, (31 * code + unit) & MASK32)


@cython.cfunc
@cython.inline
@cython.nogil
def hash_bytes(code: Size, data: Bytes, start: Size, end: Size) -> Size:
    at: Size
    for at in range(start, end):
        code = hash_step(code, load_signed8(data, at))
    return code


@cython.cfunc
@cython.inline
@cython.nogil
def hash_writable(kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    if kind <= TYPED_BYTES:
        return hash_bytes(1, data, start, end)
    if kind == NULL_TYPE:
        return 0
    if kind == BOOLEAN:
        return 0 if data[start] else 1
    return load_big32(data, end - 4) if end - start >= 4 else hash_bytes(0, data, start, end)


@cython.cfunc
@cython.nogil
def read_character(data: Bytes, at: Size, end: Size) -> tuple[Size, Size]:
    """Return a code point or MALFORMED, and where Java's UTF-8 decoder goes on from."""
    lead: Size = data[at]
    at += 1
    if lead < 0x80:
        return lead, at
    if not 0xC2 <= lead <= 0xF4:
        return MALFORMED, at
    left: Size = 1 if lead < 0xE0 else 2 if lead < 0xF0 else 3
    point: Size = lead & 0x3F >> left
    lowest: Size = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    highest: Size = 0x8F if lead == 0xF4 else 0xBF
    while left:
        if at == end or not lowest <= data[at] <= highest:
            return MALFORMED, at
        point = point << 6 | data[at] & 0x3F
        at, left, lowest, highest = at + 1, left - 1, 0x80, 0xBF
    return MALFORMED if 0xD800 <= point <= 0xDFFF else point, at


@cython.cfunc
@cython.nogil
def hash_string(data: Bytes, at: Size, end: Size) -> Size:
    """Hash the UTF-16 code units of UTF-8 text."""
    code: Size = 0
    point: Size
    while at < end:
        point, at = read_character(data, at, end)
        if point > 0xFFFF:
            code = hash_step(code, 0xD7C0 + (point >> 10))
            point = 0xDC00 + (point & 0x3FF)
        code = hash_step(code, REPLACEMENT if point == MALFORMED else point)
    return code


@cython.cfunc
@cython.inline
@cython.nogil
def hash_recoded(code: Size, data: Bytes, at: Size, end: Size) -> Size:
    """Hash the bytes that text has after a trip through a Java string."""
    point: Size
    following: Size
    while at < end:
        if data[at] < 0x80:
            code, at = hash_step(code, data[at]), at + 1
            continue
        point, following = read_character(data, at, end)
        if point == MALFORMED:
            code = hash_step(hash_step(hash_step(code, 0xEF - 256), 0xBF - 256), 0xBD - 256)
        else:
            code = hash_bytes(code, data, at, following)
        at = following
    return code

"""Writes the parts of a sort key so that plain byte order is the order wanted.

Each part ends at its only zero byte, so parts can be joined, and inverting one reverses its order.
Every function returns where the next part goes.
"""

from typing import Final

import cython

from aiostream_mr.inline.primitives import U64, Bytes, Size, load64, store64
from aiostream_mr.inline.words import (
    EACH_BYTE,
    HIGH_BITS,
    MINUS,
    POINT,
    ZERO,
    first_flagged,
    flag_nonzero_bytes,
)

# A part takes at most twice its source's length, plus this.
PART_OVERHEAD: Final = 16
NEGATIVE: Final = 2
NOUGHT: Final = 3
POSITIVE: Final = 4


@cython.cfunc
@cython.inline
@cython.nogil
def is_digit(byte: Size) -> cython.bint:
    return ZERO <= byte <= ZERO + 9


@cython.cfunc
@cython.inline
@cython.nogil
def put_byte(target: Bytes, to: Size, byte: Size) -> Size:
    """Write one byte of text: 0 and 1 take two bytes, which keeps 0 free to end the part."""
    if byte > 1:
        target[to] = byte
        return to + 1
    target[to] = 1
    target[to + 1] = byte + 1
    return to + 2


@cython.cfunc
@cython.inline
@cython.nogil
def end_part(target: Bytes, to: Size) -> Size:
    target[to] = 0
    return to + 1


@cython.cfunc
@cython.inline
@cython.nogil
def put_text(target: Bytes, to: Size, source: Bytes, start: Size, end: Size) -> Size:
    at: Size
    for at in range(start, end):
        to = put_byte(target, to, source[at])
    return end_part(target, to)


@cython.cfunc
@cython.inline
@cython.nogil
def put_padded_text(target: Bytes, to: Size, source: Bytes, at: Size, end: Size) -> Size:
    """Do as `put_text` does, a word at a time, between padded buffers."""
    while at < end:
        word: U64 = load64(source, at)
        store64(target, to, word)
        escaped: U64 = flag_nonzero_bytes(word & ~EACH_BYTE) ^ HIGH_BITS
        if escaped and at + first_flagged(escaped) < end:
            return put_text(target, to, source, at, end)
        at, to = at + 8, to + 8
    return end_part(target, to - (at - end))


@cython.cfunc
@cython.inline
@cython.nogil
def invert_bytes(target: Bytes, start: Size, end: Size) -> cython.void:
    at: Size
    for at in range(start, end):
        target[at] ^= 0xFF


@cython.cfunc
@cython.inline
@cython.nogil
def skip_digits(source: Bytes, at: Size, end: Size) -> Size:
    while at < end and is_digit(source[at]):
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.nogil
def put_count(target: Bytes, to: Size, count: Size) -> Size:
    """Write a count below 2**35 in order, with neither 0 nor 255 among its bytes."""
    if count < 250:
        target[to] = count + 1
        return to + 1
    target[to] = 251
    place: Size
    for place in range(5):
        target[to + 5 - place] = 1 + (count >> 7 * place & 127)
    return to + 6


@cython.cfunc
@cython.inline
@cython.nogil
def put_decimal(target: Bytes, to: Size, source: Bytes, at: Size, end: Size) -> Size:
    """Write the value of a leading [-]digits[.digits], exactly, at any length. No digits is 0."""
    negative: cython.bint = at < end and source[at] == MINUS
    if negative:
        at += 1
    while at < end and source[at] == ZERO:
        at += 1
    point: Size = skip_digits(source, at, end)
    last: Size = point
    if point < end and source[point] == POINT:
        last = skip_digits(source, point + 1, end)
        while last > point and (source[last - 1] == ZERO or source[last - 1] == POINT):
            last -= 1
    if last == at:
        target[to] = NOUGHT
        return end_part(target, to + 1)
    target[to] = NEGATIVE if negative else POSITIVE
    magnitude: Size = to + 1
    to = put_count(target, magnitude, point - at)
    while at < last:
        target[to] = source[at]
        to += 1
        at += 1
    if negative:
        # Of two negative numbers that start alike, the shorter is the greater.
        invert_bytes(target, magnitude, to)
        target[to] = 0xFF
        to += 1
    return end_part(target, to)

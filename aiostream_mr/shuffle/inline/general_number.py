"""The sort key of `sort -g`: words, then NaN, then numbers, which may have an exponent."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import Bytes, Size
from aiostream_mr.inline.words import MINUS, PLUS, POINT, ZERO
from aiostream_mr.shuffle.inline.sortable import (
    end_part,
    invert_bytes,
    is_digit,
    put_count,
    skip_digits,
)

NO_NUMBER: Final = 1  # NaN is next.
NO_SIZE: Final = 5  # Finite numbers lie 1 to either side, and infinities 2.
LETTER_E: Final = 101
NAN: Final = 0x6E616E
INF: Final = 0x696E66
MAX_EXPONENT: Final = 1000000000


@cython.cfunc
@cython.inline
@cython.nogil
def read_exponent(source: Bytes, at: Size, end: Size) -> Size:
    if at + 1 >= end or source[at] | 32 != LETTER_E:
        return 0
    sign: Size = -1 if source[at + 1] == MINUS else 1
    at += 2 if source[at + 1] in (MINUS, PLUS) else 1
    exponent: Size = 0
    while at < end and is_digit(source[at]):
        exponent = min(10 * exponent + source[at] - ZERO, MAX_EXPONENT)
        at += 1
    return sign * exponent


@cython.cfunc
@cython.nogil
def put_general(target: Bytes, to: Size, source: Bytes, at: Size, end: Size) -> Size:
    while at < end and (source[at] == 32 or 9 <= source[at] <= 13):
        at += 1
    sign: Size = -1 if at < end and source[at] == MINUS else 1
    at += at < end and source[at] in (MINUS, PLUS)
    point: Size = skip_digits(source, at, end)
    last: Size = point
    if point < end and source[point] == POINT:
        last = skip_digits(source, point + 1, end)
    if point == at and last <= at + 1:
        word: Size = 0
        if at + 3 <= end:
            word = source[at] << 16 | source[at + 1] << 8 | source[at + 2] | 0x202020
        target[to] = NO_SIZE + 2 * sign if word == INF else NO_NUMBER + (word == NAN)
        return end_part(target, to + 1)
    exponent: Size = read_exponent(source, last, end)
    while at < last and source[at] <= ZERO:
        at += 1
    while at < last and source[last - 1] <= ZERO:
        last -= 1
    if at == last:
        target[to] = NO_SIZE
        return end_part(target, to + 1)
    target[to] = NO_SIZE + sign
    magnitude: Size = to + 1
    to = put_count(target, magnitude, exponent + point - at + (at > point) + (MAX_EXPONENT << 1))
    while at < last:
        target[to] = source[at]
        to += source[at] != POINT
        at += 1
    if sign < 0:
        invert_bytes(target, magnitude, to)
        target[to] = 0xFF
        to += 1
    return end_part(target, to)

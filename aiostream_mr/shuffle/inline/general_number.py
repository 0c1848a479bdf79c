"""The sort key of `sort -g`: words, then NaN, then whatever C reads as a long double."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import Bytes, Size, read_long_double
from aiostream_mr.inline.words import MINUS, PLUS, POINT, SPACE
from aiostream_mr.shuffle.inline.sortable import end_part, put_byte

NO_NUMBER: Final = 1
NOT_A_NUMBER: Final = 2
A_NUMBER: Final = 3
LETTER_N: Final = 110
RAW_AT: Final = 40  # How far past the part's start the number is held, and then its text.


def long_double_bytes() -> int:
    """Return how many of a long double's bytes hold its value. x86 pads it."""
    import ctypes
    import os

    return 10 if os.uname().machine in ("x86_64", "amd64") else ctypes.sizeof(ctypes.c_longdouble)


@cython.cfunc
@cython.nogil
def put_general(
    target: Bytes, to: Size, source: Bytes, at: Size, end: Size, width: Size, point: Size
) -> Size:
    """`point` is the decimal point of the locale that this process happens to be in."""
    raw: Size = to + RAW_AT
    text: Size = raw + 16
    length: Size = 0
    while at < end and (source[at] == SPACE or 9 <= source[at] <= 13):
        at += 1
    while at + length < end and source[at + length] > SPACE:
        byte: Size = source[at + length]
        target[text + length] = point if byte == POINT else 0 if byte == point else byte
        length += 1
    target[text + length] = 0
    if read_long_double(target, text, target, raw) == text:
        target[to] = NO_NUMBER
        return end_part(target, to + 1)
    if target[text + (target[text] in (MINUS, PLUS))] | 32 == LETTER_N:
        target[to] = NOT_A_NUMBER
        for at in range(width):  # sort compares the bytes of NaNs.
            to = put_byte(target, to + 1, target[raw + at]) - 1
        return end_part(target, to + 1)
    # It is a sign and a magnitude, with the most significant byte last. -0 equals 0.
    is_negative: cython.bint = target[raw + width - 1] >= 0x80
    target[raw + width - 1] &= 0x7F
    magnitude: Size = 0
    for at in range(width):
        magnitude |= target[raw + at]
    flip: Size = 0xFF if is_negative and magnitude else 0
    target[to] = A_NUMBER + (not flip)
    to += 1
    for at in range(width):
        to = put_byte(target, to, target[raw + width - 1 - at] ^ flip)
    return end_part(target, to)

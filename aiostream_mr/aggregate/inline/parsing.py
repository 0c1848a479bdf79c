"""Reading numbers from text. Each function returns whether it could, and the number."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import I64, U64, Bytes, Size
from aiostream_mr.inline.words import MINUS, PLUS, POINT, ZERO
from aiostream_mr.shuffle.inline.sortable import is_digit

SMALL_E: Final = 101
LARGEST_LONG: Final = 0x7FFFFFFFFFFFFFFF
# Doubles hold every integer, and every power of ten, up to these.
EXACT_INTEGERS: Final = 0x20000000000000
EXACT_EXPONENTS: Final = 22


@cython.cfunc
@cython.inline
@cython.nogil
def skip_sign(data: Bytes, at: Size, end: Size) -> Size:
    return at + 1 if at < end and (data[at] == MINUS or data[at] == PLUS) else at


@cython.cfunc
@cython.inline
@cython.nogil
def parse_long(data: Bytes, start: Size, end: Size) -> tuple[cython.bint, I64]:
    """Read an optional sign and digits that fit a signed 64-bit integer."""
    first: Size = skip_sign(data, start, end)
    magnitude: U64 = 0
    at: Size
    for at in range(first, end):
        if not is_digit(data[at]) or magnitude > LARGEST_LONG // 10:
            return False, 0
        magnitude = magnitude * 10 + (data[at] - ZERO)
    if magnitude and data[start] == MINUS:
        return magnitude - 1 <= LARGEST_LONG, ~cython.cast(I64, magnitude - 1)
    return first < end and magnitude <= LARGEST_LONG, cython.cast(I64, magnitude)


@cython.cfunc
@cython.inline
@cython.nogil
def power_of_ten(exponent: I64) -> cython.double:
    power: cython.double = 1.0
    while exponent > 0:
        power *= 10.0
        exponent -= 1
    return power


@cython.cfunc
@cython.inline
@cython.nogil
def parse_short_double(data: Bytes, start: Size, end: Size) -> tuple[cython.bint, cython.double]:
    """Read a decimal whose digits and scale are both exact doubles, so that it is rounded once."""
    first: Size = skip_sign(data, start, end)
    at: Size = first
    point: Size = -1
    digits: U64 = 0
    while at < end and digits <= EXACT_INTEGERS:
        if is_digit(data[at]):
            digits = digits * 10 + (data[at] - ZERO)
        elif data[at] == POINT and point < 0:
            point = at
        else:
            break
        at += 1
    decimals: Size = at - point - 1 if point >= 0 else 0
    exponent: I64 = 0
    valid: cython.bint = at == end
    if at < end and data[at] | 32 == SMALL_E:
        valid, exponent = parse_long(data, at + 1, end)
    if not valid or digits > EXACT_INTEGERS or at - first == (1 if point >= 0 else 0):
        return False, 0.0
    if not decimals - EXACT_EXPONENTS <= exponent <= decimals + EXACT_EXPONENTS:
        return False, 0.0
    # Dividing last keeps the compiler from fusing the product with a caller's addition.
    number: cython.double = (
        digits * power_of_ten(exponent - decimals) / power_of_ten(decimals - exponent)
    )
    return True, -number if data[start] == MINUS else number

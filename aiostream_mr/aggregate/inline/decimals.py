"""Exact decimals in three words: the floor, the rest in units of 1e-18, and the places to show.

Those that do not fit are left to Python's Decimal.
"""

from typing import Final

import cython

from aiostream_mr.aggregate.inline.parsing import SMALL_E, parse_long, skip_sign
from aiostream_mr.aggregate.inline.partials import MAX, MIN
from aiostream_mr.inline.numbers import put_integer
from aiostream_mr.inline.primitives import I64, Bytes, I64s, Size
from aiostream_mr.inline.words import MINUS, POINT, ZERO
from aiostream_mr.shuffle.inline.sortable import is_digit, skip_digits

FLOOR: Final = 0
FRACTION: Final = 1
PLACES: Final = 2
DECIMAL_WORDS: Final = 3
MOST_PLACES: Final = 18
ONE: Final = 10**18
LARGEST_EXPONENT: Final = 9999
DECIMAL_TEXT: Final = 40  # The longest that `put_exact` writes.
# In place of the places:
NO_VALUE: Final = -1
TOO_PRECISE: Final = -2


@cython.cfunc
@cython.inline
@cython.nogil
def one_unit() -> I64:
    return cython.cast(I64, ONE)


@cython.cfunc
@cython.inline
@cython.nogil
def parse_exact(data: Bytes, start: Size, end: Size) -> tuple[I64, I64, I64]:
    """Read digits, perhaps with a sign, a point and an exponent."""
    floor: I64 = 0
    at: Size = start
    while at < end and at - start < MOST_PLACES and is_digit(data[at]):
        floor = floor * 10 + (data[at] - ZERO)
        at += 1
    if at == end and start < end:
        return floor, 0, 0
    return parse_any_exact(data, start, end)


@cython.cfunc
@cython.nogil
def parse_any_exact(data: Bytes, start: Size, end: Size) -> tuple[I64, I64, I64]:
    first: Size = skip_sign(data, start, end)
    point: Size = skip_digits(data, first, end)
    has_point: cython.bint = point < end and data[point] == POINT
    last: Size = skip_digits(data, point + has_point, end)
    is_valid: cython.bint = last == end
    exponent: I64 = 0
    if last < end and data[last] | 32 == SMALL_E:
        is_valid, exponent = parse_long(data, last + 1, end)
    digits: Size = last - first - has_point
    if not (is_valid and digits and -LARGEST_EXPONENT <= exponent <= LARGEST_EXPONENT):
        return 0, 0, NO_VALUE
    whole_digits: I64 = point - first + exponent
    if whole_digits > MOST_PLACES or digits - whole_digits > MOST_PLACES:
        return 0, 0, TOO_PRECISE
    floor: I64 = 0
    fraction: I64 = 0
    place: I64
    for place in range(min(0, whole_digits), whole_digits + MOST_PLACES):
        digit: I64 = 0
        if 0 <= place < digits:
            digit = data[first + place + (first + place >= point)] - ZERO
        if place < whole_digits:
            floor = floor * 10 + digit
        else:
            fraction = fraction * 10 + digit
    if data[start] == MINUS:
        floor, fraction = negated(floor, fraction)
    return floor, fraction, max(0, digits - whole_digits)


@cython.cfunc
@cython.inline
@cython.nogil
def negated(floor: I64, fraction: I64) -> tuple[I64, I64]:
    return -floor - (fraction > 0), one_unit() - fraction if fraction else 0


@cython.cfunc
@cython.inline
@cython.nogil
def fold_exact(
    state: I64s, at: Size, function: Size, floor: I64, fraction: I64, places: I64
) -> cython.bint:
    """Take a number into state[at:]. Return False, and change nothing, if it does not fit."""
    old: I64 = state[at + FLOOR]
    if places < 0 or not -8 * one_unit() < old < 8 * one_unit():
        return False
    if function < MIN:
        fraction += state[at + FRACTION]
        carry: cython.bint = fraction >= one_unit()
        floor, fraction = floor + old + carry, fraction - carry * one_unit()
        places = max(places, state[at + PLACES])
    elif state[at + PLACES] != NO_VALUE:
        lead: I64 = floor - old if floor != old else fraction - state[at + FRACTION]
        # Of 1.0 and 1.00 the longer wins, so that the order of the input does not matter.
        if (lead > 0) != (function == MAX) if lead else places <= state[at + PLACES]:
            return True
    state[at + FLOOR], state[at + FRACTION], state[at + PLACES] = floor, fraction, places
    return True


@cython.cfunc
@cython.inline
@cython.nogil
def clear_exact(state: I64s, at: Size) -> cython.void:
    state[at + FLOOR], state[at + FRACTION], state[at + PLACES] = 0, 0, NO_VALUE


@cython.cfunc
@cython.inline
@cython.nogil
def put_exact(out: Bytes, to: Size, floor: I64, fraction: I64, places: I64) -> Size:
    if places == NO_VALUE:
        return to
    if floor < 0:
        out[to] = MINUS
        to += 1
        floor, fraction = negated(floor, fraction)
    to = put_integer(out, to, floor)
    if not places:
        return to
    put_integer(out, to, one_unit() + fraction)  # The point takes the place of the leading 1.
    out[to] = POINT
    return to + 1 + places

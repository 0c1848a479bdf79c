"""Parts of a sort key in Hadoop's orders. None is a prefix of another, so each can be inverted."""

from typing import Final

import cython

from aiostream_mr.inline.pairs import BOOLEAN, DOUBLE, FLOAT
from aiostream_mr.inline.primitives import Bytes, Size
from aiostream_mr.inline.words import MINUS, POINT, ZERO, copy_padded, store_big32
from aiostream_mr.shuffle.inline.sortable import (
    end_part,
    invert_bytes,
    is_digit,
    skip_digits,
)

NO_DIGITS: Final = 128
MANY_DIGITS: Final = 254
FRACTION: Final = 255


@cython.cfunc
@cython.inline
@cython.nogil
def put_fixed(out: Bytes, to: Size, kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    """Write a null, a boolean or a binary number."""
    copy_padded(out, to, data, start, end - start)
    if kind in (FLOAT, DOUBLE) and data[start] & 128:
        invert_bytes(out, to, to + end - start)
    elif kind > BOOLEAN:
        out[to] ^= 128
    return to + end - start


@cython.cfunc
@cython.inline
@cython.nogil
def rank_of(byte: Size) -> Size:
    """Rank bytes as signed, and all digits alike, which leaves FRACTION free."""
    return (byte ^ 128) - (min(byte - ZERO, 9) if ZERO <= byte < 128 else 0)


@cython.cfunc
@cython.inline
@cython.nogil
def fraction_end(data: Bytes, point: Size, end: Size) -> Size:
    """Return where the fraction's last byte that counts ends, or point if there is none."""
    while data[end - 1] == ZERO:
        end -= 1
    while end > point and not is_digit(data[end - 1]):
        end -= 1
    return end


@cython.cfunc
@cython.inline
@cython.nogil
def put_digits(out: Bytes, to: Size, data: Bytes, at: Size, end: Size) -> Size:
    """Write how many digits there are, then the digits, two to a byte. data is padded."""
    if end - at < MANY_DIGITS - NO_DIGITS:
        out[to] = NO_DIGITS + end - at
    else:
        out[to] = MANY_DIGITS
        store_big32(out, to + 1, end - at)
        to += 4
    to += 1
    while at < end:
        out[to] = (data[at] & 15) << 4 | (data[at + 1] & 15 if at + 1 < end else 0)
        at, to = at + 2, to + 1
    return to


@cython.cfunc
@cython.inline
@cython.nogil
def put_numeric(out: Bytes, to: Size, data: Bytes, start: Size, end: Size) -> Size:
    """Write a slice as KeyFieldBasedComparator's `n` sees it. The first byte is never 0.

    The whole part decides first, then the byte after it. A slice that ends there offers its first
    byte instead, and an empty one the separator. A fraction beats any byte, and runs on past
    further points, as in 10.0.0.1.
    """
    negative: cython.bint = start < end and data[start] == MINUS
    at: Size = start + negative
    while at < end and data[at] == ZERO:
        at += 1
    point: Size = skip_digits(data, at, end)
    last: Size = point
    after: Size = data[point if point < end else start]
    if after == POINT:
        after = MINUS if negative else ZERO
        if point < end:
            last = fraction_end(data, point, end)
    rank: Size = FRACTION if last > point else rank_of(after)
    if negative and last == at:
        # -0 ties with 0, and what follows its sign still counts in reverse.
        negative, rank = False, min(rank_of(ZERO) + rank_of(MINUS) - rank, FRACTION - 1)
    part: Size = to
    to = put_digits(out, to, data, at, point)
    out[to] = rank
    to += 1
    if last > point:
        for at in range(point + 1, last):
            out[to] = data[at] if is_digit(data[at]) else POINT
            to += 1
        to = end_part(out, to)
    if negative:
        invert_bytes(out, part, to)
    return to

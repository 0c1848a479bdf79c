"""What folds a group's sorted values into one result, and the two kinds that count."""

from typing import Final

import cython

from aiostream_mr.aggregate.inline.parsing import LARGEST_LONG, parse_long
from aiostream_mr.errors import shown
from aiostream_mr.inline.kept import Kept
from aiostream_mr.inline.numbers import load_signed, put_integer, put_signed
from aiostream_mr.inline.primitives import I64, Bytes, Size

RESULT_ROOM: Final = 256
LARGEST_INT: Final = 0x7FFFFFFF


@cython.cclass
class Aggregator:
    """Counts distinct values, unless a subclass says otherwise.

    The methods that run without the GIL may decline, and then their `slowly` twins are called.
    Those raise ValueError for what cannot be done at all.
    """

    kept: Kept
    number: I64
    is_empty: cython.bint

    def __init__(self) -> None:
        self.kept = Kept()

    def reserve(self, block_bytes: Size) -> None:
        self.kept.reserve(block_bytes)

    @cython.cfunc
    @cython.nogil
    def reset(self) -> cython.void:
        self.number, self.is_empty, self.kept.length = 0, True, 0

    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        if self.is_empty or not self.kept.equals(data, start, end):
            self.kept.keep(data, start, end)
            self.number += 1
            self.is_empty = False
        return True

    def add_slowly(self, value: bytes) -> None:
        raise ValueError(f"the value {shown(value)} is not a 64-bit integer")

    @cython.cfunc
    @cython.nogil
    def result_room(self) -> Size:
        return self.kept.length + RESULT_ROOM

    @cython.cfunc
    @cython.nogil
    def put_result(self, out: Bytes, to: Size) -> Size:
        """Return where the result ends, or -1."""
        return put_integer(out, to, self.number)

    def result_slowly(self) -> bytes:
        return b"%d" % self.number


@cython.final
@cython.cclass
class LongSum(Aggregator):
    """Sums integers that take `width` bytes, or are text if that is 0, to one of the same kind."""

    width: Size
    wraps: I64  # The sum is number + wraps * 2**64.

    def __init__(self, width: Size) -> None:
        Aggregator.__init__(self)
        self.width = width

    @cython.cfunc
    @cython.nogil
    def reset(self) -> cython.void:
        self.number, self.wraps = 0, 0

    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        valid: cython.bint = True
        number: I64
        if self.width:
            number = load_signed(data, start, end)
        else:
            valid, number = parse_long(data, start, end)
        if sum_fits(self.number, number):
            self.number += number
        else:
            smallest: I64 = ~cython.cast(I64, LARGEST_LONG)
            if number > 0:
                self.number = (self.number + smallest) + (number + smallest)
            else:
                self.number = (self.number - smallest) + (number - smallest)
            self.wraps += 1 if number > 0 else -1
        return valid

    @cython.cfunc
    @cython.nogil
    def put_result(self, out: Bytes, to: Size) -> Size:
        if self.wraps or (self.width == 4 and not ~LARGEST_INT <= self.number <= LARGEST_INT):
            return -1
        if self.width:
            return put_signed(out, to, self.number, self.width)
        return put_integer(out, to, self.number)

    def result_slowly(self) -> bytes:
        total = self.number + int.__lshift__(self.wraps, 64)
        if self.width:
            raise ValueError(f"the sum {total} does not fit in {8 * self.width} bits")
        return b"%d" % total


@cython.cfunc
@cython.inline
@cython.nogil
def sum_fits(left: I64, right: I64) -> cython.bint:
    largest: I64 = cython.cast(I64, LARGEST_LONG)
    return left <= largest - right if right > 0 else left >= ~largest - right

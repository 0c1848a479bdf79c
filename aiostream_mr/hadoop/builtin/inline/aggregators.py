"""The functions that only Hadoop's `aggregate` has."""

import cython

from aiostream_mr.aggregate.inline.aggregator import Aggregator
from aiostream_mr.aggregate.inline.parsing import parse_long, parse_short_double
from aiostream_mr.formats.java_numbers import double_text
from aiostream_mr.hadoop.builtin.values import parse_double
from aiostream_mr.inline.primitives import I64, Bytes, Size, copy


@cython.cclass
class Extreme(Aggregator):
    largest: cython.bint

    def __init__(self, largest: bool) -> None:
        Aggregator.__init__(self)
        self.largest = largest


@cython.final
@cython.cclass
class LongExtreme(Extreme):
    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        valid: cython.bint
        number: I64
        valid, number = parse_long(data, start, end)
        if self.is_empty or (number > self.number) == self.largest:
            self.number, self.is_empty = number, False
        return valid


@cython.cfunc
@cython.inline
@cython.nogil
def utf16_rank(byte: Size) -> Size:
    """U+E000 to U+FFFF, which start with these two bytes, follow the surrogate pairs in UTF-16."""
    return byte + 256 if byte == 0xEE or byte == 0xEF else byte


@cython.final
@cython.cclass
class StringExtreme(Extreme):
    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        same: Size = self.kept.shared_with(data, start, end)
        new: Size = utf16_rank(data[start + same]) if start + same < end else -1
        old: Size = utf16_rank(self.kept.data[same]) if same < self.kept.length else -1
        if self.is_empty or (new > old if self.largest else new < old):
            self.kept.keep(data, start, end)
            self.is_empty = False
        return True

    @cython.cfunc
    @cython.nogil
    def put_result(self, out: Bytes, to: Size) -> Size:
        copy(out, to, self.kept.data, 0, self.kept.length)
        return to + self.kept.length


@cython.final
@cython.cclass
class DoubleSum(Aggregator):
    total: cython.double

    @cython.cfunc
    @cython.nogil
    def reset(self) -> cython.void:
        self.total = 0.0

    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        valid: cython.bint
        number: cython.double
        valid, number = parse_short_double(data, start, end)
        if valid:
            self.total += number
        return valid

    def add_slowly(self, value: bytes) -> None:
        self.total += parse_double(value)

    @cython.cfunc
    @cython.nogil
    def put_result(self, out: Bytes, to: Size) -> Size:
        return -1

    def result_slowly(self) -> bytes:
        return double_text(self.total)

"""Folds the sorted partial results of each key into its line of output."""

from collections.abc import Sequence
from typing import Final

import cython

from aiostream_mr.aggregate.inline.aggregator import Aggregator, LongSum
from aiostream_mr.aggregate.inline.decimals import (
    DECIMAL_WORDS,
    FLOOR,
    FRACTION,
    MOST_PLACES,
    PLACES,
    clear_exact,
    fold_exact,
    negated,
    one_unit,
    parse_exact,
    put_exact,
)
from aiostream_mr.aggregate.inline.groups import GroupReducer
from aiostream_mr.aggregate.inline.parsing import parse_long
from aiostream_mr.aggregate.inline.partials import (
    COUNT,
    DISTINCT,
    FIRST,
    FUNCTION_NAMES,
    MEAN,
    POSITION_TEXT,
    ROW_TAG,
    SLASH,
    SUM,
)
from aiostream_mr.aggregate.long_decimals import MEAN_DIGITS, folded_text, mean_text
from aiostream_mr.inline.primitives import (
    I64,
    Bytes,
    I64s,
    Size,
    bytes_of,
    copy,
    find_byte,
    i64s_at,
)
from aiostream_mr.inline.words import ZERO

BILLION: Final = 10**9


def line_reducer(
    functions: Sequence[int], key_fields: int, separator: int, has_positions: bool
) -> GroupReducer:
    columns = Columns()
    for function in reversed(functions):
        columns = Column(function, columns, separator)
    row = Row(columns, POSITION_TEXT * has_positions)
    return GroupReducer("--aggregate", row, None, key_fields, separator)


@cython.final
@cython.cclass
class EdgeValue(Aggregator):
    """The first value or the last."""

    is_first: cython.bint

    def __init__(self, is_first: bool) -> None:
        Aggregator.__init__(self)
        self.is_first = is_first

    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        if self.is_empty or not self.is_first:
            self.kept.keep(data, start, end)
            self.is_empty = False
        return True

    @cython.cfunc
    @cython.nogil
    def put_result(self, out: Bytes, to: Size) -> Size:
        copy(out, to, self.kept.data, 0, self.kept.length)
        return to + self.kept.length

    def result_slowly(self) -> bytes:
        return bytes(self.kept.memory[: self.kept.length])


@cython.final
@cython.cclass
class Exact(Aggregator):
    """A sum, mean, least or greatest. For a mean, `number` counts the values."""

    function: Size
    memory: memoryview
    state: I64s
    mean_digits: Size
    overflow: bytes  # The fold of those that the state could not take.
    has_overflow: cython.bint

    def __init__(self, function: Size) -> None:
        Aggregator.__init__(self)
        self.function, self.mean_digits = function, MEAN_DIGITS
        self.memory = memoryview(bytearray(8 * DECIMAL_WORDS))
        self.state = i64s_at(bytes_of(self.memory), 0, DECIMAL_WORDS)

    @cython.cfunc
    @cython.nogil
    def reset(self) -> cython.void:
        clear_exact(self.state, 0)
        self.number, self.has_overflow = 0, False

    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        last: Size = find_byte(data, start, end, SLASH) if self.function == MEAN else end
        if last < end:
            self.number += parse_long(data, last + 1, end)[1]
        floor: I64
        fraction: I64
        places: I64
        floor, fraction, places = parse_exact(data, start, last)
        return start == last or fold_exact(self.state, 0, self.function, floor, fraction, places)

    def add_slowly(self, value: bytes) -> None:
        texts = [value.partition(b"/")[0], self.overflow if self.has_overflow else b""]
        self.overflow, self.has_overflow = folded_text(FUNCTION_NAMES[self.function], texts), True

    @cython.cfunc
    @cython.nogil
    def put_result(self, out: Bytes, to: Size) -> Size:
        if self.has_overflow:
            return -1
        if self.function == MEAN:
            return self.put_mean(out, to)
        return put_exact(out, to, self.state[FLOOR], self.state[FRACTION], self.state[PLACES])

    @cython.cfunc
    @cython.nogil
    def put_mean(self, out: Bytes, to: Size) -> Size:
        """Round as `mean_text` does, or decline if 18 places are too few for that."""
        floor: I64 = self.state[FLOOR]
        fraction: I64 = self.state[FRACTION]
        count: I64 = self.number
        if self.state[FLOOR] < 0:
            floor, fraction = negated(floor, fraction)
        if count > 9 * cython.cast(I64, BILLION):
            return -1
        high: I64 = floor % count * BILLION + fraction // BILLION
        fraction = high // count * BILLION + (high % count * BILLION + fraction % BILLION) // count
        floor //= count
        if not floor and fraction < one_unit() // 100:
            return -1 if self.state[FLOOR] or self.state[FRACTION] else put_exact(out, to, 0, 0, 0)
        places: I64 = self.mean_digits + (not floor and fraction < one_unit() // 10)
        rest: I64 = floor
        while rest and places:
            rest, places = rest // 10, places - 1
        step: I64 = 1
        for _ in range(MOST_PLACES - places):
            step *= 10
        fraction = (fraction + step // 2) // step * step
        floor, fraction = floor + fraction // one_unit(), fraction % one_unit()
        if self.state[FLOOR] < 0:
            floor, fraction = negated(floor, fraction)
        to = put_exact(out, to, floor, fraction, places if fraction else 0)
        while fraction and out[to - 1] == ZERO:
            to -= 1
        return to

    def result_slowly(self) -> bytes:
        state, text = self.state, memoryview(bytearray(self.result_room()))
        size = put_exact(bytes_of(text), 0, state[FLOOR], state[FRACTION], state[PLACES])
        texts = [bytes(text[:size]), self.overflow if self.has_overflow else b""]
        result = folded_text(FUNCTION_NAMES[self.function], texts)
        return mean_text(result, self.number) if self.function == MEAN else result


@cython.cclass
class Columns:
    """The end of a chain of columns. Unlike a list, a chain can be walked without the GIL."""

    def each(self) -> list["Column"]:
        return []

    @cython.cfunc
    @cython.nogil
    def reset(self) -> cython.void:
        pass

    @cython.cfunc
    @cython.nogil
    def add_row(self, data: Bytes, origin: Size, start: Size, end: Size) -> cython.bint:
        return True

    @cython.cfunc
    @cython.nogil
    def add_to(
        self, column: Size, data: Bytes, origin: Size, start: Size, end: Size
    ) -> cython.bint:
        return True

    @cython.cfunc
    @cython.nogil
    def result_room(self) -> Size:
        return 0

    @cython.cfunc
    @cython.nogil
    def put_results(self, out: Bytes, to: Size) -> Size:
        return to - 1  # Without the last separator.


@cython.final
@cython.cclass
class Column(Columns):
    aggregator: Aggregator
    rest: Columns
    is_distinct: cython.bint
    separator: Size
    # A value that the aggregator has declined, counted from the origin. None ends at 0.
    slow_start: Size
    slow_end: Size

    def __init__(self, function: Size, rest: Columns, separator: Size) -> None:
        if function <= DISTINCT:
            self.aggregator = LongSum(0) if function == COUNT else Aggregator()
        else:
            self.aggregator = Exact(function) if function >= SUM else EdgeValue(function == FIRST)
        self.rest, self.is_distinct = rest, function == DISTINCT
        self.separator, self.slow_end = separator, 0

    def each(self) -> list["Column"]:
        return [self, *self.rest.each()]

    @cython.cfunc
    @cython.nogil
    def reset(self) -> cython.void:
        self.aggregator.reset()
        self.rest.reset()

    @cython.cfunc
    @cython.nogil
    def add_row(self, data: Bytes, origin: Size, start: Size, end: Size) -> cython.bint:
        last: Size = start
        while last < end and data[last] != self.separator:
            last += 1
        is_done: cython.bint = self.is_distinct or self.add_to(0, data, origin, start, last)
        return self.rest.add_row(data, origin, last + 1, end) and is_done

    @cython.cfunc
    @cython.nogil
    def add_to(
        self, column: Size, data: Bytes, origin: Size, start: Size, end: Size
    ) -> cython.bint:
        if column:
            return self.rest.add_to(column - 1, data, origin, start, end)
        if self.aggregator.add(data, start, end):
            return True
        self.slow_start, self.slow_end = start - origin, end - origin
        return False

    @cython.cfunc
    @cython.nogil
    def result_room(self) -> Size:
        return self.aggregator.result_room() + self.rest.result_room()

    @cython.cfunc
    @cython.nogil
    def put_results(self, out: Bytes, to: Size) -> Size:
        to = self.aggregator.put_result(out, to)
        if to < 0:
            return to
        out[to] = self.separator
        return self.rest.put_results(out, to + 1)


@cython.final
@cython.cclass
class Row(Aggregator):
    columns: Columns
    position_length: Size

    def __init__(self, columns: Columns, position_length: Size) -> None:
        Aggregator.__init__(self)
        self.columns, self.position_length = columns, position_length

    def reserve(self, block_bytes: Size) -> None:
        column: Column
        for column in self.columns.each():
            column.aggregator.reserve(block_bytes)

    @cython.cfunc
    @cython.nogil
    def reset(self) -> cython.void:
        self.columns.reset()

    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        if data[start] == ROW_TAG:
            return self.columns.add_row(data, start, start + 1 + self.position_length, end)
        return self.columns.add_to(data[start] - ROW_TAG - 1, data, start, start + 1, end)

    def add_slowly(self, value: bytes) -> None:
        column: Column
        for column in self.columns.each():
            if column.slow_end:
                column.aggregator.add_slowly(value[column.slow_start : column.slow_end])
                column.slow_end = 0

    @cython.cfunc
    @cython.nogil
    def result_room(self) -> Size:
        return self.columns.result_room()

    @cython.cfunc
    @cython.nogil
    def put_result(self, out: Bytes, to: Size) -> Size:
        return self.columns.put_results(out, to)

    def result_slowly(self) -> bytes:
        results = []
        column: Column
        for column in self.columns.each():
            results.append(column.aggregator.result_slowly())
        return bytes([column.separator]).join(results)

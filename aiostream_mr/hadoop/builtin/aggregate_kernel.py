"""Reduces each run of pairs with the same key to one pair."""

from collections.abc import Callable
from typing import Final

import cython

from aiostream_mr.errors import RecordError
from aiostream_mr.hadoop.builtin.inline.aggregators import (
    RESULT_ROOM,
    Aggregator,
    DoubleSum,
    LongExtreme,
    LongSum,
    StringExtreme,
)
from aiostream_mr.hadoop.builtin.inline.histogram import Histogram
from aiostream_mr.hadoop.builtin.inline.kept import Kept
from aiostream_mr.hadoop.builtin.values import shown
from aiostream_mr.inline.pairs import put_item, read_pair
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, copy
from aiostream_mr.inline.words import store_big32

# Why the loop stopped.
BLOCK_DONE: Final = 0
OUTPUT_FULL: Final = 1
NEW_FUNCTION: Final = 2
SLOW_VALUE: Final = 3
SLOW_RESULT: Final = 4

_FUNCTIONS: dict[str, Callable[[], Aggregator]] = {
    "LongValueSum": lambda: LongSum(0),
    "LongValueMax": lambda: LongExtreme(largest=True),
    "LongValueMin": lambda: LongExtreme(largest=False),
    "DoubleValueSum": lambda: DoubleSum(),
    "StringValueMax": lambda: StringExtreme(largest=True),
    "StringValueMin": lambda: StringExtreme(largest=False),
    "UniqValueCount": lambda: Aggregator(),
    "ValueHistogram": lambda: Histogram(),
}


@cython.final
@cython.cclass
class GroupReducer:
    name: str
    aggregator: Aggregator
    keys_name_functions: cython.bint
    prefix: Kept  # The `Function:` that chose the aggregator. Sorted keys seldom change it.
    key: Kept
    in_group: cython.bint
    at: Size
    to: Size

    def __init__(self, name: str, sum_width: int | None) -> None:
        """Sum values of that width (0 for text), or with None do what each key asks for."""
        self.name, self.keys_name_functions = name, sum_width is None
        self.aggregator = LongSum(sum_width or 0)
        self.prefix, self.key, self.in_group = Kept(), Kept(), False

    def step(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(block)
        out: Bytes = bytes_of(buffer)
        end: Size = len(block)
        limit: Size = len(buffer)
        reason: Size
        self.key.reserve(end)
        self.aggregator.reserve(end)
        self.at, self.to = at, 0
        with cython.nogil:
            reason = self.run(data, end, out, limit)
        # A block that needs Python once tends to need it often, so the GIL is kept to its end.
        while reason > OUTPUT_FULL:
            self.help_with(reason, block, buffer)
            reason = self.run(data, end, out, limit)
        return self.at, self.to

    def last_pair(self) -> memoryview:
        buffer = memoryview(bytearray(self.room_needed()))
        self.to = 0
        if self.in_group and not self.end_group(bytes_of(buffer)):
            self.help_with(SLOW_RESULT, buffer[:0], buffer)
        return buffer[: self.to]

    @cython.cfunc
    @cython.nogil
    def run(self, data: Bytes, end: Size, out: Bytes, limit: Size) -> Size:
        key_start: Size
        key_end: Size
        value_start: Size
        value_end: Size
        at: Size = self.at
        while at < end:
            key_start, key_end, value_start, value_end = read_pair(data, at)
            if not (self.in_group and self.key.equals(data, key_start, key_end)):
                if self.in_group and self.to + self.room_needed() > limit:
                    return OUTPUT_FULL
                if self.in_group and not self.end_group(out):
                    return SLOW_RESULT
                if self.keys_name_functions and not self.has_prefix(data, key_start, key_end):
                    return NEW_FUNCTION
                self.key.keep(data, key_start, key_end)
                self.aggregator.reset()
                self.in_group = True
            if not self.aggregator.add(data, value_start, value_end):
                return SLOW_VALUE
            self.at = at = value_end
        return BLOCK_DONE

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def has_prefix(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        length: Size = self.prefix.length
        return 0 < length <= end - start and self.prefix.equals(data, start, start + length)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def room_needed(self) -> Size:
        return self.key.length + self.aggregator.kept.length + RESULT_ROOM

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def result_start(self) -> Size:
        return self.to + 8 + self.key.length - self.prefix.length

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def end_group(self, out: Bytes) -> cython.bint:
        result_end: Size = self.aggregator.put_result(out, self.result_start())
        if result_end >= 0:
            self.complete_pair(out, result_end)
        return result_end >= 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def complete_pair(self, out: Bytes, result_end: Size) -> cython.void:
        to: Size = put_item(out, self.to, self.key.data, self.prefix.length, self.key.length)
        store_big32(out, to, result_end - to - 4)
        self.to, self.in_group = result_end, False

    def help_with(self, reason: Size, block: memoryview, buffer: memoryview) -> None:
        try:
            if reason == SLOW_RESULT:
                result = memoryview(self.aggregator.result_slowly())
                copy(bytes_of(buffer), self.result_start(), bytes_of(result), 0, len(result))
                self.complete_pair(bytes_of(buffer), self.result_start() + len(result))
                return
            key_start, key_end, value_start, value_end = read_pair(bytes_of(block), self.at)
            if reason == SLOW_VALUE:
                self.aggregator.add_slowly(bytes(block[value_start:value_end]))
                self.at = value_end
            else:
                self.key.keep(bytes_of(block), key_start, key_end)
                self.choose_function(bytes(block[key_start:key_end]))
                self.aggregator.reserve(len(block))
        except ValueError as problem:
            key = shown(bytes(self.key.memory[: self.key.length]))
            raise RecordError(f"{self.name}, at the key {key}: {problem}") from None

    def choose_function(self, key: bytes) -> None:
        wanted, colon, _ = key.partition(b":")
        if not colon:
            raise ValueError("a key must be Function:id, such as LongValueSum:apple")
        for name, make in _FUNCTIONS.items():
            if name.lower().encode() == wanted.lower():
                self.aggregator = make()
                self.prefix.reserve(len(wanted) + 1)
                self.prefix.keep(self.key.data, 0, len(wanted) + 1)
                return
        raise ValueError(f"unknown function {shown(wanted)}; use one of {', '.join(_FUNCTIONS)}")

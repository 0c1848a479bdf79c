"""Reduces each run of records with the same key to one record."""

from collections.abc import Callable
from typing import Final

import cython

from aiostream_mr.aggregate.inline.aggregator import Aggregator
from aiostream_mr.errors import RecordError, shown
from aiostream_mr.inline.kept import Kept
from aiostream_mr.inline.pairs import put_item, read_pair
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, copy, find_byte
from aiostream_mr.inline.words import LF, store_big32

# Why the loop stopped.
BLOCK_DONE: Final = 0
OUTPUT_FULL: Final = 1
NEW_FUNCTION: Final = 2
SLOW_VALUE: Final = 3
SLOW_RESULT: Final = 4


@cython.final
@cython.cclass
class GroupReducer:
    name: str
    aggregator: Aggregator
    choose: object
    keys_name_functions: cython.bint
    key_fields: Size
    separator: Size
    prefix: Kept  # The `Function:` that chose the aggregator. Sorted keys seldom change it.
    key: Kept
    in_group: cython.bint
    at: Size
    to: Size

    def __init__(
        self,
        name: str,
        aggregator: Aggregator,
        choose: Callable[[bytes], tuple[Aggregator, int]] | None = None,
        key_fields: Size = 0,
        separator: Size = 0,
    ) -> None:
        """Records are pairs, or with key_fields lines, whose keys include their last separator.

        `choose` returns the aggregator that a key asks for, and how many of its bytes do that.
        """
        self.name, self.aggregator, self.choose = name, aggregator, choose
        self.keys_name_functions = choose is not None
        self.key_fields, self.separator = key_fields, separator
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
        while reason > OUTPUT_FULL and self.help_with(reason, block, buffer):
            reason = self.run(data, end, out, limit)
        return self.at, self.to

    def last_record(self) -> memoryview:
        buffer = memoryview(bytearray(self.room_needed()))
        self.to = 0
        while self.in_group and not self.end_group(bytes_of(buffer)):
            if not self.help_with(SLOW_RESULT, buffer[:0], buffer):
                buffer = memoryview(bytearray(2 * len(buffer)))
        return buffer[: self.to]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def read_record(self, data: Bytes, at: Size, end: Size) -> tuple[Size, Size, Size, Size]:
        if not self.key_fields:
            return read_pair(data, at)
        value: Size = at
        for _ in range(self.key_fields):
            value = find_byte(data, value, end, self.separator) + 1
        return at, value, value, find_byte(data, value, end, LF)

    @cython.cfunc
    @cython.nogil
    def run(self, data: Bytes, end: Size, out: Bytes, limit: Size) -> Size:
        key_start: Size
        key_end: Size
        value_start: Size
        value_end: Size
        at: Size = self.at
        while at < end:
            key_start, key_end, value_start, value_end = self.read_record(data, at, end)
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
            self.at = at = value_end + (self.key_fields > 0)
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
        return self.key.length + self.aggregator.result_room()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def result_start(self) -> Size:
        return self.to + self.key.length + (0 if self.key_fields else 8 - self.prefix.length)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def end_group(self, out: Bytes) -> cython.bint:
        result_end: Size = self.aggregator.put_result(out, self.result_start())
        if result_end >= 0:
            self.complete_record(out, result_end)
        return result_end >= 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def complete_record(self, out: Bytes, result_end: Size) -> cython.void:
        if self.key_fields:
            copy(out, self.to, self.key.data, 0, self.key.length)
            out[result_end] = LF
            result_end += 1
        else:
            to: Size = put_item(out, self.to, self.key.data, self.prefix.length, self.key.length)
            store_big32(out, to, result_end - to - 4)
        self.to, self.in_group = result_end, False

    def help_with(self, reason: Size, block: memoryview, buffer: memoryview) -> bool:
        """Return False if the buffer is too full."""
        try:
            if reason == SLOW_RESULT:
                result = memoryview(self.aggregator.result_slowly())
                if self.result_start() + len(result) >= len(buffer):
                    return False
                copy(bytes_of(buffer), self.result_start(), bytes_of(result), 0, len(result))
                self.complete_record(bytes_of(buffer), self.result_start() + len(result))
                return True
            data: Bytes = bytes_of(block)
            key_start, key_end, value_start, value_end = self.read_record(data, self.at, len(block))
            if reason == SLOW_VALUE:
                self.aggregator.add_slowly(bytes(block[value_start:value_end]))
                self.at = value_end + (self.key_fields > 0)
            else:
                self.key.keep(data, key_start, key_end)
                self.aggregator, length = self.choose(bytes(block[key_start:key_end]))  # type: ignore[operator]
                self.prefix.reserve(length)
                self.prefix.keep(self.key.data, 0, length)
                self.aggregator.reserve(len(block))
            return True
        except ValueError as problem:
            key = shown(bytes(self.key.memory[: self.key.length]))
            raise RecordError(f"{self.name}, at the key {key}: {problem}") from None

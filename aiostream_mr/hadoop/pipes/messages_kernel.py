"""The Pipes messages that come once for each record, to and from pairs."""

from typing import Final

import cython

from aiostream_mr.blocks import MAX_RECORD_BYTES
from aiostream_mr.formats.inline.writables import serialized_size
from aiostream_mr.formats.pairs import Types
from aiostream_mr.hadoop.inline.java_hash import hash_writable
from aiostream_mr.hadoop.inline.numbered_keys import PARTITION_BYTES
from aiostream_mr.inline.numbers import load_signed, put_vint, read_vint, vint_size
from aiostream_mr.inline.pairs import PAIR_OVERHEAD, VINT, put_item, read_pair
from aiostream_mr.inline.primitives import I64, Bytes, I64s, Size, bytes_of, compare, copy, i64s_at
from aiostream_mr.inline.words import store_big32

MAP_ITEM: Final = 4
REDUCE_KEY: Final = 6
REDUCE_VALUE: Final = 7
OUTPUT: Final = 50
PARTITIONED_OUTPUT: Final = 51
INCREMENT_COUNTER: Final = 56

# Why decoding stopped. Each stands in for the position after a message.
INCOMPLETE: Final = -1
NO_ROOM: Final = -2
RARE: Final = -3
BAD_LENGTH: Final = -4
BAD_PARTITION: Final = -5
BAD_WIDTH: Final = -6

MAX_GROWTH: Final = 8  # Of a pair, when it becomes messages.
FAST_COUNTERS: Final = 256
LARGEST_FAST_AMOUNT: Final = 0x7FFFFFFF  # No block holds enough of these to overflow a total.


@cython.cfunc
@cython.inline
@cython.nogil
def put_field(out: Bytes, to: Size, kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    if kind >= VINT:
        number: I64 = load_signed(data, start, end)
        return put_vint(out, put_vint(out, to, vint_size(number)), number)
    to = put_vint(out, to, end - start)
    copy(out, to, data, start, end - start)
    return to + end - start


def write_map_items(
    types: Types, block: memoryview, at: Size, buffer: memoryview
) -> tuple[int, int]:
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(buffer)
    end: Size = len(block)
    limit: Size = len(buffer) - MAX_GROWTH
    key_kind: Size = types.key
    value_kind: Size = types.value
    to: Size = 0
    with cython.nogil:
        while at < end:
            pair: tuple[Size, Size, Size, Size] = read_pair(data, at)
            if to + pair[3] - at > limit:
                break
            out[to] = MAP_ITEM
            to = put_field(out, to + 1, key_kind, data, pair[0], pair[1])
            to = put_field(out, to, value_kind, data, pair[2], pair[3])
            at = pair[3]
    return at, to


class GroupWriter:
    """Writes sorted pairs as each key once, followed by its values."""

    def __init__(self, types: Types) -> None:
        self._types = types
        self._last_key: bytes | None = None

    def step(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(block)
        out: Bytes = bytes_of(buffer)
        end: Size = len(block)
        limit: Size = len(buffer) - MAX_GROWTH
        key_kind: Size = self._types.key
        value_kind: Size = self._types.value
        pair: tuple[Size, Size, Size, Size] = read_pair(data, at)
        last: Size = pair[0]
        length: Size = pair[1] - last if bytes(block[last : pair[1]]) == self._last_key else -1
        to: Size = 0
        with cython.nogil:
            while at < end:
                pair = read_pair(data, at)
                if to + pair[3] - at > limit:
                    break
                if pair[1] - pair[0] != length or compare(data, last, data, pair[0], length):
                    last, length = pair[0], pair[1] - pair[0]
                    out[to] = REDUCE_KEY
                    to = put_field(out, to + 1, key_kind, data, pair[0], pair[1])
                out[to] = REDUCE_VALUE
                to = put_field(out, to + 1, value_kind, data, pair[2], pair[3])
                at = pair[3]
        if to:
            self._last_key = bytes(block[last : last + length])
        return at, to


@cython.final
@cython.cclass
class Decoder:
    """Makes pairs of output messages, and adds up the increments of the first counters.

    With `partitions`, each key goes behind its partition number: the binary's, or else its hash.
    Without, the binary's number is dropped if `ignores_partition`, and refused if not.
    A width is the length that every key or value must have, or -1.
    """

    memory: memoryview
    amounts: I64s
    counters: Size
    key_kind: Size
    value_kind: Size
    key_width: Size
    value_width: Size
    partitions: Size
    ignores_partition: cython.bint
    longest: Size
    to: Size
    records: Size
    java_bytes: Size
    # The length or the partition at which decoding stopped.
    bad_number = cython.declare(cython.longlong, visibility="readonly")

    def __init__(
        self, types: Types, widths: tuple[int, int], partitions: int, ignores_partition: bool
    ) -> None:
        self.memory = memoryview(bytearray(8 * FAST_COUNTERS))
        self.amounts = i64s_at(bytes_of(self.memory), 0, FAST_COUNTERS)
        self.key_kind, self.value_kind = types
        self.key_width, self.value_width = widths
        self.partitions, self.ignores_partition = partitions, ignores_partition
        self.longest = MAX_RECORD_BYTES
        self.counters = self.to = self.records = self.java_bytes = self.bad_number = 0

    def tally(self) -> tuple[int, int]:
        return self.records, self.java_bytes

    def add_counter(self, number: int) -> None:
        if number == self.counters and number < FAST_COUNTERS:
            self.counters += 1

    def take_amounts(self) -> list[tuple[int, int]]:
        """Return each counter that has grown since the last call, and by how much."""
        grown = []
        number: Size
        for number in range(self.counters):
            if self.amounts[number]:
                grown.append((number, self.amounts[number]))
                self.amounts[number] = 0
        return grown

    def decode(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int, int]:
        """Return the new `at`, the bytes written, and the reason for stopping."""
        data: Bytes = bytes_of(block)
        out: Bytes = bytes_of(buffer)
        end: Size = len(block)
        limit: Size = len(buffer) - PAIR_OVERHEAD - PARTITION_BYTES
        after: Size = at
        self.to = 0
        with cython.nogil:
            while after >= 0:
                at = after
                if at == end:
                    after = INCOMPLETE
                elif OUTPUT <= data[at] <= PARTITIONED_OUTPUT:
                    after = self.take_output(data, at, end, out, limit)
                elif data[at] == INCREMENT_COUNTER:
                    after = self.take_increment(data, at + 1, end)
                else:
                    after = RARE
        return at, self.to, after

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def take_increment(self, data: Bytes, at: Size, end: Size) -> Size:
        number: I64
        amount: I64
        number, at = read_vint(data, at, end)
        if at < 0:
            return INCOMPLETE
        amount, at = read_vint(data, at, end)
        if at < 0:
            return INCOMPLETE
        if not (0 <= number < self.counters and 0 <= amount <= LARGEST_FAST_AMOUNT):
            return RARE
        self.amounts[number] += amount
        return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def take_output(self, data: Bytes, at: Size, end: Size, out: Bytes, limit: Size) -> Size:
        partition: I64 = -1
        key: Size = at + 1
        if data[at] == PARTITIONED_OUTPUT:
            partition, key = read_vint(data, key, end)
            if key < 0:
                return INCOMPLETE
            if not (self.ignores_partition or 0 <= partition < self.partitions):
                self.bad_number = partition
                return BAD_PARTITION
        key_end: Size
        key, key_end = self.find_field(data, key, end, self.key_width, self.longest)
        if key_end < 0:
            return key_end
        value: Size
        after: Size
        room: Size = self.longest - (key_end - key)
        value, after = self.find_field(data, key_end, end, self.value_width, room)
        if after < 0:
            return after
        to: Size = self.to
        if to + after - key > limit:
            return NO_ROOM
        if self.partitions:
            if partition < 0:
                code: Size = hash_writable(self.key_kind, data, key, key_end) & 0x7FFFFFFF
                partition = code % self.partitions
            store_big32(out, to, PARTITION_BYTES + key_end - key)
            store_big32(out, to + 4, partition)
            copy(out, to + 4 + PARTITION_BYTES, data, key, key_end - key)
            to += 4 + PARTITION_BYTES + key_end - key
        else:
            to = put_item(out, to, data, key, key_end)
        self.to = put_item(out, to, data, value, after)
        self.records += 1
        self.java_bytes += serialized_size(self.key_kind, data, key, key_end)
        self.java_bytes += serialized_size(self.value_kind, data, value, after)
        return after

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def find_field(
        self, data: Bytes, at: Size, end: Size, width: Size, room: Size
    ) -> tuple[Size, Size]:
        """Return where its bytes start, and where they end or the reason for stopping."""
        length: I64
        length, at = read_vint(data, at, end)
        if at < 0:
            return 0, INCOMPLETE
        if not 0 <= length <= room:
            self.bad_number = length
            return 0, BAD_LENGTH
        if width >= 0 and length != width:
            self.bad_number = length
            return 0, BAD_WIDTH
        if length > end - at:
            return 0, INCOMPLETE
        return at, at + cython.cast(Size, length)

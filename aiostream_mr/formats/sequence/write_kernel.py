"""From pairs to the records of a SequenceFile.

Keys and values are first serialised apart, each into a column: its items end to end, and a table
of 64-bit edges, which holds 0 and then where each item ends.
"""

from typing import Final

import cython

from aiostream_mr.formats.inline.writables import put_serialized
from aiostream_mr.inline.numbers import put_vint
from aiostream_mr.inline.pairs import read_pair
from aiostream_mr.inline.primitives import Bytes, I64s, Size, bytes_of, copy, i64s_at
from aiostream_mr.inline.words import store_big32

SYNC_INTERVAL: Final = 102400


def whole_pairs(block: memoryview, least: Size) -> tuple[int, int]:
    """Return the size and count of the fewest pairs that make least bytes, or of them all."""
    data: Bytes = bytes_of(block)
    end: Size = min(len(block), least)
    at: Size = 0
    count: Size = 0
    with cython.nogil:
        while at < end:
            at = read_pair(data, at)[3]
            count += 1
    return at, count


def serialize_column(
    block: memoryview, of_values: cython.bint, kind: Size, output: memoryview, edges: memoryview
) -> int:
    """Write the keys or the values of block to output, which is as long. Return their size."""
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(output)
    count: Size = len(edges) // 8
    edge_of: I64s = i64s_at(bytes_of(edges), 0, count)
    at: Size = 0
    to: Size = 0
    index: Size
    start: Size
    end: Size
    value_start: Size
    with cython.nogil:
        edge_of[0] = 0
        for index in range(1, count):
            start, end, value_start, at = read_pair(data, at)
            if of_values:
                start, end = value_start, at
            to = put_serialized(out, to, kind, data, start, end)
            edge_of[index] = to
    return to


def put_lengths(edges: memoryview, output: memoryview) -> int:
    """Write each item's length as a vint of up to 5 bytes, and return their size."""
    out: Bytes = bytes_of(output)
    count: Size = len(edges) // 8
    edge_of: I64s = i64s_at(bytes_of(edges), 0, count)
    to: Size = 0
    index: Size
    with cython.nogil:
        for index in range(1, count):
            to = put_vint(out, to, edge_of[index] - edge_of[index - 1])
    return to


@cython.final
@cython.cclass
class Framer:
    """Frames the records of one file, with a sync marker every so often."""

    sync: memoryview
    unsynced: Size

    def __init__(self, sync: memoryview) -> None:
        self.sync, self.unsynced = sync, 0

    def frame(
        self, keys: memoryview, key_edges: memoryview, values: memoryview, value_edges: memoryview
    ) -> memoryview:
        count: Size = len(key_edges) // 8 - 1
        size: Size = len(keys) + len(values) + 8 * count
        sync_size: Size = len(self.sync)
        output = memoryview(bytearray(size + (size // SYNC_INTERVAL + 1) * sync_size))
        out: Bytes = bytes_of(output)
        marker: Bytes = bytes_of(self.sync)
        key_data: Bytes = bytes_of(keys)
        value_data: Bytes = bytes_of(values)
        key_edge: I64s = i64s_at(bytes_of(key_edges), 0, count + 1)
        value_edge: I64s = i64s_at(bytes_of(value_edges), 0, count + 1)
        to: Size = 0
        index: Size
        with cython.nogil:
            for index in range(count):
                if self.unsynced >= SYNC_INTERVAL:
                    copy(out, to, marker, 0, sync_size)
                    to += sync_size
                    self.unsynced = 0
                key_size: Size = key_edge[index + 1] - key_edge[index]
                value_size: Size = value_edge[index + 1] - value_edge[index]
                store_big32(out, to, key_size + value_size)
                store_big32(out, to + 4, key_size)
                copy(out, to + 8, key_data, key_edge[index], key_size)
                copy(out, to + 8 + key_size, value_data, value_edge[index], value_size)
                to += 8 + key_size + value_size
                self.unsynced += 8 + key_size + value_size
        return output[:to]

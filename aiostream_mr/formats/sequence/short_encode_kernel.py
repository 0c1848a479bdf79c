"""Frames short values as they are, in the form that each codec has for what it cannot shrink."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import Bytes, I64s, Size, bytes_of
from aiostream_mr.inline.short_streams import (
    BLOCK_HEAD,
    GZIP_START,
    LZ4,
    SNAPPY,
    ZLIB,
    adler32,
    crc32,
    new_crc_table,
    put_bytes,
    put_little,
    table_of,
)
from aiostream_mr.inline.words import store_big32

# Typical text starts to shrink above this. Sizes up to 127 take one byte in snappy and lz4.
LONGEST_STORED: Final = 80
MOST_FRAMING: Final = 23


@cython.final
@cython.cclass
class ShortEncoder:
    framing: Size
    longest: Size
    crc_view: memoryview
    crc_table: I64s

    def __init__(self, framing: Size) -> None:
        self.framing, self.longest = framing, LONGEST_STORED if framing else -1
        self.crc_view = new_crc_table()
        self.crc_table = table_of(self.crc_view)

    def list_long(self, edges: memoryview, declined: memoryview) -> int:
        """List the values of a column that the library must encode, and return their count."""
        edge_of: I64s = table_of(edges)
        indexes: I64s = table_of(declined)
        listed: Size = 0
        index: Size
        for index in range(len(edges) // 8 - 1):
            if edge_of[index + 1] - edge_of[index] > self.longest:
                indexes[listed] = index
                listed += 1
        return listed

    def encode(
        self, values: memoryview, edges: memoryview, encoded: memoryview, sizes: memoryview
    ) -> tuple[memoryview, memoryview]:
        """Return a column of all the values. The long ones are taken in turn from encoded."""
        count: Size = len(edges) // 8 - 1
        output = memoryview(bytearray(len(encoded) + self.room(len(values), count)))
        new_edges = memoryview(bytearray(len(edges)))
        data: Bytes = bytes_of(values)
        ready: Bytes = bytes_of(encoded)
        out: Bytes = bytes_of(output)
        edge_of: I64s = table_of(edges)
        size_of: I64s = table_of(sizes)
        new_edge_of: I64s = table_of(new_edges)
        taken: Size = 0
        at: Size = 0
        to: Size = 0
        index: Size
        with cython.nogil:
            for index in range(count):
                size: Size = edge_of[index + 1] - edge_of[index]
                if size > self.longest:
                    to = put_bytes(out, to, ready, at, size_of[taken])
                    at += size_of[taken]
                    taken += 1
                elif self.framing in (SNAPPY, LZ4):
                    to = _put_hadoop_block(self.framing, out, to, data, edge_of[index], size)
                else:
                    to = self.put_deflated(out, to, data, edge_of[index], size)
                new_edge_of[index + 1] = to
        return output[:to], new_edges

    @cython.cfunc
    def room(self, size: Size, count: Size) -> Size:
        return min(size, LONGEST_STORED * count) + MOST_FRAMING * count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_deflated(self, out: Bytes, to: Size, data: Bytes, at: Size, size: Size) -> Size:
        if self.framing == ZLIB:
            to = _put_stored_block(out, put_little(out, to, 0x0178, 2), data, at, size)
            store_big32(out, to, adler32(data, at, at + size))
            return to + 4
        to = put_little(out, put_little(out, to, GZIP_START, 4), 0, 5)
        out[to] = 255  # An unknown system.
        to = _put_stored_block(out, to + 1, data, at, size)
        to = put_little(out, to, crc32(self.crc_table, data, at, at + size), 4)
        return put_little(out, to, size, 4)


@cython.cfunc
@cython.inline
@cython.nogil
def _put_stored_block(out: Bytes, to: Size, data: Bytes, at: Size, size: Size) -> Size:
    out[to] = 1  # The last block, and not compressed.
    to = put_little(out, put_little(out, to + 1, size, 2), 0xFFFF - size, 2)
    return put_bytes(out, to, data, at, size)


@cython.cfunc
@cython.inline
@cython.nogil
def _put_hadoop_block(
    framing: Size, out: Bytes, start: Size, data: Bytes, at: Size, size: Size
) -> Size:
    """Write a block whose one chunk is one run of literal bytes."""
    store_big32(out, start, size)
    if not size:
        return start + 4
    to: Size = start + BLOCK_HEAD
    if framing == LZ4:
        to = put_little(out, to, min(size, 15) << 4, 1)
        if size >= 15:
            to = put_little(out, to, size - 15, 1)
    else:
        to = put_little(out, put_little(out, to, size, 1), min(size - 1, 60) << 2, 1)
        if size > 60:
            to = put_little(out, to, size - 1, 1)
    to = put_bytes(out, to, data, at, size)
    store_big32(out, start + 4, to - start - BLOCK_HEAD)
    return to

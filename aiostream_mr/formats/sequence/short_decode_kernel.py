"""Decodes short compressed values. Any that is long, unusual or damaged is left to its library.

The decoders fill out[to:limit], and return where their output ends, or -1.
"""

from typing import Final

import cython

from aiostream_mr.inline.inflate import Inflater
from aiostream_mr.inline.primitives import Bytes, I64s, Size, bytes_of
from aiostream_mr.inline.short_streams import (
    BLOCK_HEAD,
    GZIP,
    GZIP_HEAD,
    GZIP_START,
    LZ4,
    SNAPPY,
    ZLIB,
    adler32,
    crc32,
    load_little,
    new_crc_table,
    put_bytes,
    put_match,
    table_of,
)
from aiostream_mr.inline.words import load_big32

LONGEST_VALUE: Final = 4096


@cython.final
@cython.cclass
class ShortDecoder:
    framing: Size
    inflater: Inflater
    crc_view: memoryview
    crc_table: I64s

    def __init__(self, framing: Size) -> None:
        self.framing, self.inflater, self.crc_view = framing, Inflater(), new_crc_table()
        self.crc_table = table_of(self.crc_view)

    def decode(
        self,
        block: memoryview,
        stored: tuple[memoryview, ...],
        output: memoryview,
        decoded: tuple[memoryview, ...],
        declined: memoryview,
    ) -> tuple[int, int, int]:
        """Decode values while output has room. stored and decoded are tables of starts and ends.

        Return how many were passed, the size of output, and how many are listed in declined.
        """
        data: Bytes = bytes_of(block)
        out: Bytes = bytes_of(output)
        starts: I64s = table_of(stored[0])
        ends: I64s = table_of(stored[1])
        out_starts: I64s = table_of(decoded[0])
        out_ends: I64s = table_of(decoded[1])
        indexes: I64s = table_of(declined)
        count: Size = len(stored[0]) // 8
        room: Size = len(output)
        index: Size = 0
        filled: Size = 0
        listed: Size = 0
        with cython.nogil:
            while index < count and room - filled >= LONGEST_VALUE:
                to: Size = self.value(data, starts[index], ends[index], out, filled)
                if to < 0:
                    indexes[listed] = index
                    listed += 1
                else:
                    out_starts[index], out_ends[index] = filled, to
                    filled = to
                index += 1
        return index, filled, listed

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def value(self, data: Bytes, at: Size, end: Size, out: Bytes, to: Size) -> Size:
        if self.framing == ZLIB:
            return self.zlib(data, at, end, out, to)
        if self.framing == GZIP:
            return self.gzip(data, at, end, out, to)
        if self.framing in (SNAPPY, LZ4):
            return _hadoop_block(self.framing, data, at, end, out, to)
        return -1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def zlib(self, data: Bytes, at: Size, end: Size, out: Bytes, to: Size) -> Size:
        # The usual method and window, no dictionary, and the header's own check.
        if end - at < 2 or data[at] != 0x78 or data[at + 1] & 0x20 or (0x7800 + data[at + 1]) % 31:
            return -1
        done: Size = self.inflater.inflate(data, at + 2, end - 4, out, to, to + LONGEST_VALUE)
        return done if done >= 0 and adler32(out, to, done) == load_big32(data, end - 4) else -1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def gzip(self, data: Bytes, at: Size, end: Size, out: Bytes, to: Size) -> Size:
        if end - at < GZIP_HEAD or load_little(data, at, 4) != GZIP_START:
            return -1
        at += GZIP_HEAD
        done: Size = self.inflater.inflate(data, at, end - 8, out, to, to + LONGEST_VALUE)
        if done < 0 or done - to != load_little(data, end - 4, 4):
            return -1
        return done if crc32(self.crc_table, out, to, done) == load_little(data, end - 8, 4) else -1


@cython.cfunc
@cython.nogil
def _hadoop_block(framing: Size, data: Bytes, at: Size, end: Size, out: Bytes, to: Size) -> Size:
    if end - at <= BLOCK_HEAD:
        return to if end - at == 4 and load_big32(data, at) == 0 else -1
    size: Size = load_big32(data, at)
    stored: Size = end - at - BLOCK_HEAD
    if not 0 < size <= LONGEST_VALUE or stored != load_big32(data, at + 4) or stored > size + 32:
        return -1
    if framing == SNAPPY:
        return _snappy(data, at + BLOCK_HEAD, end, out, to, to + size)
    return _lz4(data, at + BLOCK_HEAD, end, out, to, to + size)


@cython.cfunc
@cython.nogil
def _snappy(data: Bytes, at: Size, end: Size, out: Bytes, to: Size, limit: Size) -> Size:
    first: Size = to
    size: Size = data[at]
    at += 1
    if size > 127 and at < end and data[at] <= 127:
        size += (data[at] - 1) * 128
        at += 1
    elif size > 127:
        return -1
    if size != limit - to:
        return -1
    while at < end:
        kind: Size = data[at] & 3
        size = data[at] >> 2
        width: Size = kind if kind else max(0, size - 59)
        if width > 2 or width >= end - at:
            return -1
        number: Size = load_little(data, at + 1, width)
        at += 1 + width
        if kind == 0:
            size = (number if width else size) + 1
            if size > end - at or size > limit - to:
                return -1
            to = put_bytes(out, to, data, at, size)
            at += size
            continue
        if kind == 1:
            number |= size >> 3 << 8
            size = (size & 7) + 3
        if not 0 < number <= to - first or size >= limit - to:
            return -1
        to = put_match(out, to, number, size + 1)
    return to if to == limit else -1


@cython.cfunc
@cython.nogil
def _lz4(data: Bytes, at: Size, end: Size, out: Bytes, to: Size, limit: Size) -> Size:
    first: Size = to
    size: Size
    while at < end:
        token: Size = data[at]
        size, at = _lz4_size(data, at + 1, end, token >> 4)
        if size > end - at or size > limit - to:
            return -1
        to = put_bytes(out, to, data, at, size)
        at += size
        if at == end:
            return to if to == limit else -1
        # The format has no match start in the last 12 bytes, nor reach into the last 5.
        if end - at < 2 or limit - to < 12:
            return -1
        distance: Size = load_little(data, at, 2)
        size, at = _lz4_size(data, at + 2, end, token & 15)
        if not 0 < distance <= to - first or size + 4 > limit - to - 5:
            return -1
        to = put_match(out, to, distance, size + 4)
    return -1


@cython.cfunc
@cython.inline
@cython.nogil
def _lz4_size(data: Bytes, at: Size, end: Size, size: Size) -> tuple[Size, Size]:
    """Add the bytes that continue a size of 15. Return it, and where they end."""
    more: cython.bint = size == 15
    while more and at < end:
        size += data[at]
        more = data[at] == 255
        at += 1
    return size, at

"""What the kernels that write and read short compressed streams have in common."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import I64, Bytes, I64s, Size, bytes_of, copy, i64s_at

# `formats/sequence/short_values.py` has the same numbers.
ZLIB: Final = 1
GZIP: Final = 2
SNAPPY: Final = 3
LZ4: Final = 4

GZIP_START: Final = 0x088B1F  # The magic, the method and no flags, in four little-endian bytes.
GZIP_HEAD: Final = 10
BLOCK_HEAD: Final = 8  # Hadoop's sizes of a snappy or lz4 block, decoded and stored.
ADLER_MODULUS: Final = 65521
CRC_POLYNOMIAL: Final = 0xEDB88320
CRC_ONES: Final = 0xFFFFFFFF


@cython.cfunc
def table_of(view: memoryview) -> I64s:
    return i64s_at(bytes_of(view), 0, len(view) // 8)


@cython.cfunc
@cython.inline
@cython.nogil
def load_little(data: Bytes, at: Size, width: Size) -> Size:
    number: Size = 0
    index: Size
    for index in range(width):
        byte: Size = data[at + index]
        number |= byte << 8 * index
    return number


@cython.cfunc
@cython.inline
@cython.nogil
def put_little(out: Bytes, to: Size, number: Size, width: Size) -> Size:
    index: Size
    for index in range(width):
        out[to + index] = number >> 8 * index & 0xFF
    return to + width


@cython.cfunc
@cython.inline
@cython.nogil
def put_bytes(out: Bytes, to: Size, data: Bytes, start: Size, count: Size) -> Size:
    copy(out, to, data, start, count)
    return to + count


@cython.cfunc
@cython.inline
@cython.nogil
def put_match(out: Bytes, to: Size, distance: Size, count: Size) -> Size:
    """Repeat earlier output. A match may run on into the bytes that it writes."""
    at: Size
    for at in range(to, to + count):
        out[at] = out[at - distance]
    return to + count


@cython.cfunc
@cython.inline
@cython.nogil
def adler32(data: Bytes, start: Size, end: Size) -> Size:
    """The sums are reduced only once, which is right for up to 256 MiB."""
    low: I64 = 1
    high: I64 = 0
    at: Size
    for at in range(start, end):
        low += data[at]
        high += low
    return (high % ADLER_MODULUS) << 16 | low % ADLER_MODULUS


@cython.cfunc
def new_crc_table() -> memoryview:
    view = memoryview(bytearray(8 * 256))
    table: I64s = table_of(view)
    byte: Size
    for byte in range(256):
        crc: I64 = byte
        for _ in range(8):
            crc = crc >> 1 ^ (CRC_POLYNOMIAL if crc & 1 else 0)
        table[byte] = crc
    return view


@cython.cfunc
@cython.inline
@cython.nogil
def crc32(table: I64s, data: Bytes, start: Size, end: Size) -> Size:
    crc: I64 = CRC_ONES
    at: Size
    for at in range(start, end):
        crc = table[(crc ^ data[at]) & 0xFF] ^ crc >> 8
    return crc ^ CRC_ONES

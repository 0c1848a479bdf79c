"""Working on eight bytes at a time. Loads may read up to 7 bytes past the range they are given."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import U64, Bytes, Size, copy, load64, trailing_zeros

# Interpreted integers never wrap, so arithmetic that relies on wrapping is masked with these.
MASK32: Final = 0xFFFFFFFF
MASK64: Final = 0xFFFFFFFFFFFFFFFF
EACH_BYTE: Final = 0x0101010101010101
HIGH_BITS: Final = 0x8080808080808080
LOW_SEVEN_BITS: Final = 0x7F7F7F7F7F7F7F7F
EVEN_BYTES: Final = 0x00FF00FF00FF00FF
EVEN_PAIRS: Final = 0x0000FFFF0000FFFF
GOLDEN: Final = 0x9E3779B97F4A7C15
TAB: Final = 9
LF: Final = 10
CR: Final = 13
SPACE: Final = 32
QUOTE: Final = 34
PLUS: Final = 43
MINUS: Final = 45
POINT: Final = 46
ZERO: Final = 48
# Buffers that kernels own end in this many spare bytes, so that short copies need no exact size.
PADDING: Final = 64


@cython.cfunc
@cython.inline
@cython.nogil
def swap_bytes(word: U64) -> U64:
    """Reverse the bytes, so that the first in memory is the most significant."""
    word = (word & EVEN_BYTES) << 8 | (word >> 8) & EVEN_BYTES
    word = (word & EVEN_PAIRS) << 16 | (word >> 16) & EVEN_PAIRS
    return (word & MASK32) << 32 | word >> 32


@cython.cfunc
@cython.inline
@cython.nogil
def first_bytes(word: U64, count: Size) -> U64:
    """Keep the first count bytes of a loaded word. count is at most 7."""
    one: U64 = 1
    return word & ((one << 8 * count) - 1)


@cython.cfunc
@cython.inline
@cython.nogil
def flag_nonzero_bytes(word: U64) -> U64:
    return (((word & LOW_SEVEN_BITS) + LOW_SEVEN_BITS) | word) & HIGH_BITS


@cython.cfunc
@cython.inline
@cython.nogil
def flag_equal_bytes(word: U64, byte: U64) -> U64:
    return flag_nonzero_bytes(word ^ byte * EACH_BYTE) ^ HIGH_BITS


@cython.cfunc
@cython.inline
@cython.nogil
def first_flagged(flags: U64) -> Size:
    """Return the number of the first byte that is not 0. There must be one."""
    return trailing_zeros(flags) >> 3


@cython.cfunc
@cython.inline
@cython.nogil
def shared_length(left: Bytes, left_at: Size, right: Bytes, right_at: Size, most: Size) -> Size:
    """Return how many leading bytes, up to most, are the same on both sides."""
    same: Size = 0
    while same < most:
        difference: U64 = load64(left, left_at + same) ^ load64(right, right_at + same)
        if difference:
            return min(most, same + first_flagged(difference))
        same += 8
    return most


@cython.cfunc
@cython.inline
@cython.nogil
def copy_padded(target: Bytes, to: Size, source: Bytes, start: Size, count: Size) -> cython.void:
    """Copy between separate, padded buffers. A fixed size spares short copies a call."""
    if count <= 32:
        copy(target, to, source, start, 16)
        copy(target, to + 16, source, start + 16, 16)
    else:
        copy(target, to, source, start, count)


@cython.cfunc
@cython.inline
@cython.nogil
def load_big32(data: Bytes, at: Size) -> Size:
    """Read an unsigned big-endian number from exactly four bytes."""
    first: Size = data[at]
    return first << 24 | data[at + 1] << 16 | data[at + 2] << 8 | data[at + 3]


@cython.cfunc
@cython.inline
@cython.nogil
def store_big32(data: Bytes, at: Size, number: Size) -> cython.void:
    data[at] = number >> 24 & 0xFF
    data[at + 1] = number >> 16 & 0xFF
    data[at + 2] = number >> 8 & 0xFF
    data[at + 3] = number & 0xFF


@cython.cfunc
@cython.inline
@cython.nogil
def mix(state: U64, word: U64) -> U64:
    """Fold one word into a hash whose high bits are the well-mixed ones."""
    return (state >> 29 ^ state ^ word) * GOLDEN & MASK64


@cython.cfunc
@cython.inline
@cython.nogil
def scrambled(word: U64) -> U64:
    """Return a word of which every bit depends on every bit of this one."""
    word = mix(mix(mix(word, GOLDEN), 0), 0)
    return word ^ word >> 32

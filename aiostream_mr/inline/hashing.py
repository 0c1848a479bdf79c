"""Hashing and comparing records in padded buffers."""

import cython

from aiostream_mr.inline.primitives import U64, Bytes, Size, load64
from aiostream_mr.inline.words import MASK64, mix


@cython.cfunc
@cython.inline
@cython.nogil
def word_of(data: Bytes, at: Size, left: Size) -> U64:
    """Load up to `left` bytes without a branch, since short records' lengths defeat prediction."""
    half: Size = 4 * max(0, min(left, 8))
    one: U64 = 1
    return load64(data, at) & ((one << half << half) - 1) & MASK64


@cython.cfunc
@cython.inline
@cython.nogil
def hash_record(data: Bytes, start: Size, length: Size) -> U64:
    state: U64 = mix(cython.cast(U64, length), word_of(data, start, length))
    state = mix(state, word_of(data, start + 8, length - 8))
    done: Size = 16
    while done < length:
        state = mix(state, word_of(data, start + done, length - done))
        done += 8
    return state


@cython.cfunc
@cython.inline
@cython.nogil
def same_bytes(data: Bytes, left: Size, other: Bytes, right: Size, length: Size) -> cython.bint:
    difference: U64 = word_of(data, left, length) ^ word_of(other, right, length)
    difference |= word_of(data, left + 8, length - 8) ^ word_of(other, right + 8, length - 8)
    done: Size = 16
    while done < length:
        difference |= word_of(data, left + done, length - done) ^ word_of(
            other, right + done, length - done
        )
        done += 8
    return difference == 0

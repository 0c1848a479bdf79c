"""The format of a run, which is a sorted series of entries.

An entry is a header and a body. Bodies compare as plain bytes. The first `skip` bytes of a body
only give it its place; the rest is the record, which occurred `count` times.

The header is 16 bits: the length, then HAS_COUNT and HAS_SKIP. A 16-bit skip and a 32-bit count
follow if flagged. The length LONG means that all three follow as 32-bit numbers.

A run's index is an array of 64-bit numbers: the fields below, then MARKS offsets. Mark n is the
entry in which the run's work passes n / MARKS of its total, so marks serve to seek and to sample.
"""

from typing import Final

import cython

from aiostream_mr.inline.primitives import U64, Bytes, I64s, Size, load64, store64
from aiostream_mr.inline.words import MASK32

HAS_SKIP: Final = 1
HAS_COUNT: Final = 2
LONG: Final = 0x3FFF
MAX_HEADER: Final = 14

INDEX_WORK: Final = 0  # The run's total, set before its first entry is noted.
INDEX_WORK_NOTED: Final = 1
INDEX_BYTES: Final = 2
INDEX_LONGEST: Final = 3
INDEX_MARKED: Final = 4
INDEX_FIELDS: Final = 5
MARKS: Final = 256
# Reducers pay for each record about what they pay for this many bytes.
RECORD_WORK: Final = 48


def new_index(work: int) -> memoryview:
    index = memoryview(bytearray(8 * (INDEX_FIELDS + MARKS)))
    index.cast("q")[INDEX_WORK] = work
    return index


@cython.cfunc
@cython.inline
@cython.nogil
def header_size(length: Size, skip: Size, count: Size) -> Size:
    if length >= LONG:
        return MAX_HEADER
    return 2 + (2 if skip else 0) + (4 if count > 1 else 0)


@cython.cfunc
@cython.inline
@cython.nogil
def write_header(data: Bytes, at: Size, length: Size, skip: Size, count: Size) -> Size:
    """Return where the body goes."""
    if length >= LONG:
        store64(data, at, LONG << 2 | cython.cast(U64, length) << 16)
        store64(data, at + 6, cython.cast(U64, skip) | cython.cast(U64, count) << 32)
    else:
        flags: U64 = (HAS_SKIP if skip else 0) | (HAS_COUNT if count > 1 else 0)
        extras: U64 = cython.cast(U64, count << 16 | skip if skip else count)
        store64(data, at, extras << 16 | cython.cast(U64, length) << 2 | flags)
    return at + header_size(length, skip, count)


@cython.cfunc
@cython.inline
@cython.nogil
def read_header(data: Bytes, at: Size) -> tuple[Size, Size, Size, Size]:
    """Return where the body is, and its length, skip and count."""
    word: U64 = load64(data, at)
    length: Size = cython.cast(Size, word >> 2 & LONG)
    skip: Size = 0
    count: Size = 1
    if length == LONG:
        length = cython.cast(Size, word >> 16 & MASK32)
        word = load64(data, at + 6)
        return (
            at + MAX_HEADER,
            length,
            cython.cast(Size, word & MASK32),
            cython.cast(Size, word >> 32),
        )
    extras: U64 = word >> 16
    at += 2
    if word & HAS_SKIP:
        skip = cython.cast(Size, extras & 0xFFFF)
        extras >>= 16
        at += 2
    if word & HAS_COUNT:
        count = cython.cast(Size, extras & MASK32)
        at += 4
    return at, length, skip, count


@cython.cfunc
@cython.inline
@cython.nogil
def entry_work(length: Size, skip: Size, count: Size) -> Size:
    return (length - skip + RECORD_WORK) * count


@cython.cfunc
@cython.inline
@cython.nogil
def note_entry(index: I64s, length: Size, skip: Size, count: Size) -> cython.void:
    size: Size = header_size(length, skip, count) + length
    index[INDEX_WORK_NOTED] += entry_work(length, skip, count)
    while (
        index[INDEX_MARKED] * index[INDEX_WORK] < index[INDEX_WORK_NOTED] * MARKS
        and index[INDEX_MARKED] < MARKS
    ):
        index[INDEX_FIELDS + index[INDEX_MARKED]] = index[INDEX_BYTES]
        index[INDEX_MARKED] += 1
    index[INDEX_BYTES] += size
    index[INDEX_LONGEST] = max(index[INDEX_LONGEST], size)

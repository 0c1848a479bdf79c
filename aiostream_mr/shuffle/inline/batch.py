"""The layout of a batch: unsorted entries and the room to sort them, all in one buffer.

    fields | bodies, growing up | room for the sorter's arrays | rows, growing down

A row is four 32-bit words that describe one body. A batch describes itself, so kernels hand one
to each other as a plain buffer, and its size is exactly what it costs.
"""

from typing import Final

import cython

from aiostream_mr.inline.primitives import Bytes, Size, U32s, u32s_at
from aiostream_mr.inline.words import PADDING

BODIES_END: Final = 0  # In bytes.
ROWS_START: Final = 1  # In words, as is every reference to a row.
ROWS_END: Final = 2
BODIES_START: Final = 16

ROW_START: Final = 0
ROW_LENGTH: Final = 1
ROW_SKIP: Final = 2
ROW_COUNT: Final = 3
ROW_WORDS: Final = 4
# A row, two keys, two row numbers, and half an item of the sorter's stack.
ROW_COST: Final = 46


@cython.cfunc
@cython.inline
@cython.nogil
def batch_words(data: Bytes) -> U32s:
    return u32s_at(data, 0, u32s_at(data, 0, 4)[ROWS_END])


@cython.cfunc
@cython.inline
@cython.nogil
def start_batch(data: Bytes, size: Size) -> U32s:
    words: U32s = u32s_at(data, 0, size // 4)
    words[BODIES_END] = BODIES_START
    words[ROWS_START] = words[ROWS_END] = size // 16 * ROW_WORDS
    return words


@cython.cfunc
@cython.inline
@cython.nogil
def row_count(words: U32s) -> Size:
    return (words[ROWS_END] - words[ROWS_START]) // ROW_WORDS


@cython.cfunc
@cython.inline
@cython.nogil
def bodies_limit(words: U32s) -> Size:
    """Return how far the bodies may reach if one more row is added."""
    size: Size = words[ROWS_END]
    return 4 * size - (row_count(words) + 1) * ROW_COST - 2 * PADDING


@cython.cfunc
@cython.inline
@cython.nogil
def add_row(words: U32s, start: Size, length: Size, skip: Size, count: Size) -> Size:
    row: Size = words[ROWS_START] - ROW_WORDS
    words[row + ROW_START] = start
    words[row + ROW_LENGTH] = length
    words[row + ROW_SKIP] = skip
    words[row + ROW_COUNT] = count
    words[ROWS_START] = row
    words[BODIES_END] = start + length
    return row

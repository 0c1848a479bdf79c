"""Finds and rewrites the ends of records, one block at a time."""

import cython

from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, copy, find_byte
from aiostream_mr.inline.search import find_text
from aiostream_mr.inline.words import CR, LF


def contains(block: memoryview, byte: cython.int) -> bool:
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    with cython.nogil:
        found: Size = find_byte(data, 0, size, byte)
    return found < size


def line_ends(block: memoryview) -> tuple[int, int]:
    """Return where the first and the last line end, after their LFs. Both are 0 with no LF."""
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    last: Size = size
    with cython.nogil:
        first: Size = find_byte(data, 0, size, LF)
        while first < size and data[last - 1] != LF:
            last -= 1
    if first == size:
        return 0, 0
    return first + 1, last


def rewrite_crs(
    block: memoryview, output: memoryview, lone: cython.int, keeps_crlf: cython.bint
) -> int:
    """Copy block to output, which is at least as long, and return the new length.

    A CR with no LF after it becomes `lone`. Any other is dropped, unless keeps_crlf.
    """
    data: Bytes = bytes_of(block)
    target: Bytes = bytes_of(output)
    size: Size = len(block)
    at: Size = 0
    filled: Size = 0
    with cython.nogil:
        while at < size:
            found: Size = find_byte(data, at, size, CR)
            copy(target, filled, data, at, found - at)
            filled += found - at
            at = found + 1
            if found < size and (at == size or data[at] != LF):
                target[filled] = lone
                filled += 1
            elif found < size and keeps_crlf:
                target[filled] = CR
                filled += 1
    return filled


def record_end(block: memoryview, delimiter: memoryview, least: Size) -> int:
    """Return the first record end from least on; failing that the last one, or 0."""
    data: Bytes = bytes_of(block)
    mark: Bytes = bytes_of(delimiter)
    size: Size = len(block)
    width: Size = len(delimiter)
    end: Size = 0
    with cython.nogil:
        # Delimiters can overlap, so only a search from the start knows which ones count.
        while end < least:
            found: Size = find_text(data, end, size, mark, width)
            if found == size:
                break
            end = found + width
    return end


def delimiters_to_lf(block: memoryview, delimiter: memoryview, output: memoryview) -> int:
    """Copy block to output, which is at least as long, and return the new length."""
    data: Bytes = bytes_of(block)
    mark: Bytes = bytes_of(delimiter)
    target: Bytes = bytes_of(output)
    size: Size = len(block)
    width: Size = len(delimiter)
    at: Size = 0
    filled: Size = 0
    with cython.nogil:
        while at < size:
            found: Size = find_text(data, at, size, mark, width)
            copy(target, filled, data, at, found - at)
            filled += found - at
            at = found + width
            if found < size:
                target[filled] = LF
                filled += 1
    return filled

"""Counting off records."""

import cython

from aiostream_mr.inline.primitives import Bytes, Size, bytes_of
from aiostream_mr.inline.records import next_record


def pass_records(block: memoryview, at: Size, most: Size, pairs: cython.bint) -> tuple[int, int]:
    """Move on by up to `most` records. Return where that led, and how many ended on the way."""
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    passed: Size = 0
    with cython.nogil:
        while passed < most and at < size:
            at = next_record(data, at, size, pairs)
            passed += at <= size
    return min(at, size), passed

"""Measuring pairs for Hadoop's counters."""

import cython

from aiostream_mr.formats.inline.writables import serialized_size
from aiostream_mr.formats.pairs import Types
from aiostream_mr.inline.pairs import read_pair
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of


def serialized_bytes(block: memoryview, types: Types) -> tuple[int, int]:
    """Return how many pairs a block holds, and their size as Java would serialise them."""
    data: Bytes = bytes_of(block)
    end: Size = len(block)
    key_kind: Size = types.key
    value_kind: Size = types.value
    count: Size = 0
    size: Size = 0
    at: Size = 0
    key: Size
    key_end: Size
    value: Size
    with cython.nogil:
        while at < end:
            key, key_end, value, at = read_pair(data, at)
            size += serialized_size(key_kind, data, key, key_end)
            size += serialized_size(value_kind, data, value, at)
            count += 1
    return count, size

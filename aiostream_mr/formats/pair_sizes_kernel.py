"""Counting and measuring pairs for Hadoop's counters."""

import cython

from aiostream_mr.formats.inline.writables import serialized_size
from aiostream_mr.formats.pairs import Types
from aiostream_mr.inline.pairs import read_pair
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, compare
from aiostream_mr.inline.words import shared_length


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


def count_groups(block: memoryview) -> tuple[int, int, memoryview, memoryview]:
    """Return the number of pairs, that of runs of one key, and the first and last keys."""
    data: Bytes = bytes_of(block)
    size: Size = len(block)
    pairs: Size = 0
    groups: Size = 0
    at: Size = 0
    last: Size = 0
    last_length: Size = -1
    with cython.nogil:
        while at < size:
            pair: tuple[Size, Size, Size, Size] = read_pair(data, at)
            length: Size = pair[1] - pair[0]
            if length != last_length:
                groups += 1
            elif pair[1] + 8 <= size:
                groups += shared_length(data, last, data, pair[0], length) < length
            else:
                groups += compare(data, last, data, pair[0], length) != 0
            last, last_length, at = pair[0], length, pair[3]
            pairs += 1
    return pairs, groups, block[4 : read_pair(data, 0)[1]], block[last : last + last_length]

"""Gives numbered keys back as their program wrote them."""

import cython

from aiostream_mr.hadoop.inline.numbered_keys import PARTITION_BYTES
from aiostream_mr.inline.pairs import read_pair
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, copy
from aiostream_mr.inline.words import store_big32


def drop_partitions(block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
    """Take the partition number off the front of each key."""
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(buffer)
    end: Size = len(block)
    limit: Size = len(buffer)
    to: Size = 0
    with cython.nogil:
        while at < end:
            pair: tuple[Size, Size, Size, Size] = read_pair(data, at)
            if to + pair[3] - at > limit:
                break
            key: Size = pair[0] + PARTITION_BYTES
            store_big32(out, to, pair[1] - key)
            copy(out, to + 4, data, key, pair[3] - key)
            at, to = pair[3], to + 4 + pair[3] - key
    return at, to

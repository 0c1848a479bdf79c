"""Finds the records between two literal marks."""

import cython

from aiostream_mr.inline.pairs import PAIR_OVERHEAD, put_item
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of
from aiostream_mr.inline.search import find_text


def copy_records(
    begin: memoryview, end: memoryview, block: memoryview, at: Size, output: memoryview
) -> tuple[int, int]:
    """Write the whole records of block[at:] that fit, as keys with empty values.

    Return where the next record starts, or else where one yet could, and the bytes written.
    """
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(output)
    opening: Bytes = bytes_of(begin)
    closing: Bytes = bytes_of(end)
    opening_size: Size = len(begin)
    closing_size: Size = len(end)
    size: Size = len(block)
    room: Size = len(output)
    to: Size = 0
    with cython.nogil:
        while True:
            found: Size = find_text(data, at, size, opening, opening_size)
            if found == size:
                at = max(at, size - opening_size + 1)
                break
            at = found
            after: Size = find_text(data, at + opening_size, size, closing, closing_size)
            after += closing_size
            if after > size or to + PAIR_OVERHEAD + after - at > room:
                break
            to = put_item(out, put_item(out, to, data, at, after), data, at, at)
            at = after
    return at, to

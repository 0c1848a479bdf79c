"""Hadoop's variable-length integers, for plain Python."""

from aiostream_mr.inline.numbers import MAX_VINT_SIZE, put_vint, read_vint
from aiostream_mr.inline.primitives import I64, Size, bytes_of


def vint_bytes(number: I64) -> bytes:
    buffer = memoryview(bytearray(MAX_VINT_SIZE))
    return bytes(buffer[: put_vint(bytes_of(buffer), 0, number)])


def vint_at(block: memoryview, at: Size) -> tuple[int, int]:
    """Return the number and where it ends, which is -1 if it is cut short."""
    return read_vint(bytes_of(block), at, len(block))

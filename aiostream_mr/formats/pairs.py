"""Typed keys and values, as they travel between the stages of a Hadoop job.

A pair is a key and a value, each after its 32-bit big-endian length. An item holds bare content:
text and bytes without a length, numbers in big-endian at their type's width, and null as nothing.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from aiostream_mr.blocks import Blocks


class Writable(IntEnum):
    """Hadoop's types. `inline/pairs.py` has the same numbers for kernels."""

    TEXT = 0
    BYTES = 1
    TYPED_BYTES = 2  # One whole typed bytes item, with its code.
    NULL = 3
    BOOLEAN = 4
    BYTE = 5
    INT = 6
    LONG = 7
    FLOAT = 8
    DOUBLE = 9
    VINT = 10  # Held in 4 bytes, like INT.
    VLONG = 11  # Held in 8 bytes, like LONG.

    @property
    def java_class(self) -> str:
        if self is Writable.TEXT:
            return "org.apache.hadoop.io.Text"
        if self is Writable.TYPED_BYTES:
            return "org.apache.hadoop.typedbytes.TypedBytesWritable"
        name = {"VINT": "VInt", "VLONG": "VLong"}.get(self.name, self.name.title())
        return f"org.apache.hadoop.io.{name}Writable"


class Types(NamedTuple):
    key: Writable
    value: Writable


TEXTS = Types(Writable.TEXT, Writable.TEXT)


class Pairs(NamedTuple):
    blocks: Blocks  # Each holds whole pairs.
    types: Types
    # Returns the pairs so far and their size in Java, if their maker counts them in passing.
    tally: Callable[[], tuple[int, int]] | None = None

"""What the sorter and the partitioner need to know about an order."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from aiostream_mr.shuffle import keys_kernel
from aiostream_mr.shuffle.sort_keys import SortKey

TAB_KEY_END = re.compile(rb"[\0-\t]")
# How much of an entry `group_bounds` is shown. Keys that agree this far share a partition.
HEAD_BYTES = 65_536


class Encoder(Protocol):
    """See `inline/encoder.py`."""

    def is_needed(self, batch: memoryview) -> bool: ...

    def encode(self, source: memoryview, done: int, target: memoryview) -> tuple[int, bool]: ...


def just_above(prefix: bytes) -> bytes | None:
    """Return the least text that is above everything that starts with prefix, if there is one."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1]) if kept else None


class Ordering(ABC):
    pairs = False  # Whether records are pairs rather than lines.
    is_mostly_plain = False  # Whether most records can go without a sort key.

    @abstractmethod
    def new_encoder(self) -> Encoder:
        """Return what puts records behind keys that compare as plain bytes."""

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        """Return a range that holds all of this entry's group, given the start of its body."""
        return b"", None

    def fixed_cuts(self) -> list[bytes] | None:
        """Return where partitions begin, if the order itself decides that."""
        return None


class TabOrdering(Ordering):
    """By the text before the first tab, then by the whole line."""

    is_mostly_plain = True

    def new_encoder(self) -> Encoder:
        return keys_kernel.TabKeyEncoder()

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        key = TAB_KEY_END.split(body, 1)[0]
        # A key that fills the body may have been cut short, and then anything can follow it.
        return key, key + b"\n" if len(key) < HEAD_BYTES else just_above(key)


class FieldOrdering(Ordering):
    """By sort keys, then by the whole line. The first `group_keys` of them decide the group."""

    def __init__(self, keys: Sequence[SortKey], separator: bytes, group_keys: int) -> None:
        self._keys, self._separator, self._group_keys = keys, separator, group_keys

    def new_encoder(self) -> Encoder:
        return keys_kernel.FieldKeyEncoder(self._keys, self._separator)

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        end = 0
        for key in self._keys[: self._group_keys]:
            end = body.find(0xFF if key.flags & keys_kernel.REVERSE else 0, end) + 1 or len(body)
        return body[:end], just_above(body[:end])


def line_ordering(
    keys: Sequence[SortKey], separator: bytes, group_keys: int
) -> TabOrdering | FieldOrdering:
    if separator == b"\t" and list(keys) == [SortKey.of_fields(1, 1)]:
        return TabOrdering()
    return FieldOrdering(keys, separator, group_keys)

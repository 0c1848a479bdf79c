"""What the sorter and the partitioner need to know about an order."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

from aiostream_mr.blocks import Blocks
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.order import keys_kernel
from aiostream_mr.shuffle.order.input_order_kernel import POSITION_BYTES, Numbering, Scrambling
from aiostream_mr.shuffle.order.sort_keys import FLAGS, WHOLE_LINE, Order, SortKey
from aiostream_mr.shuffle.runs import Slice

if TYPE_CHECKING:
    from aiostream_mr.shuffle.inline.encoder import KeyEncoder

TAB_KEY_END = re.compile(rb"[\0-\t]")
# How much of an entry `group_bounds` is shown. Keys that agree this far share a partition.
HEAD_BYTES = 65_536
_NOT_TEXT = sum(FLAGS[letter] for letter in "ghMnRV")

Place: TypeAlias = tuple[int, int]  # Where in the input a task's records lie.


class Fields(NamedTuple):
    """How a line divides."""

    separator: bytes = b"\t"  # Empty for sort's rule, by which a field starts with its blanks.
    is_csv: bool = False  # Whether quotes can hide separators, and are no part of a value.

    def leading(self, line: bytes, count: int) -> bytes:
        """Return the first fields, as they stand in the line."""
        if not self.separator:
            return b"".join(re.findall(rb"[ \t]*[^ \t]+", line)[:count])
        return self.separator.join(line.split(self.separator)[:count])


class Encoder(Protocol):
    """See `inline/encoder.py`."""

    def is_needed(self, batch: memoryview) -> bool: ...

    def encode(self, source: memoryview, done: int, target: memoryview) -> tuple[int, bool]: ...


def just_above(prefix: bytes) -> bytes | None:
    """Return the least text that is above everything that starts with prefix, if there is one."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1]) if kept else None


def word_bounds(key: bytes) -> tuple[bytes, bytes]:
    """Return a range that holds every key which agrees with this up to a blank or a comma.

    A word ends at any byte whose value is at most a comma's, so no other word is in its range.
    """
    match = re.match(rb"[!-+]*[^\0-,]*", key)
    word = match[0] if match else b""
    return word, word + b"-"


class Ordering(ABC):
    pairs = False  # Whether records are pairs rather than lines.
    is_mostly_plain = False  # Whether most records can go without a sort key.
    collapses = True  # Whether equal records may be kept as one, with a count.
    position_bytes = 0  # How many, at the end of each sort key, tell its place in the input.
    uses_place = False  # Whether a task's runs depend on where in the input its split lies.
    limit: int | None = None  # Only so many different entries are wanted, from the start.

    @abstractmethod
    def new_encoder(self, place: Place) -> Encoder:
        """Return what puts records behind keys that compare as plain bytes."""

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        """Return a range that holds all of this entry's group, given the start of its body."""
        return b"", None

    def fixed_cuts(self) -> list[bytes] | None:
        """Return where partitions begin, if the order itself decides that."""
        return None

    def read(self, merge: Merge, slices: Sequence[Slice]) -> Blocks:
        return merge.records(slices, self.pairs)


class Wrapped(Ordering):
    """Another ordering, of which a subclass changes a part."""

    def __init__(self, inner: Ordering) -> None:
        self.inner, self.is_mostly_plain = inner, inner.is_mostly_plain
        self.collapses, self.position_bytes = inner.collapses, inner.position_bytes
        self.uses_place = inner.uses_place

    def new_encoder(self, place: Place) -> Encoder:
        return self.inner.new_encoder(place)

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        return self.inner.group_bounds(body)

    def read(self, merge: Merge, slices: Sequence[Slice]) -> Blocks:
        return self.inner.read(merge, slices)


class PlainOrdering(Ordering):
    """By the whole line, which is its own group."""

    is_mostly_plain = True

    def new_encoder(self, place: Place) -> Encoder:
        return keys_kernel.PlainEncoder()

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        return body, body + b"\0" if len(body) < HEAD_BYTES else just_above(body)


class TabOrdering(Ordering):
    """By the text before the first tab, then by the whole line."""

    is_mostly_plain = True

    def __init__(self, groups_words: bool = False) -> None:
        self._groups_words = groups_words

    def new_encoder(self, place: Place) -> Encoder:
        return keys_kernel.TabKeyEncoder()

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        key = TAB_KEY_END.split(body, 1)[0]
        if self._groups_words and b"\t" not in body and len(word_bounds(key)[0]) < HEAD_BYTES:
            return word_bounds(key)
        # A key that fills the body may have been cut short, and then anything can follow it.
        return key, key + b"\n" if len(key) < HEAD_BYTES else just_above(key)


class FieldOrdering(Ordering):
    """By sort keys, then by the whole line. The first `group_keys` of them decide the group."""

    def __init__(
        self, order: Order, fields: Fields, group_keys: int, groups_words: bool = False
    ) -> None:
        self._keys, self._seed = order.keys, order.seed
        self._fields, self._group_keys = fields, group_keys
        self.position_bytes, self.uses_place = POSITION_BYTES * order.is_stable, order.is_stable
        # Keeping A, B, A as two As and a B would move the second A, unless that is dropped anyway.
        self.collapses = order.is_unique or not order.is_stable
        is_text = not order.keys[0].flags & _NOT_TEXT
        self._groups_words = groups_words and is_text and bool(fields.separator)

    def new_encoder(self, place: Place) -> Encoder:
        keys = self.key_encoder()
        return Numbering(keys, *place) if self.position_bytes else keys

    def key_encoder(self) -> "KeyEncoder":
        return keys_kernel.FieldKeyEncoder(self._keys, *self._fields, self._seed)

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        ends = [0]
        for key in self._keys:
            end_mark = 0xFF if key.flags & keys_kernel.REVERSE else 0
            ends.append(body.find(end_mark, ends[-1]) + 1 or len(body))
        end = ends[self._group_keys]
        if (
            self._groups_words
            and self._fields.separator not in body[ends[-1] + self.position_bytes :]
        ):
            is_reversed = self._keys[0].flags & keys_kernel.REVERSE
            text = bytes(255 - byte for byte in body[: ends[1]]) if is_reversed else body
            end = min(end, len(word_bounds(text)[0]))
            if not is_reversed and end < HEAD_BYTES:
                return body[:end], body[:end] + b"-"
        return body[:end], just_above(body[:end])


class Shuffled(Ordering):
    """By a hash of each record's place in the input."""

    collapses, uses_place = False, True

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def new_encoder(self, place: Place) -> Encoder:
        return Scrambling(self._seed, *place)

    def group_bounds(self, body: bytes) -> tuple[bytes, bytes | None]:
        return body[:8], just_above(body[:8])


def line_ordering(
    order: Order, fields: Fields, group_keys: int, groups_words: bool = False
) -> Ordering:
    """With groups_words, lines that have no separator are grouped by their first word."""
    if fields == Fields() and order.keys == [SortKey.of_fields(1, 1)] and not order.is_stable:
        return TabOrdering(groups_words)
    if order.keys == [WHOLE_LINE] and not (groups_words or fields.is_csv):
        return PlainOrdering()
    return FieldOrdering(order, fields, group_keys, groups_words)

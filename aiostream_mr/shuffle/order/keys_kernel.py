"""Sort keys for lines, with the meaning that GNU sort gives them in the C locale."""

from array import array
from collections.abc import Sequence
from typing import Final

import cython

from aiostream_mr.inline.fields import field_end, is_blank, skip_blanks, skip_fields, unquote
from aiostream_mr.inline.primitives import U64, Bytes, I64s, Size, bytes_of, find_byte, i64s_at
from aiostream_mr.inline.words import (
    LF,
    MINUS,
    PADDING,
    POINT,
    QUOTE,
    SPACE,
    TAB,
    ZERO,
    mix,
    scrambled,
)
from aiostream_mr.shuffle.inline.batch import BODIES_END, BODIES_START, batch_words
from aiostream_mr.shuffle.inline.encoder import KeyEncoder
from aiostream_mr.shuffle.inline.general_number import long_double_bytes, put_general
from aiostream_mr.shuffle.inline.sortable import (
    end_part,
    invert_bytes,
    is_digit,
    put_byte,
    put_decimal,
    put_padded_text,
    put_text,
    skip_digits,
)
from aiostream_mr.shuffle.inline.version import is_letter, put_version, version_ranks

# A key is five numbers. Fields and characters count from 1; 0 for either end means "the last".
FIRST_FIELD: Final = 0
FIRST_CHARACTER: Final = 1
LAST_FIELD: Final = 2
LAST_CHARACTER: Final = 3
FLAGS: Final = 4
KEY_FIELDS: Final = 5

REVERSE: Final = 1
NUMERIC: Final = 2
HUMAN: Final = 4
FOLD_CASE: Final = 8
DICTIONARY: Final = 16
PRINTABLE: Final = 32
START_BLANKS: Final = 64
END_BLANKS: Final = 128
# Ours: the key is followed by a separator, so it sorts as it does in front of further fields.
AS_PREFIX: Final = 256
GENERAL: Final = 512
MONTH: Final = 1024
VERSION: Final = 2048
RANDOM: Final = 4096

SMALL_K: Final = 107
# A part takes at most so many bytes for each of its source's, with what it needs while it is made.
PART_GROWTH: Final = 5
PART_ROOM: Final = 64


@cython.cfunc
@cython.inline
@cython.nogil
def folded(byte: Size, flags: Size) -> Size:
    return byte - 32 if flags & FOLD_CASE and 97 <= byte <= 122 else byte


@cython.cfunc
@cython.inline
@cython.nogil
def is_ignored(byte: Size, flags: Size) -> cython.bint:
    if flags & DICTIONARY:
        return not (is_digit(byte) or is_letter(byte) or is_blank(byte))
    return flags & PRINTABLE != 0 and not SPACE <= byte <= 126


@cython.final
@cython.cclass
class TabKeyEncoder(KeyEncoder):
    """The default order: by the text before the first tab, then by the whole line.

    That is plain byte order unless a key holds a byte below tab, so only such lines get a sort
    key. In it each of those bytes stands behind an LF, which no line holds and which follows tab.
    """

    def is_needed(self, batch: memoryview) -> bool:
        data: Bytes = bytes_of(batch)
        end: Size = batch_words(data)[BODIES_END]
        lowest: cython.uchar = TAB
        at: Size
        with cython.nogil:
            for at in range(BODIES_START, end):
                lowest = min(lowest, data[at])
        return lowest < TAB

    @cython.cfunc
    @cython.nogil
    def put_key(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> Size:
        end = find_byte(data, start, end, TAB)
        at: Size = start
        while at < end and data[at] > TAB:
            at += 1
        if at == end:
            return to
        if to + 2 * (end - start) + 1 > limit:
            return -1
        for at in range(start, end):
            if data[at] < TAB:
                out[to] = LF
                to += 1
            out[to] = data[at] + (LF if data[at] < TAB else 0)
            to += 1
        return end_part(out, to)


@cython.final
@cython.cclass
class FieldKeyEncoder(KeyEncoder):
    memory: list[memoryview]
    is_csv: cython.bint
    newline: Bytes
    keys: I64s
    key_count: Size
    separator: Bytes
    separator_length: Size
    units: Bytes
    months: Bytes
    ranks: Bytes
    seed: U64
    number_bytes: Size
    point: Size

    def __init__(
        self, keys: Sequence[Sequence[int]], separator: bytes, is_csv: bool, seed: int
    ) -> None:
        KeyEncoder.__init__(self)
        self.memory, self.is_csv, self.seed = [], is_csv, seed
        self.key_count, self.separator_length = len(keys), len(separator)
        numbers = array("q", [number for key in keys for number in key]).tobytes()
        self.keys = i64s_at(self.held(numbers), 0, KEY_FIELDS * self.key_count)
        self.separator, self.newline = self.held(separator), self.held(b"\n")
        self.units = self.held(bytes([b"KMGTPEZYRQ".find(byte) + 1 for byte in range(256)]))
        self.months = self.held(b"janfebmaraprmayjunjulaugsepoctnovdec")
        for key in keys:
            if key[FLAGS] & VERSION:
                self.ranks = self.held(version_ranks())
            if key[FLAGS] & GENERAL:
                from locale import localeconv

                self.number_bytes = long_double_bytes()
                self.point = localeconv()["decimal_point"].encode()[0]

    @cython.cfunc
    def held(self, table: bytes) -> Bytes:
        view: memoryview = memoryview(table)
        self.memory.append(view)
        return bytes_of(view)

    @cython.cfunc
    @cython.nogil
    def put_key(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> Size:
        if not self.is_csv or find_byte(data, start, end, QUOTE) == end:
            return self.put_fields(out, to, limit, data, start, end, self.separator, 0)
        # Two unquoted copies go at the end of the room. One has the values. The other, in which
        # fields are found, has an LF for each separator that was outside quotes.
        shift: Size = end - start
        marked: Size = limit - 2 * shift
        if marked - PADDING < to:
            return -1
        end = unquote(out, marked, data, start, end, self.separator[0])
        return self.put_fields(out, to, marked - PADDING, out, marked, end, self.newline, shift)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_fields(
        self,
        out: Bytes,
        to: Size,
        limit: Size,
        data: Bytes,
        start: Size,
        end: Size,
        mark: Bytes,
        shift: Size,
    ) -> Size:
        """Fields are divided by mark. Their text lies `shift` bytes further on."""
        # Keys mostly come in field order, so each search starts where the last one ended.
        width: Size = self.separator_length
        field: Size = 1
        field_start: Size = start
        number: Size
        for number in range(self.key_count):
            key: Size = number * KEY_FIELDS
            flags: Size = self.keys[key + FLAGS]
            if self.keys[key + FIRST_FIELD] < field:
                field, field_start = 1, start
            field_start = skip_fields(
                data, field_start, end, mark, width, self.keys[key + FIRST_FIELD] - field
            )
            field = self.keys[key + FIRST_FIELD]
            first: Size = (
                self.past_blanks(data, field_start, end) if flags & START_BLANKS else field_start
            )
            first = min(end, first + self.keys[key + FIRST_CHARACTER] - 1)
            last: Size = end
            if self.keys[key + LAST_FIELD]:
                if self.keys[key + LAST_FIELD] < field:
                    field, field_start = 1, start
                field_start = skip_fields(
                    data, field_start, end, mark, width, self.keys[key + LAST_FIELD] - field
                )
                field = self.keys[key + LAST_FIELD]
                if self.keys[key + LAST_CHARACTER]:
                    last = (
                        self.past_blanks(data, field_start, end)
                        if flags & END_BLANKS
                        else field_start
                    )
                    last = min(end, last + self.keys[key + LAST_CHARACTER])
                else:
                    last = field_end(data, field_start, end, mark, width)
                    field, field_start = field + 1, min(end, last + width)
            last = max(first, last)
            growth: Size = PART_GROWTH if flags & (VERSION | RANDOM) else 2
            if to + growth * (last - first + width) + PART_ROOM > limit:
                return -1
            part: Size = to
            to = self.put_part(out, to, data, first + shift, last + shift, flags)
            if flags & REVERSE:
                invert_bytes(out, part, to)
        return to

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def past_blanks(self, data: Bytes, at: Size, end: Size) -> Size:
        return skip_blanks(data, at, find_byte(data, at, end, LF) if self.is_csv else end)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_part(
        self, out: Bytes, to: Size, data: Bytes, start: Size, end: Size, flags: Size
    ) -> Size:
        if flags & GENERAL:
            return put_general(out, to, data, start, end, self.number_bytes, self.point)
        if flags & MONTH:
            out[to] = 1 + self.month(data, skip_blanks(data, start, end), end)
            return end_part(out, to + 1)
        if flags & (VERSION | RANDOM):
            return self.put_filtered(out, to, data, start, end, flags)
        if flags & (NUMERIC | HUMAN):
            start = skip_blanks(data, start, end)
            if flags & HUMAN:
                out[to] = 128 + self.unit_order(data, start, end, flags)
                to += 1
            return put_decimal(out, to, data, start, end)
        if flags & (FOLD_CASE | DICTIONARY | PRINTABLE):
            at: Size
            for at in range(start, end):
                if not is_ignored(data[at], flags):
                    to = put_byte(out, to, folded(data[at], flags))
            return end_part(out, to)
        to = put_padded_text(out, to, data, start, end)
        if flags & AS_PREFIX:
            return put_text(out, to - 1, self.separator, 0, self.separator_length)
        return to

    @cython.cfunc
    @cython.nogil
    def put_filtered(
        self, out: Bytes, to: Size, data: Bytes, start: Size, end: Size, flags: Size
    ) -> Size:
        """Write a version or a hash of the bytes that count, which are copied past the part."""
        first: Size = to + (PART_GROWTH - 1) * (end - start) + PART_ROOM
        last: Size = first
        at: Size
        for at in range(start, end):
            if not is_ignored(data[at], flags):
                out[last] = folded(data[at], flags)
                last += 1
        if not flags & RANDOM:
            return put_version(out, to, out, first, last, self.ranks)
        hashed: U64 = scrambled(self.seed)
        for at in range(first, last):
            hashed = mix(hashed, out[at] + 1)
        hashed = scrambled(hashed)
        for at in range(8):
            to = put_byte(out, to, cython.cast(Size, hashed >> 8 * at & 0xFF))
        return put_text(out, to, out, first, last)

    @cython.cfunc
    @cython.nogil
    def month(self, data: Bytes, at: Size, end: Size) -> Size:
        """Return its number from 1, or 0 for other text."""
        number: Size
        for number in range(12 if at + 3 <= end else 0):
            same: Size = 0
            while same < 3 and data[at + same] | 32 == self.months[3 * number + same]:
                same += 1
            if same == 3:
                return number + 1
        return 0

    @cython.cfunc
    @cython.nogil
    def unit_order(self, data: Bytes, start: Size, end: Size, flags: Size) -> Size:
        """Return 1 for 2K, -2 for -3M, and 0 for a number that is zero or has no unit."""
        negative: cython.bint = start < end and data[start] == MINUS
        unit: Size = skip_digits(data, start + negative, end)
        if unit < end and data[unit] == POINT:
            unit = skip_digits(data, unit + 1, end)
        while start < unit and data[start] <= ZERO:
            start += 1
        if start == unit or unit == end:
            return 0
        order: Size = 1 if data[unit] == SMALL_K else self.units[folded(data[unit], flags)]
        return -order if negative else order


@cython.final
@cython.cclass
class PlainEncoder(KeyEncoder):
    """For the order of plain bytes, which needs no keys."""

    def is_needed(self, batch: memoryview) -> bool:
        return False

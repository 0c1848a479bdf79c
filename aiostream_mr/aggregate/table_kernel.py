"""Folds a map task's lines into a hash table, and writes that out as partial results.

An entry of the table is its key's length, its count, three words for each column that needs them,
and the key. Entries grow from the front of one buffer, and texts from its back. A slot is the
top of an entry's hash over the entry's first word.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import Final

import cython

from aiostream_mr.aggregate.inline.decimals import (
    DECIMAL_TEXT,
    DECIMAL_WORDS,
    NO_VALUE,
    clear_exact,
    fold_exact,
    parse_exact,
    put_exact,
)
from aiostream_mr.aggregate.inline.partials import (
    COUNT,
    DISTINCT,
    FIRST,
    MEAN,
    POSITION_TEXT,
    ROW_TAG,
    SLASH,
    SUM,
)
from aiostream_mr.inline.hashing import hash_record, same_bytes
from aiostream_mr.inline.kept import Kept
from aiostream_mr.inline.numbers import MAX_INTEGER_TEXT, put_integer
from aiostream_mr.inline.primitives import (
    I64,
    U64,
    Bytes,
    I64s,
    Size,
    U64s,
    bytes_of,
    copy,
    find_byte,
    i64s_at,
    load64,
    prefetch,
    u64s_at,
)
from aiostream_mr.inline.words import (
    LF,
    MASK32,
    PADDING,
    SPACE,
    copy_padded,
    first_flagged,
    flag_equal_bytes,
)

KEY_LENGTH: Final = 0
LINE_COUNT: Final = 1
ENTRY_WORDS: Final = 2
# The words of a text.
TEXT_START: Final = 0
TEXT_LENGTH: Final = 1
TEXT_ROOM: Final = 2
LOOKED_UP_AT_ONCE: Final = 32
FIRST_SLOT_BITS: Final = 10

# Why the loop stopped.
TAKEN: Final = 0
NO_OUTPUT_ROOM: Final = 1
CROWDED: Final = 2
TABLE_FULL: Final = 3
MISSING_FIELD: Final = 4
BAD_NUMBER: Final = 5


class BadLine(Exception):
    """Its arguments are the line, a field's number, and that field's text if it has one."""


@cython.final
@cython.cclass
class Table:
    functions: I64s
    fields: I64s
    columns: Size
    state_words: Size
    key_fields: Size
    separator: Size
    skips_empty: cython.bint
    allocate: object
    held: dict[str, memoryview]
    # The table
    slot_bytes: Bytes
    slots: U64s
    slot_bits: Size
    entries: Bytes
    words: I64s
    capacity: Size  # This and the next two are in words.
    used: Size
    texts_start: Size
    keys: Size
    # The block that is being taken, and the lines of it that are being looked up
    lines: Kept
    starts: I64s
    key_ends: I64s
    hashes: U64s
    at: Size
    to: Size
    bad_field: Size
    bad_start: Size
    # While the table is being written out
    position: Kept
    place: object
    flushes: Size
    next_entry: Size

    def __init__(
        self,
        columns: Sequence[tuple[int, int]],
        key_fields: Size,
        separator: Size,
        skips_empty: bool,
        place: tuple[int, int] | None,
        memory_bytes: Size,
        allocate: Callable[[int], memoryview],
    ) -> None:
        """A column is a function and a field. With a place, partial results tell theirs."""
        self.columns, self.key_fields, self.separator = len(columns), key_fields, separator
        self.skips_empty, self.place, self.allocate, self.held = skips_empty, place, allocate, {}
        for number, name in enumerate(["functions", "fields"]):
            self.held[name] = memoryview(array("q", [each[number] for each in columns]).tobytes())
        self.functions = i64s_at(bytes_of(self.held["functions"]), 0, self.columns)
        self.fields = i64s_at(bytes_of(self.held["fields"]), 0, self.columns)
        self.state_words = ENTRY_WORDS + DECIMAL_WORDS * len([c for c in columns if c[0] >= FIRST])
        most: Size = LOOKED_UP_AT_ONCE + 1
        self.starts = i64s_at(self.new("starts", 8 * most), 0, most)
        self.key_ends = i64s_at(self.new("key ends", 8 * most), 0, most)
        self.hashes = u64s_at(self.new("hashes", 8 * most), 0, most)
        self.lines, self.position, self.flushes = Kept(), Kept(), 0
        self.position.reserve(POSITION_TEXT)
        # An entry takes 3 words or more, and its slots up to 4 while they grow.
        self.make_entries(memory_bytes // 8 * (self.state_words + 1) // (self.state_words + 5))
        self.slot_bits = FIRST_SLOT_BITS
        self.empty()

    @cython.cfunc
    def new(self, name: str, size: Size) -> Bytes:
        view: memoryview = self.allocate(size)  # type: ignore[operator]
        self.held[name] = view
        return bytes_of(view)

    def make_entries(self, capacity: Size) -> None:
        self.entries, self.capacity = self.new("entries", 8 * capacity + PADDING), capacity
        self.texts_start = capacity
        self.words = i64s_at(self.entries, 0, capacity)

    def make_slots(self) -> None:
        self.slot_bytes = self.new("slots", 8 << self.slot_bits)
        self.slots = u64s_at(self.slot_bytes, 0, 1 << self.slot_bits)

    def empty(self) -> None:
        self.make_slots()
        self.texts_start = self.capacity
        self.used = 1  # An empty slot is 0, so no entry may start at word 0.
        self.keys, self.next_entry = 0, -1

    def step(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        """Take whole lines."""
        if self.next_entry >= 0:
            return at, self.flush(block, 0, buffer)[1]
        if not at:
            self.lines.reserve(len(block) + PADDING)
        source: Bytes = bytes_of(block)
        out: Bytes = bytes_of(buffer)
        end: Size = len(block)
        limit: Size = len(buffer)
        reason: Size = CROWDED
        self.at, self.to = at, 0
        while reason == CROWDED:
            with cython.nogil:
                if not self.at:
                    self.lines.keep(source, 0, end)  # Unlike the block, the copy is padded.
                reason = self.take(self.lines.data, end, out, limit)
            if reason == CROWDED:
                self.double_slots()
            elif reason == TABLE_FULL and not self.keys:
                self.make_entries(2 * self.capacity + PADDING)
                reason = CROWDED
        if reason >= MISSING_FIELD:
            line = bytes(block[self.at : find_byte(source, self.at, end, LF)])
            text = bytes(block[self.bad_start : self.next_mark(self.lines.data, self.bad_start)])
            raise BadLine(line, self.bad_field, text if reason == BAD_NUMBER else None)
        if reason == TABLE_FULL:
            self.next_entry = 0
            if not self.to:
                return self.step(block, self.at, buffer)
        return self.at, self.to

    def flush(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        """Write some of the table. Pass the block only once the table is empty."""
        if self.place is not None:
            text = memoryview(b"%08x%08x%08x" % (*self.place, self.flushes))  # type: ignore[misc]
            self.position.keep(bytes_of(text), 0, POSITION_TEXT)
        out: Bytes = bytes_of(buffer)
        limit: Size = len(buffer)
        entry: Size = max(1, self.next_entry)
        to: Size = 0
        with cython.nogil:
            while entry < self.used:
                end: Size = self.put_partial(out, to, limit, entry)
                if end < 0:
                    break
                to = end
                entry += self.state_words + (self.words[entry + KEY_LENGTH] + 7) // 8
        self.next_entry = entry
        if entry < self.used:
            return at, to
        self.flushes += 1
        self.empty()
        return len(block), to

    def double_slots(self) -> None:
        kept = self.held["slots"]
        old: U64s = self.slots
        count: Size = 1 << self.slot_bits
        self.slot_bits += 1
        self.make_slots()
        number: Size
        with cython.nogil:
            for number in range(count):
                slot: Size = self.home_of(old[number])
                while old[number] and self.slots[slot]:
                    slot = slot + 1 & 2 * count - 1
                if old[number]:
                    self.slots[slot] = old[number]
        del kept

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def home_of(self, hashed: U64) -> Size:
        return cython.cast(Size, hashed >> 64 - self.slot_bits)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def entry_in(self, slot: Size) -> Size:
        return cython.cast(Size, self.slots[slot] & MASK32)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def next_mark(self, data: Bytes, at: Size) -> Size:
        """Return where the field at `at` ends."""
        while True:
            word: U64 = load64(data, at)
            flags: U64 = flag_equal_bytes(word, self.separator) | flag_equal_bytes(word, LF)
            if flags:
                return at + first_flagged(flags)
            at += 8

    @cython.cfunc
    @cython.nogil
    def take(self, data: Bytes, end: Size, out: Bytes, limit: Size) -> Size:
        """Look up some lines at a time, so that their cache misses overlap."""
        starts: I64s = self.starts
        while self.at < end:
            if 2 * (self.keys + LOOKED_UP_AT_ONCE) > 1 << self.slot_bits:
                return CROWDED
            at: Size = self.at
            found: Size = 0
            while found < LOOKED_UP_AT_ONCE and at < end:
                line_end: Size = find_byte(data, at, end, LF)
                key_end: Size = at - 1
                for _ in range(self.key_fields):
                    if key_end == line_end:
                        key_end = -1
                        break
                    key_end = find_byte(data, key_end + 1, line_end, self.separator)
                starts[found], self.key_ends[found] = at, key_end
                self.hashes[found] = hash_record(data, at, max(0, key_end - at))
                prefetch(self.slot_bytes, 8 * self.home_of(self.hashes[found]))
                at, found = line_end + 1, found + 1
            starts[found] = at
            number: Size
            for number in range(found):
                entry: Size = self.entry_in(self.home_of(self.hashes[number]))
                prefetch(self.entries, 8 * entry)
                prefetch(self.entries, 8 * entry + 64)
            for number in range(found):
                reason: Size = self.take_line(data, number, out, limit)
                if reason != TAKEN:
                    self.at = starts[number]
                    return reason
            self.at = at
        return TAKEN

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def take_line(self, data: Bytes, number: Size, out: Bytes, limit: Size) -> Size:
        start: Size = self.starts[number]
        end: Size = self.starts[number + 1] - 1
        key_end: Size = self.key_ends[number]
        if self.skips_empty and (data[start] == self.separator or start == end):
            at: Size = start
            while data[at] == self.separator:
                at += 1
            if at == end:
                return TAKEN
        if key_end < 0:
            self.bad_field = self.key_fields
            return MISSING_FIELD
        if self.to + self.columns * 2 * (end - start + 2) + PADDING > limit:
            return NO_OUTPUT_ROOM
        if self.used + self.state_words * (2 + (end - start) // 8) + 4 > self.texts_start:
            return TABLE_FULL
        entry: Size = self.entry_for(data, start, key_end - start, self.hashes[number])
        self.words[entry + LINE_COUNT] += 1
        state: Size = entry + ENTRY_WORDS
        field: Size = self.key_fields
        first: Size = start
        last: Size = key_end
        column: Size
        for column in range(self.columns):
            function: Size = self.functions[column]
            if function == COUNT:
                continue
            if self.fields[column] < field or self.fields[column] <= self.key_fields:
                field, last = 0, start - 1
            while field < self.fields[column]:
                if last == end:
                    self.bad_field = self.fields[column]
                    return MISSING_FIELD
                first, field = last + 1, field + 1
                last = self.next_mark(data, first)
            if function == DISTINCT:
                self.put_value(out, data, start, key_end, column, first, last)
                continue
            if function >= SUM:
                low: Size = first
                high: Size = last
                while data[low] == SPACE and low < high:
                    low += 1
                while low < high and data[high - 1] == SPACE:
                    high -= 1
                floor: I64
                fraction: I64
                places: I64
                floor, fraction, places = parse_exact(data, low, high)
                if not fold_exact(self.words, state, function, floor, fraction, places):
                    if places == NO_VALUE:
                        self.bad_field, self.bad_start = field, first
                        return BAD_NUMBER
                    self.put_value(out, data, start, key_end, column, low, high)
            elif function != FIRST or self.words[entry + LINE_COUNT] == 1:
                self.keep_text(state, data, first, last - first)
            state += DECIMAL_WORDS
        return TAKEN

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def entry_for(self, data: Bytes, start: Size, length: Size, hashed: U64) -> Size:
        slot: Size = self.home_of(hashed)
        entry: Size
        while self.slots[slot]:
            entry = self.entry_in(slot)
            if (
                (self.slots[slot] ^ hashed) >> 32 == 0
                and self.words[entry + KEY_LENGTH] == length
                and same_bytes(self.entries, 8 * (entry + self.state_words), data, start, length)
            ):
                return entry
            slot = slot + 1 & (1 << self.slot_bits) - 1
        entry = self.used
        self.slots[slot] = hashed >> 32 << 32 | cython.cast(U64, entry)
        self.words[entry + KEY_LENGTH], self.words[entry + LINE_COUNT] = length, 0
        state: Size
        for state in range(entry + ENTRY_WORDS, entry + self.state_words, DECIMAL_WORDS):
            clear_exact(self.words, state)
        copy_padded(self.entries, 8 * (entry + self.state_words), data, start, length)
        self.used, self.keys = entry + self.state_words + (length + 7) // 8, self.keys + 1
        return entry

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def keep_text(self, state: Size, data: Bytes, start: Size, length: Size) -> cython.void:
        if length > self.words[state + TEXT_ROOM]:
            self.texts_start -= (length + 7) // 8
            self.words[state + TEXT_START] = 8 * self.texts_start
            self.words[state + TEXT_ROOM] = (length + 7) // 8 * 8
        self.words[state + TEXT_LENGTH] = length
        copy(self.entries, self.words[state + TEXT_START], data, start, length)

    @cython.cfunc
    @cython.nogil
    def put_value(
        self,
        out: Bytes,
        data: Bytes,
        start: Size,
        key_end: Size,
        column: Size,
        first: Size,
        last: Size,
    ) -> cython.void:
        to: Size = self.to + key_end - start
        copy_padded(out, self.to, data, start, key_end - start)
        out[to], out[to + 1] = self.separator, ROW_TAG + 1 + column
        copy_padded(out, to + 2, data, first, last - first)
        self.to = to + 3 + last - first
        out[self.to - 1] = LF

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_partial(self, out: Bytes, to: Size, limit: Size, entry: Size) -> Size:
        """Return where it ends, or -1 if it does not fit."""
        words: I64s = self.words
        length: Size = words[entry + KEY_LENGTH]
        limit -= PADDING + self.columns * (DECIMAL_TEXT + MAX_INTEGER_TEXT + 2)
        if to + length > limit:
            return -1
        copy_padded(out, to, self.entries, 8 * (entry + self.state_words), length)
        out[to + length], out[to + length + 1] = self.separator, ROW_TAG
        to += length + 2
        if self.position.length:
            copy(out, to, self.position.data, 0, POSITION_TEXT)
            to += POSITION_TEXT
        state: Size = entry + ENTRY_WORDS
        column: Size
        for column in range(self.columns):
            function: Size = self.functions[column]
            if function >= SUM:
                to = put_exact(out, to, words[state], words[state + 1], words[state + 2])
            elif function >= FIRST:
                length = words[state + TEXT_LENGTH]
                if to + length > limit:
                    return -1
                copy(out, to, self.entries, words[state + TEXT_START], length)
                to += length
            if function == MEAN:
                out[to] = SLASH
                to += 1
            if function in (COUNT, MEAN):
                to = put_integer(out, to, words[entry + LINE_COUNT])
            state += DECIMAL_WORDS * (function >= FIRST)
            out[to] = self.separator
            to += 1
        out[to - 1] = LF
        return to

"""Brings together the lines whose first fields are equal, and keeps their order."""

from collections.abc import Iterator
from typing import Final

import cython

from aiostream_mr.inline.fields import field_end, skip_blanks, unquote
from aiostream_mr.inline.primitives import (
    U64,
    Bytes,
    Size,
    U32s,
    bytes_of,
    compare,
    copy,
    find_byte,
    u32s_at,
)
from aiostream_mr.inline.words import GOLDEN, LF, MASK64, QUOTE

BYTES_PER_STRETCH: Final = 32  # Shorter lines fill the index before the batch is used up.
MOST_STRETCHES: Final = 2 * 1024 * 1024  # So that one huge line gets no huge index.


@cython.final
@cython.cclass
class ValueGroups:
    """A key is the values of a line's first fields, each with an LF after it.

    A stretch is some neighbouring lines with one key.
    """

    lines: memoryview
    separator: memoryview
    key_memory: memoryview
    index_memory: memoryview
    data: Bytes
    mark: Bytes
    mark_length: Size
    is_csv: cython.bint
    fields: Size
    keys: Bytes
    room: Size  # For stretches, and so for groups.
    table: U32s  # Group numbers, from 1, by hash.
    key_ends: U32s
    sizes: U32s
    stretch_ends: U32s
    stretch_groups: U32s
    groups: Size
    stretches: Size

    def __init__(
        self, lines: memoryview, fields: Size, separator: bytes, is_csv: cython.bint
    ) -> None:
        """With an empty separator, blanks divide the fields."""
        self.lines, self.separator = lines, memoryview(separator)
        self.data, self.mark = bytes_of(lines), bytes_of(self.separator)
        self.mark_length, self.is_csv, self.fields = len(separator), is_csv, fields
        self.room = min(len(lines) // BYTES_PER_STRETCH + 16, MOST_STRETCHES)
        self.key_memory = memoryview(bytearray(8 * self.room))
        self.index_memory = memoryview(bytearray(4 * (6 * self.room + 2)))
        index: Bytes = bytes_of(self.index_memory)
        self.table = u32s_at(index, 0, 2 * self.room)
        self.stretch_ends = u32s_at(index, 8 * self.room, self.room)
        self.stretch_groups = u32s_at(index, 12 * self.room, self.room)
        self.key_ends = u32s_at(index, 16 * self.room, self.room + 1)
        self.sizes = u32s_at(index, 20 * self.room + 4, self.room + 1)

    def each(self) -> Iterator[tuple[bytes, memoryview]]:
        """Yield keys with their lines. A key comes again if the index has filled up."""
        start: Size = 0
        size: Size = len(self.lines)
        end: Size
        group: Size
        while start < size:
            self.keys = bytes_of(self.key_memory)
            key_room: Size = len(self.key_memory)
            with cython.nogil:
                end = self.find_groups(start, size, key_room)
            if end == start:
                self.key_memory = memoryview(bytearray(2 * key_room))
                continue
            grouped = self.lines[start:end]
            if self.stretches > self.groups:
                grouped = memoryview(bytearray(end - start))
                out: Bytes = bytes_of(grouped)
                with cython.nogil:
                    self.gather(out, start)
            at: Size = 0
            for group in range(1, self.groups + 1):
                key = self.key_memory[self.key_ends[group - 1] : self.key_ends[group]]
                yield bytes(key), grouped[at : at + self.sizes[group]]
                at += self.sizes[group]
            start = end

    @cython.cfunc
    @cython.nogil
    def find_groups(self, at: Size, size: Size, key_room: Size) -> Size:
        """Index lines until there is no more room, and return where they end."""
        slot: Size
        for slot in range(2 * self.room):
            self.table[slot] = 0
        self.groups = self.stretches = 0
        group: Size = 0
        while at < size and self.stretches < self.room:
            end: Size = find_byte(self.data, at, size, LF)
            key: Size = self.key_ends[self.groups]
            key_end: Size = self.put_values(key, key_room, at, end)
            if key_end < 0:
                break
            if not (group and self.has_key(group, key, key_end)):
                group = self.group_of(key, key_end)
                self.stretch_groups[self.stretches] = group
                self.stretches += 1
            self.sizes[group] += end + 1 - at
            self.stretch_ends[self.stretches - 1] = at = end + 1
        return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_values(self, to: Size, limit: Size, at: Size, end: Size) -> Size:
        """Write a line's key. Return where that ends, or -1 if it does not fit."""
        data: Bytes = self.data
        is_quoted: cython.bint = self.is_csv and find_byte(data, at, end, QUOTE) < end
        if is_quoted:
            if to + 2 * (end - at) > limit:
                return -1
            end = unquote(self.keys, to, data, at, end, self.mark[0])
            data, at = self.keys, to
        _: Size
        for _ in range(self.fields):
            after: Size
            if is_quoted:
                after = find_byte(data, at, end, LF)
            else:
                at = at if self.mark_length else skip_blanks(data, at, end)
                after = field_end(data, at, end, self.mark, self.mark_length)
            if to + after - at >= limit:
                return -1
            copy(self.keys, to, data, at, after - at)
            to += after - at + 1
            self.keys[to - 1] = LF
            at = min(end, after + self.mark_length)
        return to

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def has_key(self, group: Size, key: Size, key_end: Size) -> cython.bint:
        start: Size = self.key_ends[group - 1]
        return self.key_ends[group] - start == key_end - key and not compare(
            self.keys, start, self.keys, key, key_end - key
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def group_of(self, key: Size, key_end: Size) -> Size:
        hashed: U64 = 0
        at: Size
        for at in range(key, key_end):
            hashed = (hashed ^ hashed >> 32 ^ self.keys[at]) * GOLDEN & MASK64
        slot: Size = cython.cast(Size, (hashed >> 32) * 2 * self.room >> 32)
        while self.table[slot]:
            if self.has_key(self.table[slot], key, key_end):
                return self.table[slot]
            slot = (slot + 1) % (2 * self.room)
        self.groups += 1
        self.table[slot] = self.groups
        self.key_ends[self.groups], self.sizes[self.groups] = key_end, 0
        return self.groups

    @cython.cfunc
    @cython.nogil
    def gather(self, out: Bytes, at: Size) -> cython.void:
        places: U32s = self.table  # It has done its work.
        places[0] = 0
        number: Size
        for number in range(1, self.groups):
            places[number] = places[number - 1] + self.sizes[number]
        for number in range(self.stretches):
            group: Size = self.stretch_groups[number] - 1
            length: Size = self.stretch_ends[number] - at
            copy(out, places[group], self.data, at, length)
            places[group] += length
            at += length

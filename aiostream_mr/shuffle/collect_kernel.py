"""Collects records into a batch, storing a repeated record once, with a count.

Records are LF-ended lines, or pairs: a key and a value, each after its 32-bit big-endian length.
"""

from typing import Final

import cython

from aiostream_mr.inline.hashing import hash_record, same_bytes
from aiostream_mr.inline.primitives import (
    U32,
    U64,
    Bytes,
    I64s,
    Size,
    U32s,
    U64s,
    bytes_of,
    copy,
    i64s_at,
    load64,
    prefetch,
    u32s_at,
    u64s_at,
)
from aiostream_mr.inline.records import next_record
from aiostream_mr.inline.words import LF, first_flagged, flag_equal_bytes
from aiostream_mr.shuffle.inline.batch import (
    BODIES_END,
    ROW_COST,
    ROW_COUNT,
    ROW_LENGTH,
    ROW_START,
    ROW_WORDS,
    ROWS_END,
    add_row,
    bodies_limit,
    row_count,
    start_batch,
)

# A slot of the hash table holds a row's number from 1, under 10 bits of its hash.
NUMBER_MASK: Final = 0x3FFFFF
TAG_MASK: Final = 0xFFC00000
MAX_BATCH_RECORDS: Final = 0x40000000  # Counts have 32 bits.
STEP_BYTES: Final = 65536
GROUP: Final = 256
STARTS: Final = GROUP + 10  # A word's worth of lines may be found past a group's end.
SHORT_LINE_BYTES: Final = 16
LAST_FLAG: Final = 0x8000000000000000


def record_size(block: memoryview, at: Size, pairs: cython.bint) -> int:
    return next_record(bytes_of(block), at, len(block), pairs) - at


@cython.final
@cython.cclass
class Collector:
    """Fills one buffer, whose tail is the hash table and whose front is the batch."""

    memory: memoryview
    data: Bytes
    words: U32s
    table: U32s
    table_bits: Size
    group_memory: memoryview
    starts: I64s
    hashes: U64s
    likely_rows: I64s
    pairs: cython.bint
    collapsing: cython.bint
    records = cython.declare(Size, visibility="readonly")

    def __init__(
        self,
        memory: memoryview,
        pairs: cython.bint,
        most_rows: Size,
        collapsing: cython.bint = True,
    ) -> None:
        self.memory, self.data, self.pairs = memory, bytes_of(memory), pairs
        self.table_bits = min(22, max(4, int(min(most_rows, len(memory) // 48)).bit_length()))
        slots: Size = 1 << self.table_bits
        size: Size = (len(memory) - 4 * slots) // 16 * 16
        self.table = u32s_at(self.data, size, slots)
        self.group_memory = memoryview(bytearray(8 * (2 * GROUP + STARTS)))
        self.hashes = u64s_at(bytes_of(self.group_memory), 0, GROUP)
        self.likely_rows = i64s_at(bytes_of(self.group_memory), 8 * GROUP, GROUP)
        self.starts = i64s_at(bytes_of(self.group_memory), 16 * GROUP, STARTS)
        self.records, self.collapsing = 0, collapsing
        slot: Size
        with cython.nogil:  # Even one word may have to wait for a huge page.
            self.words = start_batch(self.data, size)
            for slot in range(slots):
                self.table[slot] = 0

    def distinct(self) -> int:
        return row_count(self.words)

    def take(self, block: memoryview, at: Size) -> int:
        """Add whole records from block[at:] until the batch is full. Return where that was."""
        source: Bytes = bytes_of(block)
        end: Size = len(block)
        with cython.nogil:
            while at < end and not self.is_crowded():
                first: Size = next_record(source, at, end, self.pairs) - at
                room: Size = bodies_limit(self.words) - self.words[BODIES_END]
                if first > room or at + first > end:
                    break
                # Records are read from our copy, which is padded. Rows need their share of room.
                step: Size = max(first, min(end - at, room // 4, STEP_BYTES))
                start: Size = self.words[BODIES_END]
                copy(self.data, start, source, at, step)
                at += self.index(start, start + step) - start
                self.collapsing = self.collapsing and self.repeats_pay()
        return at

    @cython.cfunc
    @cython.nogil
    def is_crowded(self) -> cython.bint:
        if self.collapsing and self.table_room() <= 0:
            return True
        return self.records >= MAX_BATCH_RECORDS

    @cython.cfunc
    @cython.nogil
    def table_room(self) -> Size:
        return (3 << self.table_bits) // 4 - row_count(self.words)

    @cython.cfunc
    @cython.nogil
    def repeats_pay(self) -> cython.bint:
        """Few repeats show early even when many are to come, so the bar rises with the sample."""
        repeats: Size = self.records - row_count(self.words)
        sample: Size = self.records + self.words[BODIES_END] // 256  # Long records cost more.
        return sample < 4096 or repeats * (100 if self.records < 65536 else 8) > self.records

    @cython.cfunc
    @cython.nogil
    def index(self, at: Size, end: Size) -> Size:
        """Make rows for some of the whole records in data[at:end]. Return where they end."""
        ending: Size = 0 if self.pairs else 1
        are_short: cython.bint = False
        while True:
            most: Size = min((bodies_limit(self.words) + ROW_COST - end) // ROW_COST, GROUP)
            if self.collapsing:
                most = min(most, self.table_room())
            self.starts[0] = at
            found: Size = (
                self.find_short_lines(end, most) if are_short else self.find_records(end, most)
            )
            are_short = not self.pairs and self.starts[found] - at < found * SHORT_LINE_BYTES
            at = self.starts[found]
            self.records += found
            if self.collapsing:
                self.collapse(found, ending)
            else:
                number: Size
                for number in range(found):
                    start: Size = self.starts[number]
                    add_row(self.words, start, self.starts[number + 1] - start - ending, 0, 1)
            if found < GROUP:
                return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def find_records(self, end: Size, most: Size) -> Size:
        """Fill in `starts` after the first, for up to `most` whole records. Return how many."""
        found: Size = 0
        at: Size = self.starts[0]
        while found < most and at < end:
            at = next_record(self.data, at, end, self.pairs)
            if at > end:
                break
            found += 1
            self.starts[found] = at
        return found

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def find_short_lines(self, end: Size, most: Size) -> Size:
        """Do the same a word at a time, so that no search waits for the one before it."""
        data: Bytes = self.data
        starts: I64s = self.starts
        found: Size = 0
        at: Size = starts[0]
        while found < most and at < end:
            flags: U64 = flag_equal_bytes(load64(data, at), LF)
            for _ in range(2):  # With no branch, since lengths defeat prediction.
                starts[found + 1] = at + first_flagged(flags | LAST_FLAG) + 1
                found += flags != 0
                flags &= flags - 1
            while flags:
                found += 1
                starts[found] = at + first_flagged(flags) + 1
                flags &= flags - 1
            at += 8
        while found and (found > most or starts[found] > end):
            found -= 1
        return found

    @cython.cfunc
    @cython.nogil
    def collapse(self, found: Size, ending: Size) -> cython.void:
        """Look up a group of records a step at a time, so that their cache misses overlap."""
        data: Bytes = self.data
        words: U32s = self.words
        starts: I64s = self.starts
        hashes: U64s = self.hashes
        shift: Size = 64 - self.table_bits
        rows_end: Size = words[ROWS_END]
        number: Size
        for number in range(found):
            start: Size = starts[number]
            hashes[number] = hash_record(data, start, starts[number + 1] - start - ending)
            prefetch(data, 4 * (rows_end + cython.cast(Size, hashes[number] >> shift)))
        for number in range(found):
            row: Size = rows_end - ROW_WORDS * (self.table[hashes[number] >> shift] & NUMBER_MASK)
            self.likely_rows[number] = min(row, rows_end - ROW_WORDS)
            prefetch(data, 4 * row)
        for number in range(found):
            body: Size = words[self.likely_rows[number] + ROW_START]
            prefetch(data, body)
            prefetch(data, body + 15)  # The 16 bytes that are compared may span cache lines.
        for number in range(found):
            start = starts[number]
            self.count_or_add(start, starts[number + 1] - start - ending, hashes[number])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def count_or_add(self, start: Size, length: Size, hashed: U64) -> cython.void:
        words: U32s = self.words
        slot: Size = cython.cast(Size, hashed >> 64 - self.table_bits)
        tag: U32 = cython.cast(U32, hashed >> 8 & TAG_MASK)
        while self.table[slot]:
            if self.table[slot] & TAG_MASK == tag:
                row: Size = words[ROWS_END] - ROW_WORDS * (self.table[slot] & NUMBER_MASK)
                if words[row + ROW_LENGTH] == length and same_bytes(
                    self.data, words[row + ROW_START], self.data, start, length
                ):
                    words[row + ROW_COUNT] += 1
                    return
            slot = slot + 1 & (1 << self.table_bits) - 1
        kept: Size = words[BODIES_END]
        copy(self.data, kept, self.data, start, length)
        add_row(words, kept, length, 0, 1)
        self.table[slot] = tag | cython.cast(U32, row_count(words))

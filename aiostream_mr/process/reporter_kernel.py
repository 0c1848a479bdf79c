"""Takes reporter lines out of stderr, and adds up their counters."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import (
    I64,
    U64,
    Bytes,
    I64s,
    Size,
    bytes_of,
    compare,
    copy,
    find_byte,
    i64s_at,
    load64,
)
from aiostream_mr.inline.words import CR, LF, MASK32, MINUS, PLUS, SPACE, ZERO, mix

COMMA: Final = 44
NINE: Final = 57
MAX_AMOUNT: Final = 0x7FFFFFFFFFFFFFFF
COUNTER_WORD_BYTES: Final = 8
STATUS_WORD_BYTES: Final = 7

SLOTS: Final = 2048
SLOT_SHIFT: Final = 53
MAX_SUMS: Final = 1024
# The fields of a sum. Amounts are added in two halves, so that no total overflows.
NAME_START: Final = 0
NAME_END: Final = 1
HIGH_HALF: Final = 2
LOW_HALF: Final = 3
SLOT: Final = 4
SUM_FIELDS: Final = 5


@cython.final
@cython.cclass
class ReporterParser:
    """Each sift() replaces the public fields with what it found. Spans index the lines given."""

    ordinary_bytes = cython.declare(Size, visibility="readonly")
    malformed_count = cython.declare(Size, visibility="readonly")
    malformed_start = cython.declare(Size, visibility="readonly")
    malformed_end = cython.declare(Size, visibility="readonly")
    status_start = cython.declare(Size, visibility="readonly")  # Negative if there was none.
    status_end = cython.declare(Size, visibility="readonly")
    buffers: object
    words: Bytes
    prefix_bytes: Size
    slots: I64s
    sums: I64s
    sum_count: Size
    lines: Bytes

    def __init__(self, prefix: bytes) -> None:
        words: memoryview = memoryview(prefix + b"counter:status:")
        table: memoryview = memoryview(bytearray(8 * (SLOTS + MAX_SUMS * SUM_FIELDS)))
        self.buffers = (words, table)
        self.words = bytes_of(words)
        self.prefix_bytes = len(prefix)
        self.slots = i64s_at(bytes_of(table), 0, SLOTS)
        self.sums = i64s_at(bytes_of(table), 8 * SLOTS, MAX_SUMS * SUM_FIELDS)
        self.sum_count = 0

    def sift(self, lines: memoryview, start: Size, ordinary: memoryview) -> Size:
        """Copy ordinary lines from start on, each ending in LF. Return where to go on from.

        Lines end in LF, CRLF or CR, and the last must be whole.
        """
        self.lines = bytes_of(lines)
        target: Bytes = bytes_of(ordinary)
        end: Size = len(lines)
        with cython.nogil:
            self.reset()
            start = self.sift_lines(start, end, target)
        return start

    def counters(self) -> list[tuple[int, int, int]]:
        """Return the span of each distinct `GROUP,NAME`, and its total."""
        found = []
        at: Size
        for at in range(0, self.sum_count * SUM_FIELDS, SUM_FIELDS):
            high: object = self.sums[at + HIGH_HALF]
            total = (high << 32) + self.sums[at + LOW_HALF]  # type: ignore[operator]
            found.append((self.sums[at + NAME_START], self.sums[at + NAME_END], total))
        return found

    @cython.cfunc
    @cython.nogil
    def reset(self) -> cython.void:
        while self.sum_count:
            self.sum_count -= 1
            self.slots[self.sums[self.sum_count * SUM_FIELDS + SLOT]] = 0
        self.ordinary_bytes = 0
        self.malformed_count = 0
        self.status_start = -1

    @cython.cfunc
    @cython.nogil
    def sift_lines(self, at: Size, end: Size, target: Bytes) -> Size:
        next_lf: Size = -1
        next_cr: Size = -1
        while at < end and self.sum_count < MAX_SUMS:
            if next_lf < at:
                next_lf = find_byte(self.lines, at, end, LF)
            if next_cr < at:
                next_cr = find_byte(self.lines, at, end, CR)
            stop: Size = min(next_lf, next_cr)
            if not self.has_word(at, stop, 0, self.prefix_bytes):
                copy(target, self.ordinary_bytes, self.lines, at, stop - at)
                self.ordinary_bytes += stop - at + 1
                target[self.ordinary_bytes - 1] = LF
            elif not self.take_report(at + self.prefix_bytes, stop):
                self.malformed_count += 1
                self.malformed_start = at
                self.malformed_end = stop
            at = stop + 2 if next_lf == stop + 1 else stop + 1
        return min(at, end)

    @cython.cfunc
    @cython.nogil
    def has_word(self, at: Size, end: Size, word_at: Size, count: Size) -> cython.bint:
        return end - at >= count and compare(self.lines, at, self.words, word_at, count) == 0

    @cython.cfunc
    @cython.nogil
    def take_report(self, at: Size, end: Size) -> cython.bint:
        if self.has_word(at, end, self.prefix_bytes, COUNTER_WORD_BYTES):
            return self.take_counter(at + COUNTER_WORD_BYTES, end)
        if not self.has_word(at, end, self.prefix_bytes + COUNTER_WORD_BYTES, STATUS_WORD_BYTES):
            return False
        self.status_start = at + STATUS_WORD_BYTES
        self.status_end = end
        return True

    @cython.cfunc
    @cython.nogil
    def take_counter(self, at: Size, end: Size) -> cython.bint:
        while at < end and self.lines[at] <= SPACE:
            at += 1
        while at < end and self.lines[end - 1] <= SPACE:
            end -= 1
        name_end: Size = find_byte(self.lines, at, end, COMMA)
        if name_end < end:
            name_end = find_byte(self.lines, name_end + 1, end, COMMA)
        digits: Size = name_end + 1
        if digits >= end:
            return False
        negative: cython.bint = self.lines[digits] == MINUS
        if negative or self.lines[digits] == PLUS:
            digits += 1
        size: U64 = self.number(digits, end)
        most: U64 = MAX_AMOUNT
        if digits == end or size > (most + 1 if negative else most):
            return False
        sign: I64 = -1 if negative else 1
        found: Size = self.find_sum(at, name_end)
        self.sums[found + HIGH_HALF] += sign * cython.cast(I64, size >> 32)
        self.sums[found + LOW_HALF] += sign * cython.cast(I64, size & MASK32)
        return True

    @cython.cfunc
    @cython.nogil
    def number(self, at: Size, end: Size) -> U64:
        """Read digits. Anything else, or too many, gives a number beyond any amount."""
        size: U64 = 0
        most: U64 = MAX_AMOUNT
        while at < end:
            if self.lines[at] < ZERO or self.lines[at] > NINE or size > most // 10:
                return most + 2
            size = size * 10 + (self.lines[at] - ZERO)
            at += 1
        return size

    @cython.cfunc
    @cython.nogil
    def find_sum(self, start: Size, end: Size) -> Size:
        slot: Size = cython.cast(Size, self.hash_name(start, end) >> SLOT_SHIFT)
        found: Size
        while self.slots[slot]:
            found = (self.slots[slot] - 1) * SUM_FIELDS
            other: Size = self.sums[found + NAME_START]
            same_size: cython.bint = self.sums[found + NAME_END] - other == end - start
            if same_size and compare(self.lines, start, self.lines, other, end - start) == 0:
                return found
            slot = (slot + 1) & (SLOTS - 1)
        found = self.sum_count * SUM_FIELDS
        self.sum_count += 1
        self.slots[slot] = self.sum_count
        self.sums[found + NAME_START] = start
        self.sums[found + NAME_END] = end
        self.sums[found + HIGH_HALF] = 0
        self.sums[found + LOW_HALF] = 0
        self.sums[found + SLOT] = slot
        return found

    @cython.cfunc
    @cython.nogil
    def hash_name(self, at: Size, end: Size) -> U64:
        state: U64 = 0
        while at + 8 <= end:
            state = mix(state, load64(self.lines, at))
            at += 8
        while at < end:
            state = mix(state, self.lines[at])
            at += 1
        return state

"""Puts a batch's rows in order.

This is a most-significant-digit radix sort on cached keys. A key holds seven bytes of a body and
how many were left, up to MORE. Rows whose keys tie get new keys from deeper in their bodies.
"""

from typing import Final

import cython

from aiostream_mr.inline.primitives import (
    U64,
    Bytes,
    Size,
    U32s,
    U64s,
    bit_length,
    bytes_of,
    compare,
    load64,
    prefetch,
    u32s_at,
    u64s_at,
)
from aiostream_mr.inline.words import (
    PADDING,
    first_bytes,
    shared_length,
    swap_bytes,
)
from aiostream_mr.shuffle.inline.batch import (
    BODIES_END,
    ROW_LENGTH,
    ROW_START,
    ROW_WORDS,
    ROWS_END,
    batch_words,
    row_count,
)

KEY_BYTES: Final = 7
MORE: Final = 8
FEW: Final = 32
MAX_DIGIT_BITS: Final = 15
CACHED_ROWS: Final = 4096
ROWS_AHEAD: Final = 16


@cython.cfunc
@cython.inline
@cython.nogil
def digit_bits(rows: Size) -> Size:
    return max(8, min(bit_length(cython.cast(U64, rows | 1)), MAX_DIGIT_BITS))


@cython.final
@cython.cclass
class RowSorter:
    """Works in the room that the batch has left for it. `sort` fills in `order`."""

    counts_memory: memoryview
    data: Bytes
    words: U32s
    rows: Size
    keys: U64s
    spare_keys: U64s
    order: U32s
    spare_order: U32s
    stack: U32s
    stacked: Size
    counts: U32s

    def __init__(self, batch: memoryview) -> None:
        self.data = bytes_of(batch)
        self.words = batch_words(self.data)
        rows: Size = row_count(self.words)
        room: Size = (self.words[BODIES_END] + PADDING) // 8 * 8
        self.keys = u64s_at(self.data, room, rows)
        self.spare_keys = u64s_at(self.data, room + 8 * rows, rows)
        self.order = u32s_at(self.data, room + 16 * rows, rows)
        self.spare_order = u32s_at(self.data, room + 20 * rows, rows)
        self.stack = u32s_at(self.data, room + 24 * rows, rows // 2 * 3)
        buckets: Size = 1 << digit_bits(rows)
        self.counts_memory = memoryview(bytearray(4 * (buckets + FEW)))
        self.counts = u32s_at(bytes_of(self.counts_memory), 0, buckets + FEW)
        self.rows, self.stacked = rows, 0

    @cython.cfunc
    @cython.nogil
    def sort(self) -> cython.void:
        place: Size
        for place in range(self.rows):
            self.order[place] = self.words[ROWS_END] - (place + 1) * ROW_WORDS
        if self.is_in_order(1):
            return
        if self.is_in_order(-1):
            order: U32s = self.order
            for place in range(self.rows // 2):
                mirror: Size = self.rows - 1 - place
                order[place], order[mirror] = order[mirror], order[place]
            return
        self.load_keys(0, self.rows, 0)
        while self.stacked:
            self.stacked -= 3
            low: Size = self.stack[self.stacked]
            high: Size = self.stack[self.stacked + 1]
            depth: Size = self.stack[self.stacked + 2]
            if high - low <= FEW:
                self.sort_few(low, high, depth)
            else:
                self.distribute(low, high, depth)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def is_in_order(self, direction: Size) -> cython.bint:
        """Input is often sorted already, and where it is not, this soon finds out."""
        place: Size
        for place in range(1, self.rows):
            if self.compare_rows(self.order[place - 1], self.order[place], 0) * direction > 0:
                return False
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def compare_rows(self, left: Size, right: Size, depth: Size) -> Size:
        """Compare bodies that agree up to depth. The result is negative, zero or positive."""
        words: U32s = self.words
        surplus: Size = words[left + ROW_LENGTH]
        surplus -= words[right + ROW_LENGTH]
        shared: Size = min(words[left + ROW_LENGTH], words[right + ROW_LENGTH]) - depth
        left_at: Size = words[left + ROW_START] + depth
        order: Size = compare(
            self.data, left_at, self.data, words[right + ROW_START] + depth, shared
        )
        return order if order else surplus

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def push(self, low: Size, high: Size, depth: Size) -> cython.void:
        self.stack[self.stacked] = low
        self.stack[self.stacked + 1] = high
        self.stack[self.stacked + 2] = depth
        self.stacked += 3

    @cython.cfunc
    @cython.nogil
    def load_keys(self, low: Size, high: Size, depth: Size) -> cython.void:
        """Give new keys to rows that agree up to depth, and put them up for sorting."""
        data: Bytes = self.data
        words: U32s = self.words
        place: Size
        if high - low <= CACHED_ROWS:
            # In loops of their own, the cache misses overlap.
            for place in range(low, high):
                prefetch(data, 4 * self.order[place])
            for place in range(low, high):
                prefetch(data, words[self.order[place] + ROW_START] + depth)
                prefetch(data, words[self.order[place] + ROW_START] + depth + 24)
        depth += self.shared_bytes(low, high, depth)
        for place in range(low, high):
            if high - low > CACHED_ROWS and place + 2 * ROWS_AHEAD < high:
                self.fetch_ahead(place, ROWS_AHEAD, depth)
            row: Size = self.order[place]
            left: Size = words[row + ROW_LENGTH] - depth
            word: U64 = load64(data, words[row + ROW_START] + depth)
            word = swap_bytes(first_bytes(word, min(left, KEY_BYTES)))
            self.keys[place] = word | cython.cast(U64, min(left, MORE))
        self.push(low, high, depth)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def fetch_ahead(self, place: Size, step: Size, depth: Size) -> cython.void:
        prefetch(self.data, 4 * self.order[place + 2 * step])
        prefetch(self.data, self.words[self.order[place + step] + ROW_START] + depth)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def shared_bytes(self, low: Size, high: Size, depth: Size) -> Size:
        """Return how many more bytes all these rows share, if that is worth a pass to learn."""
        words: U32s = self.words
        first: Size = words[self.order[low] + ROW_START] + depth
        # Looking no further than we have come keeps wasted looks within a constant factor.
        shared: Size = min(words[self.order[low] + ROW_LENGTH] - depth, 128 + depth)
        place: Size = high - 1
        while place > low:
            if high - low > CACHED_ROWS and place - 2 * ROWS_AHEAD > low:
                self.fetch_ahead(place, -ROWS_AHEAD, depth)
            row: Size = self.order[place]
            shared = min(shared, words[row + ROW_LENGTH] - depth)
            shared = shared_length(
                self.data, first, self.data, words[row + ROW_START] + depth, shared
            )
            if shared < 4:
                return 0
            place -= 1
        return shared

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def break_tie(self, low: Size, high: Size, depth: Size) -> cython.void:
        if self.keys[low] & 0xFF != MORE:
            return
        if high - low > 2:
            self.load_keys(low, high, depth + KEY_BYTES)
            return
        # Most ties are between two rows, for which new keys cost more than one comparison.
        left: Size = self.order[low]
        right: Size = self.order[low + 1]
        is_swapped: cython.bint = self.compare_rows(left, right, depth + KEY_BYTES) > 0
        self.order[low + is_swapped], self.order[low + 1 - is_swapped] = left, right

    @cython.cfunc
    @cython.nogil
    def distribute(self, low: Size, high: Size, depth: Size) -> cython.void:
        """Split the rows into buckets by the highest bits in which their keys differ."""
        keys: U64s = self.keys
        counts: U32s = self.counts
        first: U64 = keys[low]
        differing: U64 = 0
        place: Size
        for place in range(low, high):
            differing |= keys[place] ^ first
        if not differing:
            self.break_tie(low, high, depth)
            return
        bits: Size = digit_bits(high - low)
        shift: Size = max(0, bit_length(differing) - bits)
        # Only differing bits count, which keeps the digits small.
        mask: U64 = differing >> shift
        digit: Size
        for place in range(low, high):
            counts[FEW + (keys[place] >> shift & mask)] += 1
        buckets: Size = cython.cast(Size, mask) + 1
        start: Size = low
        for digit in range(FEW, FEW + buckets):
            size: Size = counts[digit]
            counts[digit] = start
            start += size
        for place in range(low, high):
            digit = FEW + cython.cast(Size, keys[place] >> shift & mask)
            to: Size = counts[digit]
            counts[digit] = to + 1
            self.spare_keys[to] = keys[place]
            self.spare_order[to] = self.order[place]
        self.take_spares(low, high)
        while low < high:
            end: Size = counts[FEW + (keys[low] >> shift & mask)]
            if end - low > FEW:
                self.push(low, end, depth)
            elif end - low > 1:
                self.sort_few(low, end, depth)
            low = end
        for digit in range(FEW, FEW + buckets):
            counts[digit] = 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def take_spares(self, low: Size, high: Size) -> cython.void:
        place: Size
        for place in range(low, high):
            self.keys[place] = self.spare_keys[place]
        for place in range(low, high):
            self.order[place] = self.spare_order[place]

    @cython.cfunc
    @cython.nogil
    def sort_few(self, low: Size, high: Size, depth: Size) -> cython.void:
        """Place each key by counting the smaller ones, which has no branch to mispredict."""
        keys: U64s = self.keys
        placed: U32s = self.counts  # How many keys of each rank have been placed.
        ties: Size = 0
        place: Size
        other: Size
        for place in range(low, high):
            key: U64 = keys[place]
            rank: Size = 0
            for other in range(low, high):
                rank += keys[other] < key
            to: Size = low + rank + placed[rank]
            ties |= placed[rank]
            placed[rank] += 1
            self.spare_keys[to] = key
            self.spare_order[to] = self.order[place]
        self.take_spares(low, high)
        place = low
        while ties and place < high:
            equal: Size = placed[place - low]
            if equal > 1:
                self.break_tie(place, place + equal, depth)
            place += equal
        for place in range(FEW):
            placed[place] = 0

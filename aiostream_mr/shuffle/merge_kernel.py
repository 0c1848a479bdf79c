"""Merges runs with a tree of losers and offset-value codes.

A code describes a body against a smaller one: which 6-byte word is the first to differ, and that
word. Two codes against the same body compare as their bodies do, so most matches compare two
integers however long a prefix the records share. Each node holds the loser of its match, coded
against the winner; on the last winner's path, all are therefore coded against the last output.
"""

from typing import Final

import cython

from aiostream_mr.inline.primitives import (
    U64,
    Bytes,
    BytesTable,
    I64s,
    Size,
    U64s,
    bytes_of,
    i64s_at,
    load64,
    prefetch,
    table_in,
    u64s_at,
)
from aiostream_mr.inline.words import (
    LF,
    MASK64,
    PADDING,
    copy_padded,
    first_bytes,
    load_big32,
    shared_length,
    store_big32,
    swap_bytes,
)
from aiostream_mr.shuffle.inline.entries import (
    INDEX_FIELDS,
    MARKS,
    MAX_HEADER,
    note_entry,
    read_header,
    write_header,
)

# What `fill` writes.
LINES: Final = 0
PAIRS: Final = 1
ENTRIES: Final = 2
# Why it stopped.
FULL: Final = 0
FINISHED: Final = 1
NEEDS_WINDOW: Final = 2
TOO_LONG: Final = 3

# A code is 12 bits of LAST_WORD + 1 - word number, 6 bytes, and how many of those are the body's.
WORD_BYTES: Final = 6
LAST_WORD: Final = 4093
EQUAL: Final = 0
EXHAUSTED: Final = 0xFFFFFFFFFFFFFFFF

# The state of a source. BODY is -1 once it is exhausted.
BODY: Final = 0
LENGTH: Final = 1
SKIP: Final = 2
COUNT: Final = 3
WINDOW_END: Final = 4
IS_LAST_WINDOW: Final = 5
STATE_FIELDS: Final = 8


@cython.cfunc
@cython.inline
@cython.nogil
def code_at(data: Bytes, body: Size, length: Size, shared: Size) -> U64:
    """Return the code of a body that differs from a smaller one after `shared` bytes."""
    number: U64 = cython.cast(U64, shared) // WORD_BYTES
    if number >= LAST_WORD:
        return cython.cast(U64, 1) << 52 | WORD_BYTES
    at: Size = cython.cast(Size, number) * WORD_BYTES
    used: Size = min(length - at, WORD_BYTES)
    word: U64 = swap_bytes(first_bytes(load64(data, body + at), used))
    return (LAST_WORD + 1 - number) << 52 | word >> 12 | cython.cast(U64, used)


@cython.final
@cython.cclass
class Merger:
    """Give every source a window with `show`, then call `fill` until it has FINISHED."""

    memory: memoryview
    table_memory: memoryview
    index: memoryview
    views: list[memoryview]
    windows: BytesTable
    states: I64s
    codes: U64s
    next_codes: U64s
    losers: I64s
    marks: I64s
    sources: Size
    form: Size
    started: cython.bint
    winner = cython.declare(Size, visibility="readonly")
    stopped = cython.declare(Size, visibility="readonly")
    resume_at = cython.declare(Size, visibility="readonly")  # In the window that ran out.

    def __init__(self, sources: Size, form: Size, index: memoryview) -> None:
        """`index` is filled in when the form is ENTRIES."""
        self.sources, self.form, self.index = sources, form, index
        self.memory = memoryview(bytearray(8 * (STATE_FIELDS + 3) * sources))
        self.table_memory = memoryview(bytearray(8 * sources))
        self.views = [self.memory] * sources
        self.windows = table_in(self.table_memory)
        self.codes = u64s_at(bytes_of(self.memory), 0, sources)
        self.losers = i64s_at(bytes_of(self.memory), 8 * sources, sources)
        self.next_codes = u64s_at(bytes_of(self.memory), 16 * sources, sources)
        self.states = i64s_at(bytes_of(self.memory), 24 * sources, STATE_FIELDS * sources)
        self.marks = i64s_at(bytes_of(index), 0, INDEX_FIELDS + MARKS)
        self.started, self.winner, self.stopped, self.resume_at = False, 0, FULL, 0

    def show(self, source: Size, window: memoryview, start: Size, end: Size, last: bool) -> None:
        """Let a source go on with window[start:end], which is padded and has a whole entry."""
        self.views[source] = window
        self.windows[source] = bytes_of(window)
        self.states[source * STATE_FIELDS + WINDOW_END] = end
        self.states[source * STATE_FIELDS + IS_LAST_WINDOW] = last
        if not self.step_to(source, start):
            raise ValueError("a window holds no whole entry")
        self.look_ahead(source)

    def take_long(self) -> tuple[memoryview, int, int]:
        """After TOO_LONG, return the winner's body, skip and count for the caller to write."""
        state: Size = self.winner * STATE_FIELDS
        body, length = self.states[state + BODY], self.states[state + LENGTH]
        skip, count = self.states[state + SKIP], self.states[state + COUNT]
        self.states[state + COUNT] = 0
        return self.views[self.winner][body : body + length], skip, count

    def fill(self, target: memoryview) -> int:
        """Write into target, which is padded. Return how many bytes; `stopped` says why."""
        out: Bytes = bytes_of(target)
        room: Size = len(target) - PADDING
        with cython.nogil:
            if not self.started:
                self.winner = self.play(1)
                self.started = True
            elif self.stopped == NEEDS_WINDOW:
                self.replay_in_full()
            filled: Size = self.merge(out, room)
        return filled

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def step_to(self, source: Size, at: Size) -> cython.bint:
        """Make the entry at `at` the source's current one. Return False if that needs a window."""
        states: I64s = self.states
        state: Size = source * STATE_FIELDS
        end: Size = states[state + WINDOW_END]
        if at >= end and states[state + IS_LAST_WINDOW]:
            states[state + BODY] = -1
            return True
        body: Size
        length: Size
        skip: Size
        count: Size
        body, length, skip, count = read_header(self.windows[source], at)
        if body + length > end:
            return False
        # The processor follows only a few streams by itself.
        prefetch(self.windows[source], body + length + 192)
        prefetch(self.windows[source], body + length + 256)
        states[state + BODY], states[state + LENGTH] = body, length
        states[state + SKIP], states[state + COUNT] = skip, count
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def match(self, node: Size, left: Size, right: Size, same: Size) -> Size:
        """Compare bodies that agree up to `same`. Leave the loser at node; return the winner."""
        left_body: Size = self.states[left * STATE_FIELDS + BODY]
        right_body: Size = self.states[right * STATE_FIELDS + BODY]
        left_length: Size = self.states[left * STATE_FIELDS + LENGTH]
        right_length: Size = self.states[right * STATE_FIELDS + LENGTH]
        left_data: Bytes = self.windows[left]
        right_data: Bytes = self.windows[right]
        shortest: Size = min(left_length, right_length)
        same += shared_length(
            left_data, left_body + same, right_data, right_body + same, shortest - same
        )
        left_wins: cython.bint = left_length <= right_length
        if same < shortest:
            left_wins = left_data[left_body + same] < right_data[right_body + same]
        loser: Size = right if left_wins else left
        self.losers[node] = loser
        if same == left_length and same == right_length:
            self.codes[node] = EQUAL
        else:
            state: Size = loser * STATE_FIELDS
            self.codes[node] = code_at(
                self.windows[loser], self.states[state + BODY], self.states[state + LENGTH], same
            )
        return left if left_wins else right

    @cython.cfunc
    @cython.nogil
    def match_in_full(self, node: Size, left: Size, right: Size) -> Size:
        if self.states[left * STATE_FIELDS + BODY] < 0:
            left, right = right, left
        if self.states[right * STATE_FIELDS + BODY] >= 0:
            return self.match(node, left, right, 0)
        self.losers[node], self.codes[node] = right, EXHAUSTED
        return left

    @cython.cfunc
    @cython.nogil
    def play(self, node: Size) -> Size:
        if node >= self.sources:
            return node - self.sources
        left: Size = self.play(2 * node)
        return self.match_in_full(node, left, self.play(2 * node + 1))

    @cython.cfunc
    @cython.nogil
    def replay_in_full(self) -> cython.void:
        """Replay without codes, since the last output went away with its window."""
        node: Size = (self.winner + self.sources) // 2
        while node:
            self.winner = self.match_in_full(node, self.winner, self.losers[node])
            node //= 2

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def replay(self, winner: Size, code: U64) -> Size:
        codes: U64s = self.codes
        losers: I64s = self.losers
        node: Size = (winner + self.sources) >> 1
        while node:
            other: U64 = codes[node]
            if other != code:
                # A swap by mask, since no predictor can guess the outcome.
                swap: U64 = (MASK64 * cython.cast(U64, other < code)) & MASK64
                swapped: Size = cython.cast(Size, cython.cast(U64, winner ^ losers[node]) & swap)
                losers[node] ^= swapped
                winner ^= swapped
                codes[node], code = max(code, other), min(code, other)
            elif code & 15 == WORD_BYTES:
                words: Size = min(LAST_WORD + 2 - cython.cast(Size, code >> 52), LAST_WORD)
                winner = self.match(node, winner, losers[node], words * WORD_BYTES)
            elif code != EXHAUSTED:
                codes[node] = EQUAL
            node >>= 1
        return winner

    @cython.cfunc
    @cython.nogil
    def merge(self, out: Bytes, room: Size) -> Size:
        states: I64s = self.states
        winner: Size = self.winner
        to: Size = 0
        self.stopped = FINISHED
        while states[winner * STATE_FIELDS + BODY] >= 0:
            state: Size = winner * STATE_FIELDS
            data: Bytes = self.windows[winner]
            body: Size = states[state + BODY]
            length: Size = states[state + LENGTH]
            skip: Size = states[state + SKIP]
            count: Size = states[state + COUNT]
            if self.form == PAIRS:
                key: Size = 4 + load_big32(data, body + skip)
                while count and to + length - skip < room:
                    copy_padded(out, to, data, body + skip, key)
                    store_big32(out, to + key, length - skip - key)
                    copy_padded(out, to + key + 4, data, body + skip + key, length - skip - key)
                    to += length - skip + 4
                    count -= 1
            elif self.form == LINES:
                while count and to + length - skip < room:
                    copy_padded(out, to, data, body + skip, length - skip)
                    to += length - skip
                    out[to] = LF
                    to += 1
                    count -= 1
            elif count and (to + MAX_HEADER + length < room or not to):
                note_entry(self.marks, length, skip, count)
                to = write_header(out, to, length, skip, count)
                if to + length >= room:
                    self.stopped = TOO_LONG
                    break
                copy_padded(out, to, data, body, length)
                to += length
                count = 0
            if count:
                states[state + COUNT] = count
                self.stopped = FULL if to else TOO_LONG
                break
            if not self.step_to(winner, body + length):
                self.stopped, self.resume_at = NEEDS_WINDOW, body + length
                break
            source: Size = winner
            winner = self.replay(source, self.next_codes[source])
            self.look_ahead(source)
        self.winner = winner
        return to

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def look_ahead(self, source: Size) -> cython.void:
        """Code the source's next entry against its current one, if it is in the window.

        No match needs that yet, so the processor can work on it while it plays them.
        """
        state: Size = source * STATE_FIELDS
        data: Bytes = self.windows[source]
        body: Size = self.states[state + BODY]
        length: Size = self.states[state + LENGTH]
        end: Size = self.states[state + WINDOW_END]
        code: U64 = EXHAUSTED
        if body >= 0 and body + length < end:
            header: tuple[Size, Size, Size, Size] = read_header(data, body + length)
            if header[0] + header[1] <= end:
                shared: Size = shared_length(data, body, data, header[0], min(length, header[1]))
                code = EQUAL if shared == header[1] else code_at(data, header[0], header[1], shared)
        self.next_codes[source] = code

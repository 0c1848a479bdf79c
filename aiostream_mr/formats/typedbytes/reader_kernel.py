"""Cuts a stream of typed bytes or raw bytes into pairs."""

from typing import Final

import cython

from aiostream_mr.blocks import MAX_RECORD_BYTES, MIB
from aiostream_mr.errors import InputError
from aiostream_mr.formats.inline.typed_codes import (
    CODE_LIST,
    CODE_LIST_END,
    CODE_MAP,
    CODE_STRING,
    CODE_VECTOR,
    MAX_NESTING,
)
from aiostream_mr.formats.inline.typed_items import fixed_width, holds_bytes
from aiostream_mr.inline.numbers import load_signed32
from aiostream_mr.inline.pairs import PAIR_OVERHEAD, put_item
from aiostream_mr.inline.primitives import I64, Bytes, I64s, Size, bytes_of, i64s_at

# Why a scan stops. These are negative, to tell them from positions.
OUTPUT_FULL: Final = -1
NEEDS_MORE: Final = -2
UNKNOWN_CODE: Final = -3
NEGATIVE_LENGTH: Final = -4
TOO_LONG: Final = -5
TOO_DEEP: Final = -6

# A list has no count, so it stands among the counts of open containers as this.
UNCOUNTED: Final = -1


@cython.final
@cython.cclass
class BinaryReader:
    """Keeps its place inside an unfinished pair, so that no byte is scanned twice.

    A token is a whole scalar, the head of a container, or the end of a list.
    """

    name: str
    is_typed: cython.bint
    longest: Size
    # Where the current pair starts in the stream. The next block must start there.
    offset = cython.declare(cython.longlong, visibility="readonly")
    scanned: Size  # The size of its tokens so far.
    key_size: Size  # 0 until the key is whole.
    is_whole: cython.bint
    depth: Size
    memory: memoryview
    items_left: I64s  # For each open container.

    def __init__(self, name: str, is_typed: bool) -> None:
        self.name, self.is_typed, self.longest = name, is_typed, MAX_RECORD_BYTES
        self.offset = self.scanned = self.key_size = self.depth = 0
        self.is_whole = False
        self.memory = memoryview(bytearray(8 * MAX_NESTING))
        self.items_left = i64s_at(bytes_of(self.memory), 0, MAX_NESTING)

    def step(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(block)
        out: Bytes = bytes_of(buffer)
        end: Size = len(block)
        limit: Size = len(buffer)
        to: Size = 0
        outcome: Size
        with cython.nogil:
            while True:
                outcome = self.scan_pair(data, at, end)
                if outcome >= 0 and to + self.scanned + PAIR_OVERHEAD > limit:
                    outcome = OUTPUT_FULL
                if outcome < 0:
                    break
                to = self.take_pair(out, to, data, at)
                at = outcome
        if outcome < NEEDS_MORE:
            problem = _describe(outcome, data[at + self.scanned])
            raise self.error(problem, self.offset + self.scanned)
        return (end if outcome == NEEDS_MORE else at), to

    def cut_short(self, leftover: Size) -> InputError:
        """Return the error for a stream that ends this far into a pair."""
        if leftover == self.key_size:
            return self.error("the last key has no value", self.offset)
        part = "value" if self.key_size else "key"
        return self.error(f"the data ends inside a {part}", self.offset + self.key_size)

    def error(self, problem: str, offset: int) -> InputError:
        protocol = "typed" if self.is_typed else "raw"
        return InputError(self.name, f"not valid {protocol} bytes: {problem}", offset)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def scan_pair(self, data: Bytes, start: Size, end: Size) -> Size:
        """Return where the pair ends, or why that is not known."""
        while not self.is_whole:
            at: Size = start + self.scanned
            if self.is_typed:
                at = self.scan_token(data, at, end, start + self.longest)
            else:
                at = skip_sized(data, at, end, start + self.longest)
            if at < 0:
                return at
            self.scanned = at - start
            if self.depth == 0 and self.key_size:
                self.is_whole = True
            elif self.depth == 0:
                self.key_size = self.scanned
        return start + self.scanned

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def take_pair(self, out: Bytes, to: Size, data: Bytes, at: Size) -> Size:
        header: Size = 0 if self.is_typed else 4
        to = put_item(out, to, data, at + header, at + self.key_size)
        to = put_item(out, to, data, at + self.key_size + header, at + self.scanned)
        self.offset += self.scanned
        self.scanned = self.key_size = 0
        self.is_whole = False
        return to

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def scan_token(self, data: Bytes, at: Size, end: Size, limit: Size) -> Size:
        """Return where the token ends. One that is cut short or wrong changes nothing."""
        if at == end:
            return NEEDS_MORE
        code: Size = data[at]
        if code == CODE_STRING or holds_bytes(code):
            at = skip_sized(data, at + 1, end, limit)
        elif fixed_width(code):
            at = advance(at, 1 + fixed_width(code), end, limit)
        elif code in (CODE_VECTOR, CODE_LIST, CODE_MAP):
            return self.open_container(data, at, end, limit)
        elif code == CODE_LIST_END and self.depth and self.items_left[self.depth - 1] == UNCOUNTED:
            at = advance(at, 1, end, limit)
            self.depth -= 1
        else:
            return UNKNOWN_CODE
        if at >= 0:
            self.count_item()
        return at

    @cython.cfunc
    @cython.nogil
    def open_container(self, data: Bytes, at: Size, end: Size, limit: Size) -> Size:
        if self.depth == MAX_NESTING:
            return TOO_DEEP
        code: Size = data[at]
        at = advance(at, 1 if code == CODE_LIST else 5, end, limit)
        if at < 0:
            return at
        count: I64 = UNCOUNTED
        if code != CODE_LIST:
            count = load_signed32(data, at - 4) * (2 if code == CODE_MAP else 1)
            if count < 0:
                return NEGATIVE_LENGTH
            if at + 2 * count > limit:  # No item is smaller than two bytes.
                return TOO_LONG
        if count:
            self.items_left[self.depth] = count
            self.depth += 1
        else:
            self.count_item()
        return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def count_item(self) -> cython.void:
        """Note a finished item, and close the containers that it completes."""
        while self.depth and self.items_left[self.depth - 1] != UNCOUNTED:
            self.items_left[self.depth - 1] -= 1
            if self.items_left[self.depth - 1]:
                break
            self.depth -= 1


@cython.cfunc
@cython.inline
@cython.nogil
def advance(at: Size, size: Size, end: Size, limit: Size) -> Size:
    if at + size > limit:
        return TOO_LONG
    return NEEDS_MORE if at + size > end else at + size


@cython.cfunc
@cython.inline
@cython.nogil
def skip_sized(data: Bytes, at: Size, end: Size, limit: Size) -> Size:
    """Pass a 32-bit length and that many bytes."""
    if at + 4 > end:
        return NEEDS_MORE
    length: Size = load_signed32(data, at)
    return NEGATIVE_LENGTH if length < 0 else advance(at, 4 + length, end, limit)


def _describe(problem: Size, code: Size) -> str:
    if problem == UNKNOWN_CODE:
        return f"no item starts with the code {code}"
    if problem == NEGATIVE_LENGTH:
        return "a length is negative"
    if problem == TOO_LONG:
        return f"a record is longer than the limit of {MAX_RECORD_BYTES // MIB} MiB"
    return f"containers are nested more than {int(MAX_NESTING)} deep"

"""The built-in mappers that swap pairs, or count words or matches."""

from re import Pattern
from typing import Final

import cython

from aiostream_mr.errors import RecordError
from aiostream_mr.inline.pairs import put_item, read_pair
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, copy, store64
from aiostream_mr.inline.words import CR, LF, SPACE, TAB, store_big32

FORM_FEED: Final = 12
BIG_ENDIAN_ONE: Final = 0x0100000000000000
COUNT_OVERHEAD: Final = 16


def invert(block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(buffer)
    end: Size = len(block)
    limit: Size = len(buffer)
    to: Size = 0
    key_end: Size
    value_end: Size
    with cython.nogil:
        while at < end:
            key_end, value_end = read_pair(data, at)[1], read_pair(data, at)[3]
            if to + value_end - at > limit:
                break
            copy(out, to, data, key_end, value_end - key_end)
            copy(out, to + value_end - key_end, data, at, key_end - at)
            to += value_end - at
            at = value_end
    return at, to


@cython.cfunc
@cython.inline
@cython.nogil
def put_counted(out: Bytes, to: Size, data: Bytes, start: Size, end: Size) -> Size:
    """Write the pair of some text and the LongWritable 1."""
    to = put_item(out, to, data, start, end)
    store_big32(out, to, 8)
    store64(out, to + 4, BIG_ENDIAN_ONE)
    return to + 12


@cython.cfunc
@cython.inline
@cython.nogil
def ends_word(byte: Size) -> cython.bint:
    return byte <= SPACE and byte in (SPACE, TAB, LF, CR, FORM_FEED)


@cython.final
@cython.cclass
class WordCounter:
    """Stops between any two words, so that a long line needs no larger buffer."""

    value_end: Size  # Of the value that a step stopped in, or 0.
    to: Size

    def __init__(self) -> None:
        self.value_end = 0

    def step(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(block)
        out: Bytes = bytes_of(buffer)
        end: Size = len(block)
        limit: Size = len(buffer)
        self.to = 0
        with cython.nogil:
            while at < end:
                if not self.value_end:
                    at, self.value_end = read_pair(data, at)[2], read_pair(data, at)[3]
                at = self.put_words(data, at, self.value_end, out, limit)
                if at < self.value_end:
                    break
                self.value_end = 0
        return at, self.to

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_words(self, data: Bytes, at: Size, end: Size, out: Bytes, limit: Size) -> Size:
        while at < end:
            start: Size = at
            while at < end and not ends_word(data[at]):
                at += 1
            if at > start:
                if self.to + at - start + COUNT_OVERHEAD > limit:
                    return start
                self.to = put_counted(out, self.to, data, start, at)
            at += 1
        return end


@cython.final
@cython.cclass
class MatchCounter:
    """Python's `re` needs the GIL, so this holds it."""

    pattern: Pattern[str]
    group: int
    text: str | None  # The value that a step stopped in.
    position: Size

    def __init__(self, pattern: Pattern[str], group: int) -> None:
        self.pattern, self.group, self.text = pattern, group, None

    def step(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        to: Size = 0
        search = self.pattern.search
        while at < len(block):
            _, _, start, end = read_pair(bytes_of(block), at)
            if self.text is None:
                self.text, self.position = str(block[start:end], "utf-8", "surrogateescape"), 0
            while self.position <= len(self.text) and (match := search(self.text, self.position)):
                if match[self.group] is None:
                    raise RecordError(f"RegexMapper: group {self.group} is absent from a match")
                found = memoryview(match[self.group].encode("utf-8", "surrogateescape"))
                if to + len(found) + COUNT_OVERHEAD > len(buffer):
                    return at, to
                to = put_counted(bytes_of(buffer), to, bytes_of(found), 0, len(found))
                # Unlike finditer, Java moves on after an empty match.
                self.position = max(match.end(), match.start() + 1)
            at, self.text = end, None
        return at, to

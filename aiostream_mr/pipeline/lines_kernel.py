"""What `sort -z`, `-m` and `-c` need beyond ordinary sort keys."""

import cython

from aiostream_mr.inline.kept import Kept
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, compare, copy, find_byte
from aiostream_mr.inline.words import LF, PADDING
from aiostream_mr.shuffle.inline.encoder import KeyEncoder


@cython.cfunc
@cython.inline
@cython.nogil
def order_against(kept: Bytes, length: Size, data: Bytes, start: Size, end: Size) -> Size:
    """The result is negative if data[start:end] comes before the kept bytes."""
    return compare(data, start, kept, 0, min(length, end - start)) or end - start - length


@cython.final
@cython.cclass
class Unshifting(KeyEncoder):
    """Makes the keys of records whose bytes up to LF have been lowered by one."""

    inner: KeyEncoder

    def __init__(self, inner: KeyEncoder) -> None:
        KeyEncoder.__init__(self)
        self.inner = inner

    @cython.cfunc
    @cython.nogil
    def put_key(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> Size:
        first: Size = limit - (end - start)
        if first - PADDING < to:
            return -1
        at: Size
        for at in range(end - start):
            out[first + at] = data[start + at] + (data[start + at] < LF)
        return self.inner.put_key(out, to, first - PADDING, out, first, limit)


@cython.final
@cython.cclass
class RunningMaximum(KeyEncoder):
    """Gives each record the greatest key so far, since a merge never reorders one file."""

    inner: KeyEncoder
    greatest: Kept

    def __init__(self, inner: KeyEncoder) -> None:
        KeyEncoder.__init__(self)
        self.inner, self.greatest = inner, Kept()

    def reserve(self, size: int) -> None:
        self.greatest.reserve(size)

    @cython.cfunc
    @cython.nogil
    def put_key(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> Size:
        last: Size = self.inner.put_key(out, to, limit, data, start, end)
        if last < 0 or max(last, to + self.greatest.length) > limit:
            return -1
        if order_against(self.greatest.data, self.greatest.length, out, to, last) >= 0:
            self.greatest.keep(out, to, last)
            return last
        copy(out, to, self.greatest.data, 0, self.greatest.length)
        return to + self.greatest.length


@cython.final
@cython.cclass
class Neighbours:
    """Compares the key of each line with that of the line before."""

    encoder: KeyEncoder
    lines: Kept
    before: Kept
    keys: Kept
    count = cython.declare(Size, visibility="readonly")  # Of the lines that it has seen.

    def __init__(self, encoder: KeyEncoder) -> None:
        self.encoder, self.count = encoder, 0
        self.lines, self.before, self.keys = Kept(), Kept(), Kept()

    def first_disorder(self, block: memoryview, is_strict: cython.bint) -> int:
        """Return where the first line that is out of order starts, or the block's length."""
        return self.scan(block, is_strict, False)

    def without_repeats(self, block: memoryview) -> memoryview:
        size = self.scan(block, False, True)
        return self.lines.memory[:size]

    def scan(self, block: memoryview, is_strict: cython.bint, drops: cython.bint) -> int:
        size: Size = len(block)
        self.lines.reserve(size + 2 * PADDING)
        self.lines.keep(bytes_of(block), 0, size)  # Unlike the block, the copy is padded.
        data: Bytes = self.lines.data
        at: Size = 0
        to: Size = 0
        while at < size:
            room: Size = len(self.keys.memory)
            with cython.nogil:
                while at < size:
                    end: Size = find_byte(data, at, size, LF)
                    last: Size = self.encoder.put_key(
                        self.keys.data, 0, room - PADDING, data, at, end
                    )
                    if last < 0:
                        break
                    order: Size = 1
                    if self.count:
                        order = order_against(
                            self.before.data, self.before.length, self.keys.data, 0, last
                        )
                    self.count += 1
                    if order < is_strict and not drops:
                        size = at
                        break
                    self.before.keep(self.keys.data, 0, last)
                    if drops and order:
                        copy(data, to, data, at, end + 1 - at)
                        to += end + 1 - at
                    at = end + 1
            if at < size:
                self.keys.reserve(2 * room)
                self.before.reserve(len(self.keys.memory))
        return to if drops else at

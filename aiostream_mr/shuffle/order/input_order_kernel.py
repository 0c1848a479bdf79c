"""Sort keys made from a record's place in the input: its split's place, and its own number."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import U64, Bytes, Size, store64
from aiostream_mr.inline.words import scrambled, swap_bytes
from aiostream_mr.shuffle.inline.encoder import KeyEncoder

POSITION_BYTES: Final = 16


@cython.final
@cython.cclass
class Numbering(KeyEncoder):
    """Breaks the ties of other keys by input order."""

    inner: KeyEncoder
    place: U64
    number: U64

    def __init__(self, inner: KeyEncoder, index: int, chunk: int) -> None:
        KeyEncoder.__init__(self)
        self.inner, self.place, self.number = inner, index << 32 | chunk, 0

    def reserve(self, size: int) -> None:
        self.inner.reserve(size)

    @cython.cfunc
    @cython.nogil
    def put_key(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> Size:
        to = self.inner.put_key(out, to, limit, data, start, end)
        if to < 0 or to + POSITION_BYTES > limit:
            return -1
        store64(out, to, swap_bytes(self.place))
        store64(out, to + 8, swap_bytes(self.number))
        self.number += 1
        return to + POSITION_BYTES


@cython.final
@cython.cclass
class Scrambling(KeyEncoder):
    salt: U64
    number: U64

    def __init__(self, seed: U64, index: U64, chunk: U64) -> None:
        KeyEncoder.__init__(self)
        self.salt, self.number = scrambled(scrambled(seed) ^ (index << 32 | chunk)), 0

    @cython.cfunc
    @cython.nogil
    def put_key(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> Size:
        if to + 8 > limit:
            return -1
        store64(out, to, scrambled(self.salt ^ scrambled(self.number)))
        self.number += 1
        return to + 8

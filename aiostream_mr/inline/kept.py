"""Bytes that a kernel remembers after their block has gone."""

import cython

from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, copy, load64


@cython.final
@cython.cclass
class Kept:
    memory: memoryview
    data: Bytes
    length: Size

    def __init__(self) -> None:
        self.memory = memoryview(bytearray(8))
        self.data, self.length = bytes_of(self.memory), 0

    def reserve(self, size: Size) -> None:
        if size > len(self.memory):
            larger = memoryview(bytearray(size + size // 4))
            larger[: self.length] = self.memory[: self.length]
            self.memory, self.data = larger, bytes_of(larger)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def keep(self, data: Bytes, start: Size, end: Size) -> cython.void:
        copy(self.data, 0, data, start, end - start)
        self.length = end - start

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def append(self, data: Bytes, start: Size, end: Size) -> cython.void:
        copy(self.data, self.length, data, start, end - start)
        self.length += end - start

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def shared_with(self, data: Bytes, start: Size, end: Size) -> Size:
        """Return how many leading bytes data[start:end] has in common with the kept ones."""
        most: Size = min(self.length, end - start)
        same: Size = 0
        while same + 8 <= most and load64(self.data, same) == load64(data, start + same):
            same += 8
        while same < most and self.data[same] == data[start + same]:
            same += 1
        return same

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def equals(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        if end - start != self.length:
            return False
        if self.length < 8:
            return self.shared_with(data, start, end) == self.length
        at: Size = self.length - 8  # Sorted neighbours mostly differ near their ends.
        while at > 0:
            if load64(self.data, at) != load64(data, start + at):
                return False
            at -= 8
        return load64(self.data, 0) == load64(data, start)

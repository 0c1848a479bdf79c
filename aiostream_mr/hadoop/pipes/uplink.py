"""What a binary says to us: records, counters, status, and that it is done."""

from collections.abc import Callable
from typing import NamedTuple

from aiostream_mr.blocks import BLOCK_BYTES, KIB, MAX_RECORD_BYTES, MIB, Blocks
from aiostream_mr.formats.pairs import Types, Writable
from aiostream_mr.formats.vint_kernel import vint_at
from aiostream_mr.hadoop.pipes import messages_kernel as kernel
from aiostream_mr.process.stderr import MAX_NAME_BYTES, shortened
from aiostream_mr.process.supervision import MAX_COUNTERS, Supervision
from aiostream_mr.shuffle.budget import allocate

STATUS, PROGRESS, DONE, REGISTER_COUNTER = 52, 53, 54, 55
FLOAT_BYTES = 4
# The types that a binary may emit, and the length of each that has a fixed one.
WIDTHS = {
    **dict.fromkeys((Writable.TEXT, Writable.BYTES), -1),
    **dict.fromkeys((Writable.BOOLEAN, Writable.BYTE), 1),
    **dict.fromkeys((Writable.INT, Writable.FLOAT), 4),
    **dict.fromkeys((Writable.LONG, Writable.DOUBLE), 8),
    Writable.NULL: 0,
}


class Shape(NamedTuple):
    """How a binary's records become pairs."""

    types: Types
    partitions: int = 0  # If not 0, each key goes behind its partition number.
    ignores_partition: bool = True


class BrokenProtocol(Exception):
    """Its text says what the binary did."""


class _Incomplete(Exception):
    pass


class _Fields:
    """Reads the fields of a message that the kernel leaves to Python."""

    def __init__(self, block: memoryview, at: int) -> None:
        self._block, self.at = block, at

    def number(self) -> int:
        number, self.at = vint_at(self._block, self.at)
        if self.at < 0:
            raise _Incomplete
        return number

    def take(self, length: int) -> bytes:
        if not 0 <= length <= MAX_RECORD_BYTES:
            raise _bad_length(length)
        start, self.at = self.at, self.at + length
        if self.at > len(self._block):
            raise _Incomplete
        return bytes(self._block[start : self.at])

    def text(self) -> bytes:
        return self.take(self.number())


def _bad_length(length: int) -> BrokenProtocol:
    limit = f"a record may have up to {MAX_RECORD_BYTES // MIB} MiB"
    return BrokenProtocol(f"sent a field with a length of {length} bytes, but {limit}")


class Uplink:
    def __init__(self, shape: Shape, supervision: Supervision) -> None:
        self._shape, self._supervision = shape, supervision
        widths = WIDTHS[shape.types.key], WIDTHS[shape.types.value]
        self._decoder = kernel.Decoder(shape.types, widths, *shape[1:])
        self.tally: Callable[[], tuple[int, int]] = self._decoder.tally
        self._inbox = allocate(BLOCK_BYTES)
        self._pairs = allocate(BLOCK_BYTES + KIB)
        self._filled = 0
        self._counters: dict[int, tuple[str, str]] = {}
        self._names: dict[tuple[str, str], tuple[str, str]] = {}  # Many ids may share one.
        self.is_done = False

    def pairs(self, blocks: Blocks) -> Blocks:
        """Yield whole pairs. What follows DONE is ignored. Raises BrokenProtocol."""
        for block in blocks:
            if not block:
                yield block
            while block and not self.is_done:
                count = min(len(room := self._room()), len(block))
                room[:count], block = block[:count], block[count:]
                yield from self._received(count)

    def _room(self) -> memoryview:
        if self._filled == len(self._inbox):
            full, self._inbox = self._inbox, allocate(2 * self._filled)
            self._inbox[: self._filled] = full
            self._pairs = allocate(len(self._inbox) + KIB)
        return self._inbox[self._filled :]

    def _received(self, count: int) -> Blocks:
        block, at = self._inbox[: self._filled + count], 0
        while not self.is_done:
            at, size, reason = self._decoder.decode(block, at, self._pairs)
            if size:
                yield self._pairs[:size]
            if reason == kernel.INCOMPLETE:
                break
            if reason == kernel.RARE:
                try:
                    at = self._take_rare(_Fields(block, at))
                except _Incomplete:
                    break
            elif reason != kernel.NO_ROOM:
                raise self._refusal(reason, self._decoder.bad_number)
        for number, amount in self._decoder.take_amounts():
            self._count(number, amount)
        self._filled = len(block) - at
        if at:
            self._inbox[: self._filled] = block[at:]

    def _take_rare(self, fields: _Fields) -> int:
        code = fields.number()
        if code == STATUS:
            self._supervision.status = shortened(fields.text().strip())
        elif code == PROGRESS:
            fields.take(FLOAT_BYTES)
        elif code == DONE:
            self.is_done = True
        elif code == REGISTER_COUNTER:
            self._register(fields.number(), fields.text(), fields.text())
        elif code == kernel.INCREMENT_COUNTER:
            self._count(fields.number(), fields.number())
        else:
            raise BrokenProtocol(f"sent a message with the unknown code {code}")
        return fields.at

    def _register(self, number: int, group: bytes, name: bytes) -> None:
        if len(group) + len(name) > MAX_NAME_BYTES:
            raise BrokenProtocol(f"gave a counter a name of over {MAX_NAME_BYTES} bytes")
        full = group.decode(errors="backslashreplace"), name.decode(errors="backslashreplace")
        if self._counters.setdefault(number, self._names.setdefault(full, full)) != full:
            raise BrokenProtocol(f"gave two counters the id {number}")
        self._decoder.add_counter(number)
        self._count(number, 0)

    def _count(self, number: int, amount: int) -> None:
        if number not in self._counters:
            raise BrokenProtocol(f"added to counter {number}, which it had not registered")
        if not self._supervision.add_to_counter(*self._counters[number], amount):
            raise BrokenProtocol(f"has over {MAX_COUNTERS:,} counters")

    def _refusal(self, reason: int, number: int) -> BrokenProtocol:
        if reason == kernel.BAD_LENGTH:
            return _bad_length(number)
        if reason == kernel.BAD_WIDTH:
            classes = " and ".join(kind.java_class for kind in self._shape.types)
            return BrokenProtocol(f"sent a field of {number} bytes in a record of {classes}")
        if last := self._shape.partitions:
            return BrokenProtocol(f"chose partition {number}, which is not from 0 to {last - 1}")
        return BrokenProtocol("has a partitioner of its own, so -partitioner must not be given")

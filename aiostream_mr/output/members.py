"""Compresses one file on all cores, as members that each stand alone."""

from collections import deque
from concurrent.futures import Future

from aiostream_mr.blocks import Blocks, Feed, in_memory
from aiostream_mr.flow.executor import EXECUTOR
from aiostream_mr.flow.flow import Flow
from aiostream_mr.flow.pool import waiting
from aiostream_mr.formats.lines import at_most
from aiostream_mr.output.base import MEMBER_BYTES, Compress, PartStyle


class Members:
    """The parts that are being written share the style's encoders."""

    def __init__(self, style: PartStyle) -> None:
        self._compress, self._encoders = style.compress, style.encoders
        self._writing: set[int] = set()

    def of(self, part: Flow[Feed]) -> Flow[Feed]:
        if not (compress := self._compress):
            return part
        return part.through(lambda feed: self._compressed(compress, _gathered(feed)))

    def of_nothing(self) -> bytes:
        """A file of no bytes would count as damaged."""
        return self._compress(memoryview(b"")) if self._compress else b""

    def _compressed(self, compress: Compress, members: Blocks) -> Blocks:
        pending: deque[Future[bytes]] = deque()
        is_empty = True

        def oldest() -> memoryview:
            with waiting():
                return memoryview(pending.popleft().result())

        self._writing.add(id(pending))
        try:
            for member in members:
                if not member:
                    yield member
                    continue
                is_empty = False
                while pending and len(pending) >= self._encoders // len(self._writing):
                    yield oldest()
                pending.append(EXECUTOR.submit(compress, member))
            while pending:
                yield oldest()
            if is_empty:
                yield memoryview(self.of_nothing())
        finally:
            self._writing.discard(id(pending))


def _gathered(feed: Feed) -> Blocks:
    """Yield blocks that may be kept, and that are cut at the same places on every run."""
    member = bytearray()
    for block in at_most(MEMBER_BYTES, in_memory(feed)):
        if not block:
            yield block
        room = MEMBER_BYTES - len(member)
        member += block[:room]
        if len(member) == MEMBER_BYTES:
            yield memoryview(member)
            member = bytearray(block[room:])
    if member:
        yield memoryview(member)

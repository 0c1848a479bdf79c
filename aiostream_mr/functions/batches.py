"""Calls a mapper with several lines at once, or so that a line that it fails on leaves no trace."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

from aiostream_mr.functions.current import task
from aiostream_mr.functions.emit_kernel import Emitter
from aiostream_mr.functions.link import Link
from aiostream_mr.functions.records import Text


class Batching:
    """With no size, the function takes a line rather than a list."""

    def __init__(self, blocks: Iterator[bytes], size: int | None) -> None:
        self._blocks, self._size = blocks, size
        self.current: list[str] | str | None = None  # For error messages.
        self.number = 0  # Of the current line, or the first of several.

    def run(self, function: Callable[..., object], emit: Callable[[object], None]) -> None:
        texts = (block[:-1].decode("utf-8", "surrogateescape") for block in self._blocks)
        lines, number = (line for text in texts for line in text.split("\n")), 1
        while batch := list(islice(lines, self._size or 1)):
            self.call(function, emit, batch, number)
            number += len(batch)

    def call(
        self,
        function: Callable[..., object],
        emit: Callable[[object], None],
        lines: list[str],
        number: int,
    ) -> None:
        self.current, self.number = lines if lines[1:] else lines[0], number
        results = function(lines.copy() if self._size else lines[0])
        # For a list of lines, a list can only mean several records.
        emit(iter(results) if self._size and isinstance(results, list) else results)


class Skipping(Batching):
    """Holds back each call's records and counts until it has succeeded."""

    def __init__(
        self, blocks: Iterator[bytes], size: int | None, allowed: int, form: Text, link: Link
    ) -> None:
        super().__init__(self._releasing(blocks), size)
        self._allowed, self._link, self._held = allowed, link, bytearray()
        self._emitter = Emitter(self._held.extend, form)
        self._counts = Counter(task._take_counts())
        self.is_due = False  # Another thread sets this, so that a slow function's records get out.

    def run(self, function: Callable[..., object], emit: Callable[[object], None]) -> None:
        super().run(function, self._emitter.emit_all)
        self.release()

    def call(
        self,
        function: Callable[..., object],
        emit: Callable[[object], None],
        lines: list[str],
        number: int,
    ) -> None:
        size = len(self._held)
        try:
            super().call(function, emit, lines, number)
        except Exception:
            if not self._allowed:
                raise
        else:
            self._emitter.flush()
            if task._counts:
                self._counts.update(task._take_counts())
            if self.is_due or len(self._held) > 2**16:
                self.release()
            return
        self._emitter.flush()
        del self._held[size:]
        task._take_counts()
        if lines[1:]:
            for offset, line in enumerate(lines):
                self.call(function, emit, [line], number + offset)
        else:
            self._allowed -= 1
            self._link.tell("skipped", lines[0].encode("utf-8", "surrogateescape") + b"\n")

    def release(self) -> None:
        if self._held:
            self._link.send(bytes(self._held))
        self._link.tell_counts(self._counts)
        self._held.clear()
        self._counts.clear()
        self.is_due = False

    def _releasing(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            yield block
            self.release()

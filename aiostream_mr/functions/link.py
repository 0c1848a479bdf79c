"""A worker's end of its frames, and of the lines that they carry."""

import _thread
import marshal
import os
import sys

from aiostream_mr import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any


class Link:
    def __init__(self) -> None:
        """Keep the records where neither the user's code nor its children can touch them."""
        self._source, self._sink = os.dup(0), os.dup(1)
        self._sending = _thread.allocate_lock()
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def request(self) -> "dict[str, Any]":
        """Wait for the next task. If the engine has none, exit."""
        _, size = self._head()
        return marshal.loads(self._exactly(size))  # type: ignore[no-any-return]

    def blocks(self, most: int, skipped: int, flush: "Callable[[], None]") -> "Iterator[bytes]":
        """Yield whole lines, after the skipped bytes. No output waits while we wait for input."""
        unfinished: list[bytes] = []
        while left := self._head()[1]:
            while left:
                data = self._read(min(left, most))
                left -= len(data)
                if skipped:
                    data, skipped = data[skipped:], max(0, skipped - len(data))
                if end := data.rfind(b"\n") + 1:
                    block, unfinished = b"".join([*unfinished, data[:end]]), []
                    yield block
                    flush()
                unfinished.append(data[end:])
        if any(unfinished):
            yield b"".join([*unfinished, b"\n"])

    def send(self, content: "bytes | memoryview", kind: bytes = frames.DATA) -> None:
        """Any thread may call this."""
        view = memoryview(frames.head(kind, len(content)) + content)
        with self._sending:
            while view:
                view = view[os.write(self._sink, view) :]

    def tell(self, subject: str, facts: "Any") -> None:
        self.send(marshal.dumps((subject, facts)), frames.MESSAGE)

    def tell_counts(self, counts: "Mapping[tuple[str, str], float]") -> None:
        if counts:
            self.tell("counts", [(str(group), str(name), n) for (group, name), n in counts.items()])

    def _head(self) -> tuple[bytes, int]:
        head = self._exactly(frames.HEAD_BYTES)
        return bytes(head[:1]), int.from_bytes(head[1:])

    def _exactly(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            data += self._read(min(size - len(data), 2**20))
        return data

    def _read(self, most: int) -> bytes:
        return os.read(self._source, most) or sys.exit()

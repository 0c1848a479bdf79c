"""Keeps a chunk of a stream where its task can read it, and read it again."""

import os
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress

from aiostream_mr.blocks import BLOCK_BYTES, POLL_SECONDS, FileBlock
from aiostream_mr.errors import MachineError, Stopped
from aiostream_mr.storage.reading import read_range


class Spool:
    """A scratch file that one thread fills while others read it."""

    def __init__(self, name: str, path: str) -> None:
        self._name, self.path = name, path
        self.length = 0  # It grows until the spool is sealed.
        self._changed = threading.Condition()
        self._sealed = self._discarded = False
        self._error: BaseException | None = None
        with self._scratch_errors():
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)

    def read(self, stop: threading.Event) -> Generator[memoryview | FileBlock, None, None]:
        """Yield the spool from its start, waiting for what has yet to be written."""
        buffer, start = memoryview(bytearray(BLOCK_BYTES)), 0
        with self._scratch_errors(), open(self.path, "rb", buffering=0) as file:
            while (end := self._wait_past(start, stop)) > start:
                yield from read_range(file.fileno(), start, end, buffer, stop)
                start = end

    def discard(self) -> None:
        """Delete the scratch file. It is safe to do so while the spool is being filled."""
        if not self._discarded:
            self._discarded = True
            with suppress(FileNotFoundError):
                os.unlink(self.path)

    def _wait_past(self, start: int, stop: threading.Event) -> int:
        with self._changed:
            while self.length == start and not self._sealed:
                if stop.is_set():
                    raise Stopped
                self._changed.wait(POLL_SECONDS)
            if self._error is not None:
                raise self._error
            return self.length

    def append(self, data: memoryview) -> None:
        while data and not self._discarded:
            with self._scratch_errors():
                count = os.write(self._descriptor, data)
            data = data[count:]
            with self._changed:
                self.length += count
                self._changed.notify_all()

    def seal(self, error: BaseException | None) -> None:
        with self._changed:
            if not self._sealed:
                self._sealed, self._error = True, error
                self._changed.notify_all()
                os.close(self._descriptor)

    @contextmanager
    def _scratch_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError) as error:
            problem = error.strerror if isinstance(error, OSError) else "it shrank"
            where = f"input {self._name} in scratch file {self.path}"
            raise MachineError(f"cannot keep {where}: {problem}") from None

"""Keeps a chunk of a stream where its task can read it."""

import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress

from aiostream_mr.blocks import BLOCK_BYTES, MIB, POLL_SECONDS, FileBlock
from aiostream_mr.errors import MachineError, Stopped
from aiostream_mr.flow.pool import waiting
from aiostream_mr.storage.reading import COPIED_TAIL_BYTES, read_range

RING_BYTES = 72 * MIB  # More than a usual chunk, so that those never wait for their reader.


class Spool:
    """A scratch file that one thread fills while others read it.

    Unless it is kept to be read again, it is a ring, whose writer waits for its one reader.
    """

    def __init__(self, name: str, path: str, is_kept: bool) -> None:
        self._name, self.path = name, path
        self._ring_bytes = sys.maxsize if is_kept else RING_BYTES
        self.length = self._passed = 0  # How much has been written, and read.
        self._is_sealed = self.is_discarded = False
        self._error: BaseException | None = None
        self._changed = threading.Condition()
        with self._scratch_errors():
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)

    def read(self, stop: threading.Event) -> Generator[memoryview | FileBlock, None, None]:
        """Yield the spool from its start, waiting for what has yet to be written."""
        buffer, at = memoryview(bytearray(BLOCK_BYTES)), 0
        with self._scratch_errors(), open(self.path, "rb", buffering=0) as file:
            while True:
                self._wait_until(lambda: self.length > at or self._is_sealed, stop)  # noqa: B023
                start = at % self._ring_bytes
                if not (size := min(self.length - at, self._ring_bytes - start, 4 * MIB)):
                    return
                yield from read_range(file.fileno(), start, start + size, buffer, stop)
                with self._changed:
                    self._passed = at = at + size
                    self._changed.notify_all()

    def wait_until_sealed(self, stop: threading.Event) -> None:
        self._wait_until(lambda: self._is_sealed, stop)

    def append(self, data: memoryview, stop: threading.Event) -> None:
        # Pages that were spliced may still be in the mapper's pipe.
        lead = self._ring_bytes - COPIED_TAIL_BYTES
        while data and not self.is_discarded:
            self._wait_until(lambda: self.length - self._passed < lead or self.is_discarded, stop)
            start = self.length % self._ring_bytes
            room = min(self._ring_bytes - start, max(1, lead - self.length + self._passed))
            with self._scratch_errors():
                count = os.pwrite(self._descriptor, data[:room], start)
            data = data[count:]
            with self._changed:
                self.length += count
                self._changed.notify_all()

    def seal(self, error: BaseException | None) -> None:
        with self._changed:
            if not self._is_sealed:
                self._is_sealed, self._error = True, error
                self._changed.notify_all()
                os.close(self._descriptor)

    def discard(self) -> None:
        """Delete the scratch file. It is safe to do so while the spool is being filled."""
        with self._changed:
            self.is_discarded = True
            self._changed.notify_all()
        with suppress(FileNotFoundError):
            os.unlink(self.path)

    def _wait_until(self, is_ready: Callable[[], bool], stop: threading.Event) -> None:
        if not is_ready():
            with waiting(), self._changed:
                while not self._changed.wait_for(is_ready, POLL_SECONDS):
                    if stop.is_set():
                        raise Stopped
        if self._error is not None:
            raise self._error

    @contextmanager
    def _scratch_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError) as error:
            problem = error.strerror if isinstance(error, OSError) else "it shrank"
            where = f"input {self._name} in scratch file {self.path}"
            raise MachineError(f"cannot keep {where}: {problem}") from None

"""One memory budget, shared by every task that sorts or merges."""

import mmap
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from aiostream_mr.blocks import MIB, POLL_SECONDS
from aiostream_mr.errors import Stopped
from aiostream_mr.flow.pool import waiting

HUGE_PAGE = 2 * MIB
MAX_SLOT_BYTES = 96 * MIB


def footprint(size: int) -> int:
    """Return what `allocate(size)` can come to occupy."""
    return size if size < HUGE_PAGE else -(-size // HUGE_PAGE) * HUGE_PAGE


def allocate(size: int) -> memoryview:
    """Return zeroed memory. A large piece costs only what is touched, until it is dropped."""
    if size < 65_536:
        return memoryview(bytearray(size))
    memory = mmap.mmap(-1, footprint(size), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if size >= HUGE_PAGE:
        # Faulting in small pages costs more than sorting what goes into them.
        with suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)[:size]


class MemoryBudget:
    """Sets `slot_bytes` aside for each running task to work in. The rest holds finished runs."""

    def __init__(self, limit_bytes: int, workers: int) -> None:
        self.limit_bytes, self.workers, self.reserved_bytes = limit_bytes, workers, 0
        self._changed = threading.Condition()
        self._debtors: list[threading.Event] = []

    @property
    def slot_bytes(self) -> int:
        share = self.limit_bytes // self.workers
        return min(share * 15 // 16, max(32 * MIB, share // 8), MAX_SLOT_BYTES)

    def shrink(self, size: int) -> None:
        """Give up memory that is used elsewhere, before any task has begun."""
        self.limit_bytes = max(self.limit_bytes - size, self.limit_bytes // 4)

    def try_reserve(self, size: int) -> bool:
        with self._changed:
            if self.reserved_bytes + size > self.limit_bytes - self.workers * self.slot_bytes:
                return False
            self.reserved_bytes += size
            return True

    def release(self, size: int) -> None:
        with self._changed:
            self.reserved_bytes -= size

    @contextmanager
    def overdraft(self, size: int, stop: threading.Event) -> Iterator[None]:
        """Make room for long records: within the budget if possible, else for one task at a time.

        A task is known by its stop event, and may hold several overdrafts.
        """
        if self.try_reserve(size):
            try:
                yield
            finally:
                self.release(size)
            return
        with waiting(), self._changed:
            while self._debtors and self._debtors[0] is not stop:
                if stop.is_set():
                    raise Stopped
                self._changed.wait(POLL_SECONDS)
            self._debtors.append(stop)
        try:
            yield
        finally:
            with self._changed:
                self._debtors.pop()
                self._changed.notify()

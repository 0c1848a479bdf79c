"""What a task attempt gives its programs, and what it learns of them while they run."""

import threading
from collections.abc import Callable, Container, Mapping

from aiostream_mr.blocks import BLOCK_BYTES
from aiostream_mr.process.child import Child
from aiostream_mr.process.watchdog import Watchdog

MAX_COUNTERS = 10_000


class Supervision:
    """One for each attempt, shared by its programs. Any thread may read it."""

    def __init__(
        self,
        *,
        folder: str,
        env: Mapping[str, str],
        stop: threading.Event,
        watchdog: Watchdog,
        on_stderr: Callable[[bytes], None],
        pipe_bytes: int = BLOCK_BYTES,
        block_bytes: int = BLOCK_BYTES,
        ok_statuses: Container[int] = (0,),
        reporter_prefix: bytes = b"reporter:",
        timeout: float | None = None,
    ) -> None:
        self.folder, self.env, self.stop, self.watchdog = folder, env, stop, watchdog
        self.pipe_bytes, self.block_bytes = pipe_bytes, block_bytes
        self.ok_statuses = ok_statuses  # Minus the signal for a signal.
        self.reporter_prefix = reporter_prefix
        self.on_stderr = on_stderr  # Gets whole lines, from each program's own thread.
        self.timeout = timeout  # How long a program may neither read, write nor report.
        self.status = ""
        self._counters: dict[tuple[str, str], int] = {}
        self._children: tuple[Child, ...] = ()
        self._lock = threading.Lock()

    @property
    def counters(self) -> dict[tuple[str, str], int]:
        """A copy of the totals so far, by group and name."""
        with self._lock:
            return self._counters.copy()

    @property
    def pids(self) -> list[int]:
        return [child.pid for child in self._children]

    def kill(self) -> None:
        self.stop.set()
        for child in self._children:
            child.kill()

    def add_child(self, child: Child) -> None:
        with self._lock:
            self._children += (child,)

    def remove_child(self, child: Child) -> None:
        with self._lock:
            self._children = tuple(other for other in self._children if other is not child)

    def add_to_counter(self, group: str, name: str, amount: int) -> bool:
        """Return False, adding nothing, if this would be one counter too many."""
        with self._lock:
            if len(self._counters) >= MAX_COUNTERS and (group, name) not in self._counters:
                return False
            self._counters[group, name] = self._counters.get((group, name), 0) + amount
            return True

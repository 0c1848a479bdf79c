"""What a task attempt gives its programs, and what it learns of them while they run."""

import threading
from collections import Counter
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field

from aiostream_mr.blocks import BLOCK_BYTES
from aiostream_mr.process.watchdog import Watchdog

MAX_COUNTERS = 10_000
SLOT_VARIABLE = "AIOMR_SLOT"


@dataclass(kw_only=True, eq=False, repr=False)
class Supervision:
    """One for each attempt, shared by its programs."""

    folder: str
    env: Mapping[str, str]
    watchdog: Watchdog
    on_stderr: Callable[[bytes], None]  # Gets whole lines, from any thread.
    pipe_bytes: int = BLOCK_BYTES
    buffer_bytes: int = BLOCK_BYTES  # For what a program writes.
    ok_statuses: Container[int] = (0,)  # Minus the signal for a signal.
    reporter_prefix: bytes = b"reporter:"
    timeout: float | None = None  # How long a program may neither read, write nor report.

    # Cancelling the attempt sets this, which ends any long step that it has in the pool.
    stop: threading.Event = field(default_factory=threading.Event)
    status: str = ""
    pids: set[int] = field(default_factory=set)
    counters: Counter[tuple[str, str]] = field(default_factory=Counter)
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def add_to_counter(self, group: str, name: str, amount: float) -> bool:
        """Return False, adding nothing, if this would be one counter too many."""
        with self._counting:
            if len(self.counters) >= MAX_COUNTERS and (group, name) not in self.counters:
                return False
            self.counters[group, name] += amount  # type: ignore[assignment]
            return True

"""Tells a binary that is asleep from one that is working in silence."""

import sys
import time
from contextlib import suppress

from aiostream_mr.process.child import Child

# CPU time is counted in ticks of 10 ms, so a shorter gap would prove nothing.
FIRST_GAP_SECONDS, LONGEST_GAP_SECONDS = 0.015, 0.1
RESTING_GAP_SECONDS = 1.0


class Rest:
    def __init__(self, child: Child) -> None:
        self._child = child
        self.interrupt()

    def interrupt(self) -> None:
        """Note that the binary has done something."""
        self._cpu_seconds: float | None = None
        self._since: float | None = None
        self._gap = FIRST_GAP_SECONDS
        self._next_look = time.monotonic() + self._gap

    @property
    def seconds_to_next_look(self) -> float:
        return max(0.0, self._next_look - time.monotonic())

    def seconds(self) -> float:
        """Return for how long the binary's processes have used no CPU, or 0."""
        if not self.seconds_to_next_look:
            self._look()
        return 0.0 if self._since is None else time.monotonic() - self._since

    def _look(self) -> None:
        before, self._cpu_seconds = self._cpu_seconds, self._child.session_cpu_seconds()
        if before == self._cpu_seconds and not self._awaits_a_core():
            self._since = self._since or time.monotonic() - self._gap
            self._gap = RESTING_GAP_SECONDS
        elif before is not None:
            self._since, self._gap = None, min(1.25 * self._gap, LONGEST_GAP_SECONDS)
        self._next_look = time.monotonic() + self._gap

    def _awaits_a_core(self) -> bool:
        import psutil

        if sys.platform == "linux":  # macOS calls a sleeping process running.
            with suppress(psutil.Error):
                return bool(psutil.Process(self._child.pid).status() == psutil.STATUS_RUNNING)
        return False

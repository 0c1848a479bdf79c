"""Tells a session that is asleep from one that is working in silence."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress


class IdleDetector:
    def __init__(self, session: int) -> None:
        self._session = session
        self._cpu_seconds: float | None = None
        self._busy_at = time.monotonic()

    def idle_seconds(self) -> float | None:
        """Return how long no process has used or wanted the CPU, or None if there are none.

        CPU time is counted in ticks of 10 ms, so looks must be further apart than that.
        """
        import psutil

        # macOS calls a sleeping process running.
        busy = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) if sys.platform == "linux" else ()
        cpu_seconds, statuses = 0.0, set()
        for pid in self._members():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                cpu_seconds += sum(process.cpu_times()[:4])
                statuses.add(process.status())
        if statuses <= {psutil.STATUS_ZOMBIE}:
            return None
        if cpu_seconds != self._cpu_seconds or statuses.intersection(busy):
            self._cpu_seconds, self._busy_at = cpu_seconds, time.monotonic()
            return 0.0
        return time.monotonic() - self._busy_at

    def kill_all(self) -> None:
        for pid in self._members():
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)

    def _members(self) -> Iterator[int]:
        import psutil

        for pid in psutil.pids():
            with suppress(OSError):
                if pid and os.getsid(pid) == self._session:
                    yield pid

"""Carries events to the job's callback, always on the loop's thread."""

import asyncio
import threading
import time
from collections.abc import Callable

from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.events import Event, Notice, Task, TaskStderr

ATTEMPT_STDERR_BYTES, JOB_STDERR_BYTES = 64 * KIB, MIB
REFILL_SECONDS = 60


class Allowance:
    """Grants a burst of bytes, and as many again in each REFILL_SECONDS."""

    def __init__(self, burst: int) -> None:
        self._burst, self._left, self._since = burst, float(burst), time.monotonic()
        self._lock = threading.Lock()

    def take(self, wanted: int) -> int:
        with self._lock:
            now = time.monotonic()
            earned = (now - self._since) * self._burst / REFILL_SECONDS
            self._left, self._since = min(self._burst, self._left + earned), now
            granted = min(wanted, int(self._left))
            self._left -= granted
            return granted


class EventSink:
    """An exception from the callback fails the job."""

    def __init__(self, on_event: Callable[[Event], object] | None) -> None:
        self._on_event = on_event
        self._loop = asyncio.get_running_loop()
        self._began = time.monotonic()
        self._stderr_allowance = Allowance(JOB_STDERR_BYTES)
        self._failure: asyncio.Future[Exception] = self._loop.create_future()

    @property
    def now(self) -> float:
        return time.monotonic() - self._began

    @property
    def is_heard(self) -> bool:
        return self._on_event is not None

    def tell(self, event: Event) -> None:
        if self._on_event and not self._failure.done():
            try:
                self._on_event(event)
            except Exception as error:
                self._failure.set_result(error)

    async def raise_on_failure(self) -> None:
        raise await asyncio.shield(self._failure)

    def raise_any_failure(self) -> None:
        if self._failure.done():
            raise self._failure.result()

    def notice(self, text: str) -> None:
        """Any thread may call this."""
        self._loop.call_soon_threadsafe(self.tell, Notice(text, self.now))

    def stderr_of(self, task: Task, attempt: int) -> Callable[[bytes], None]:
        """Return what any thread may call to pass on a bounded part of its lines."""
        allowance, has_warned = Allowance(ATTEMPT_STDERR_BYTES), False

        def pass_on(lines: bytes) -> None:
            nonlocal has_warned
            if not self._on_event:
                return
            granted = self._stderr_allowance.take(allowance.take(len(lines)))
            shown = lines[: lines.rfind(b"\n", 0, granted) + 1]
            if len(shown) < len(lines) and not has_warned:
                has_warned = True
                shown += b"(too much stderr: some of it is left out from here on)\n"
            if shown:
                event = TaskStderr(task, attempt, shown.decode(errors="replace"), self.now)
                self._loop.call_soon_threadsafe(self.tell, event)

        return pass_on

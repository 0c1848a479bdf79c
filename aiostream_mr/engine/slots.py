"""The right to run a task, which jobs on any thread and any loop may share."""

import asyncio
import heapq
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

# If no task anywhere has ended for this long, a job with none running stops waiting for one.
STALL_SECONDS = 2.0


class Cores:
    """Lets `count` tasks run at once, first come first served."""

    def __init__(self, count: int) -> None:
        self.count, self.running = count, 0
        self.waiting: deque[tuple[Slots, asyncio.Future[None]]] = deque()
        self.last_release = 0.0
        self.lock = threading.Lock()


class Slot:
    """A number that no other running task has. A task that only waits may give it up early."""

    def __init__(self, slots: "Slots", number: int) -> None:
        self._slots, self.number, self.is_held = slots, number, True

    def release(self) -> None:
        if self.is_held:
            self.is_held = False
            self._slots.release(self.number)

    async def take_again(self) -> None:
        if not self.is_held:
            self.number, self.is_held = await self._slots.acquire(), True


class Slots:
    """One job's view of the cores. Each running task holds a number below `count`.

    A live job is one that waits on its caller or on another program, perhaps on a job that holds
    every core. It may therefore always run one task.
    """

    def __init__(self, cores: Cores, count: int, is_live: bool) -> None:
        self._cores, self._is_live = cores, is_live
        self.count, self._free = count, list(range(count))
        self.on_added: Callable[[], None] = lambda: None
        self._room = asyncio.Semaphore(count)
        self._loop = asyncio.get_running_loop()
        self._held = 0  # Cores, including any granted to a waiter that has yet to wake.

    @property
    def has_idle(self) -> bool:
        return not self._room.locked() and self._cores.running < self._cores.count

    def grow_to(self, count: int) -> None:
        """For a cluster that has gained workers."""
        while self.count < count:
            heapq.heappush(self._free, self.count)
            self.count += 1
            self._room.release()
            self.on_added()

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[Slot]:
        slot = Slot(self, await self.acquire())
        try:
            yield slot
        finally:
            slot.release()

    async def acquire(self) -> int:
        await self._room.acquire()
        try:
            await self._take_core()
        except BaseException:
            self._room.release()
            raise
        return heapq.heappop(self._free)

    def release(self, slot: int) -> None:
        heapq.heappush(self._free, slot)
        self._room.release()
        self._give_back_core()

    async def _take_core(self) -> None:
        cores, since = self._cores, time.monotonic()
        waiter = self, self._loop.create_future()
        with cores.lock:
            if cores.running < cores.count or (self._is_live and not self._held):
                self._grant()
                return
            cores.waiting.append(waiter)
        try:
            while not (await asyncio.wait([waiter[1]], timeout=STALL_SECONDS / 4))[0]:
                with cores.lock:
                    is_stalled = time.monotonic() - max(since, cores.last_release) > STALL_SECONDS
                    if is_stalled and not self._held:
                        cores.waiting.remove(waiter)
                        self._is_live = True  # Or each of its tasks would wait as long again.
                        self._grant()
                        return
        except BaseException:
            with cores.lock:
                if is_waiting := waiter in cores.waiting:
                    cores.waiting.remove(waiter)
            if not is_waiting:  # It was granted a core just before it was cancelled.
                self._give_back_core()
            raise

    def _grant(self) -> None:
        self._cores.running += 1
        self._held += 1

    def _give_back_core(self) -> None:
        cores = self._cores
        with cores.lock:
            cores.running -= 1
            self._held -= 1
            cores.last_release = time.monotonic()
            for waiter in list(cores.waiting):
                slots, granted = waiter
                if cores.running < cores.count or (slots._is_live and not slots._held):
                    cores.waiting.remove(waiter)
                    slots._grant()
                    slots._loop.call_soon_threadsafe(granted.set_result, None)

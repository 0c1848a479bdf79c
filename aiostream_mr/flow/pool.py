"""The threads that do the bulk work for every job in this process."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Generic, TypeVar

from aiostream_mr import machine
from aiostream_mr.blocks import MIB
from aiostream_mr.errors import MachineError

T = TypeVar("T")

# One for each of a task's two pipes. With fewer, most blocks need a trip through the loop.
THREADS_PER_CORE = 2
# Under `ulimit -v`, a thread counts in full for its stack and its malloc arena.
ADDRESS_BYTES_PER_THREAD = 192 * MIB
_this_thread = threading.local()


class Pool:
    """Runs `size` steps at once. A step that is inside `waiting` does not count.

    ThreadPoolExecutor has no such thing, so steps that wait for each other could fill it for good.
    """

    def __init__(self) -> None:
        self.size = THREADS_PER_CORE * max(2, machine.usable_cores())
        if (addresses := machine.address_room()) is not None:
            self.size = max(1, min(self.size, addresses // ADDRESS_BYTES_PER_THREAD))
        self._steps: deque[Callable[[], None]] = deque()
        self._threads: list[threading.Thread] = []
        self._idle: list[threading.Lock] = []  # Releasing one wakes its thread.
        self._running, self._is_closed = 0, False
        self._lock = threading.Lock()

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._is_closed = True
            while self._idle:
                self._idle.pop().release()
        for thread in self._threads:
            thread.join()

    def start(self, step: Callable[[], None]) -> None:
        with self._lock:
            self._add_runner()
            self._steps.append(step)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        _this_thread.pool = None  # It can step aside only once.
        try:
            with self._lock:
                self._running -= 1
                if self._steps:
                    self._add_runner()
            yield
        finally:
            _this_thread.pool = self
            with self._lock:
                self._running += 1

    def _add_runner(self) -> None:
        if self._running >= self.size:
            return
        if self._idle:
            self._idle.pop().release()
        else:
            thread = threading.Thread(target=self._serve, name="aiomr-pool", daemon=True)
            try:
                thread.start()
            except RuntimeError as error:
                if self._running:
                    return
                raise MachineError(f"{error}. Raise `ulimit -u` or `ulimit -v`.") from None
            self._threads.append(thread)
        self._running += 1

    def _serve(self) -> None:
        _this_thread.pool, wake = self, threading.Lock()
        wake.acquire()
        while True:
            with self._lock:
                step = self._steps.popleft() if self._steps and self._running <= self.size else None
                if step is None:
                    if self._is_closed:
                        return
                    self._running -= 1
                    self._idle.append(wake)
            if step is None:
                wake.acquire()
            else:
                step()


def waiting() -> AbstractContextManager[None]:
    """Put this around a call that may block for long, so that another thread takes over."""
    pool: Pool | None = getattr(_this_thread, "pool", None)
    return pool.waiting() if pool else nullcontext()


def is_pool_thread() -> bool:
    return getattr(_this_thread, "pool", None) is not None


class Shared(Generic[T]):
    """Something that a process has one of while anyone is using it. A fork starts afresh."""

    def __init__(self, make: Callable[[], AbstractContextManager[T]]) -> None:
        self._make = make
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock, self._users, self._cleanup = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> T:
        with self._lock:
            if not self._users:
                self._value = self._cleanup.enter_context(self._make())
            self._users += 1
            return self._value

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users:
                return
            cleanup = self._cleanup.pop_all()
        cleanup.close()


POOL = Shared(Pool)

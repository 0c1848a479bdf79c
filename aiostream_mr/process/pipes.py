"""Moving blocks through pipes with few wake-ups, and without ever blocking past a stop."""

import fcntl
import os
import select
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from aiostream_mr.blocks import KIB, POLL_SECONDS, FileBlock, data_of
from aiostream_mr.errors import Stopped

DEFAULT_PIPE_BYTES = 64 * KIB
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002 / 32, 0.002
_POLL_RESOLUTION = 0.001
_TERMINAL_MULTIPLEXER = os.makedev(5, 2)  # Opening it again would make a new terminal.


def capacity(pipe: int) -> int:
    if sys.platform == "linux":
        return fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)
    return DEFAULT_PIPE_BYTES


def resize(pipe: int, size: int) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # Past the user's quota, the pipe works at the size it has.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, size)


def wait_for(descriptors: Iterable[int], events: int, seconds: float) -> list[int]:
    """Return the descriptors that are ready, or whose other end has closed."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, events)
    return [descriptor for descriptor, _ in poller.poll(seconds * 1000)]


class Pacer:
    """Finds the pause that lets a program get through a good part of a pipe, but never all of it.

    Scripts move a few KiB at a time, and a thread that waits on the pipe is woken for each.
    """

    def __init__(self) -> None:
        self._seconds = 0.0

    def pause(self, descriptors: Iterable[int], share: float, spent: float = 0.0) -> None:
        """Share is how much of the pipe moved since the last pause; spent counts towards this."""
        if share >= 1 / 2:
            self._seconds = self._seconds / 4 if self._seconds >= 4 * _SHORTEST_PAUSE else 0.0
        elif share < 1 / 6:
            self._seconds = min(max(2 * self._seconds, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        left = self._seconds - spent
        if left >= 0.9 * _POLL_RESOLUTION:
            wait_for(descriptors, 0, left)  # With no events asked for, only a close ends it early.
        elif left > 0 and not wait_for(descriptors, 0, 0):
            time.sleep(left)


class Writer:
    """Writes to a non-blocking descriptor. Raises Stopped, or BrokenPipeError."""

    def __init__(
        self,
        descriptor: int,
        stop: threading.Event,
        on_written: Callable[[], None] | None = None,
    ) -> None:
        self._descriptor, self._stop, self._on_written = descriptor, stop, on_written
        is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode)
        self._capacity = capacity(descriptor) if is_pipe else 1
        self._can_splice = is_pipe
        self._pacer = Pacer()
        self._since_full = 0

    def write(self, block: memoryview | FileBlock) -> None:
        size = len(data_of(block))
        done = 0
        while done < size:
            if self._stop.is_set():
                raise Stopped
            try:
                count = self._write_some(block, done)
            except BlockingIOError:
                if self._since_full:
                    self._pause()
                else:
                    wait_for([self._descriptor], select.POLLOUT, POLL_SECONDS)
                continue
            done += count
            self._since_full += count
            if self._on_written:
                self._on_written()
            if done < size:
                self._pause()

    def _pause(self) -> None:
        self._pacer.pause([self._descriptor], self._since_full / self._capacity)
        self._since_full = 0

    def _write_some(self, block: memoryview | FileBlock, done: int) -> int:
        if not isinstance(block, FileBlock):
            return os.write(self._descriptor, block[done:])
        return self._splice(block, done) or os.write(self._descriptor, block.data[done:])

    def _splice(self, block: FileBlock, done: int) -> int:
        """Return 0 if the file has shrunk or cannot be spliced."""
        if sys.platform == "linux" and self._can_splice:
            count, offset = len(block.data) - done, block.offset + done
            try:
                return os.splice(
                    block.descriptor, self._descriptor, count, offset, flags=os.SPLICE_F_NONBLOCK
                )
            except (BlockingIOError, BrokenPipeError):
                raise
            except OSError:
                self._can_splice = False
        return 0


def write_all(descriptor: int, block: memoryview | bytes, stop: threading.Event) -> None:
    """Write to a pipe, socket, terminal or file, leaving its flags alone.

    Raises Stopped once stop is set, even if the reader never reads.
    """
    block, details = memoryview(block), os.fstat(descriptor)
    reopens = stat.S_ISFIFO(details.st_mode) or os.isatty(descriptor)
    if not os.get_blocking(descriptor) or not (reopens or stat.S_ISSOCK(details.st_mode)):
        Writer(descriptor, stop).write(block)
        return
    twin = None
    if reopens and details.st_rdev != _TERMINAL_MULTIPLEXER:
        twin = _reopen(f"/proc/self/fd/{descriptor}", os.O_WRONLY)
    if twin is None:
        _write_in_pieces(descriptor, block, stop)
        return
    try:
        Writer(twin, stop).write(block)
    finally:
        os.close(twin)


def _write_in_pieces(descriptor: int, block: memoryview, stop: threading.Event) -> None:
    """A descriptor that is ready takes PIPE_BUF bytes without blocking, and promises no more."""
    while block:
        if stop.is_set():
            raise Stopped
        if wait_for([descriptor], select.POLLOUT, POLL_SECONDS):
            block = block[os.write(descriptor, block[: select.PIPE_BUF]) :]


def unread_input(pid: int, pipe_inode: int) -> int | None:
    """Return how much waits in a process's stdin, if that is still this pipe and we may look."""
    import termios

    path = f"/proc/{pid}/fd/0"
    with suppress(OSError):
        if os.readlink(path) == f"pipe:[{pipe_inode}]" and (twin := _reopen(path, os.O_RDONLY)):
            try:
                return int.from_bytes(fcntl.ioctl(twin, termios.FIONREAD, bytes(4)), sys.byteorder)
            finally:
                os.close(twin)
    return None


def _reopen(path: str, mode: int) -> int | None:
    """Unlike a dup, a descriptor opened through /proc has flags of its own."""
    try:
        return os.open(path, mode | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return None

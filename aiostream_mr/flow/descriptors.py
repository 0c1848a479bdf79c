"""Descriptors that a fork of the host must not keep, or their other end would never see EOF."""

import fcntl
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from aiostream_mr.blocks import KIB

DEFAULT_PIPE_BYTES = 64 * KIB
LONGEST_SPAWN_SECONDS = 5
_open: set[int] = set()
_spawns: set[int] = set()  # The threads that are starting a process.
_forking = threading.Condition()  # Held from the opening of a descriptor until it is in the set.


class Descriptor:
    """Owns a number, and forgets it on closing."""

    def __init__(self, number: int) -> None:
        self.number = number
        _open.add(number)

    def __enter__(self) -> "Descriptor":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with _forking:
            number, self.number = self.number, -1
            if number >= 0:
                _open.discard(number)
                os.close(number)

    @property
    def capacity(self) -> int:
        if sys.platform == "linux":
            with suppress(OSError):  # It may be a socket or a terminal.
                return fcntl.fcntl(self.number, fcntl.F_GETPIPE_SZ)
        return DEFAULT_PIPE_BYTES

    def resize(self, capacity: int) -> None:
        if sys.platform == "linux":
            with suppress(OSError):  # Past the user's quota, a pipe works at the size it has.
                fcntl.fcntl(self.number, fcntl.F_SETPIPE_SZ, capacity)


def open_pipe(size: int = DEFAULT_PIPE_BYTES) -> tuple[Descriptor, Descriptor]:
    """Return the end to read and the end to write."""
    with _forking:
        read_end, write_end = map(Descriptor, os.pipe())
    write_end.resize(size)
    return read_end, write_end


def reopen(path: str, mode: int) -> Descriptor | None:
    """Unlike a dup, a descriptor opened through /proc has flags of its own."""
    with _forking, suppress(OSError):
        return Descriptor(os.open(path, mode | os.O_NONBLOCK | os.O_NOCTTY))
    return None


@contextmanager
def spawning() -> Iterator[None]:
    """Make forks wait. Popen reads a pipe of its own to the end, which a fork would keep open."""
    with _forking:
        _spawns.add(threading.get_ident())
    try:
        yield
    finally:
        with _forking:
            _spawns.discard(threading.get_ident())
            _forking.notify_all()


def _before_fork() -> None:
    _forking.acquire()
    _forking.wait_for(lambda: _spawns <= {threading.get_ident()}, LONGEST_SPAWN_SECONDS)


def _drop_in_fork() -> None:
    """The numbers stay taken, since the objects that own them have been copied too."""
    _forking.release()
    _spawns.clear()
    if _open:
        nothing = os.open(os.devnull, os.O_RDWR)
        while _open:
            os.dup2(nothing, _open.pop(), inheritable=False)
        os.close(nothing)


os.register_at_fork(
    before=_before_fork, after_in_parent=_forking.release, after_in_child=_drop_in_fork
)

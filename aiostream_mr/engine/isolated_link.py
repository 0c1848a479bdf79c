"""What passes between a host and the child process that runs its job.

A socket carries the job to the child, and events and then an Outcome back. The host cancels by
shutting it down. Each iterable and the output have a pipe, so that none can hold up the events.
Input comes in frames and ends with an empty one, so a closed pipe is never taken for its end.
"""

import io
import os
import pickle
import select
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from aiostream_mr.blocks import MIB, POLL_SECONDS
from aiostream_mr.errors import Stopped
from aiostream_mr.events import Result
from aiostream_mr.job import Job
from aiostream_mr.process.pipes import wait_for

# Large, because each system call in a busy host may wait 5 ms to get the GIL back.
TRANSFER_BYTES = MIB
_LENGTH_BYTES = 8


class Request(NamedTuple):
    job: Job | list[Job]
    wants_events: bool
    input_pipes: dict[int, int]  # By step, for the iterables, which stay in the host.
    output_pipe: int | None  # None is the stdout that both processes share.


class InputWanted(NamedTuple):
    """The host leaves its iterable alone until then, since the job may yet be refused."""

    step: int


class Outcome(NamedTuple):
    value: Result | Exception


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A job may hold any mapping or path, even one like os.environ that cannot be pickled."""
        if isinstance(value, Mapping):
            return dict, (list(value.items()),)
        if isinstance(value, os.PathLike) and not type(value).__module__.startswith("pathlib"):
            return os.fsdecode, (os.fspath(value),)
        return NotImplemented


def framed(content: bytes | memoryview) -> memoryview:
    return memoryview(len(content).to_bytes(_LENGTH_BYTES) + content)


def message(value: object) -> memoryview:
    _Pickler(pickled := io.BytesIO()).dump(value)
    return framed(pickled.getvalue())


class Frames:
    """Finds the frames in bytes that may be cut anywhere."""

    def __init__(self) -> None:
        self._held = bytearray()

    def completed_by(self, block: bytes) -> list[bytes]:
        held, frames = self._held, []
        held += block
        while len(held) >= (end := _LENGTH_BYTES + int.from_bytes(held[:_LENGTH_BYTES])):
            frames.append(bytes(memoryview(held)[_LENGTH_BYTES:end]))
            del held[:end]
        return frames


def read_some(descriptor: int, stop: threading.Event, is_peer_gone: Callable[[], bool]) -> bytes:
    """Wait for bytes, or return none at the end.

    A fork of the host can hold the other end open, so the peer's exit counts as the end too.
    """
    was_gone = False
    while not stop.is_set():
        try:
            return os.read(descriptor, TRANSFER_BYTES)
        except ConnectionResetError:
            return b""
        except BlockingIOError:
            if was_gone:
                return b""
            was_gone = not wait_for([descriptor], select.POLLIN, POLL_SECONDS) and is_peer_gone()
    raise Stopped

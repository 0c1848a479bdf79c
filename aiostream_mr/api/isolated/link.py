"""What passes between a host and the child process that runs its job.

One pipe carries the job to the child, and the host cancels by closing it. Another carries events
and then an Outcome back. Each iterable and the output have their own, so none holds up the events.
Input comes in frames and ends with an empty one, so a closed pipe is never taken for its end.
"""

import io
import os
import pickle
from collections.abc import AsyncGenerator, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from aiostream_mr.blocks import MIB
from aiostream_mr.events import Result
from aiostream_mr.flow.descriptors import Descriptor
from aiostream_mr.flow.pipes import PipeReader
from aiostream_mr.job import Job
from aiostream_mr.urls import Url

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
        if isinstance(value, os.PathLike) and not isinstance(value, PurePath | Url):
            return str, (os.fsdecode(value),)
        return NotImplemented


def framed(content: bytes) -> bytes:
    return len(content).to_bytes(_LENGTH_BYTES) + content


def message(value: object) -> bytes:
    _Pickler(pickled := io.BytesIO()).dump(value)
    return framed(pickled.getvalue())


async def frames_from(pipe: Descriptor) -> AsyncGenerator[bytes, None]:
    reader, held = PipeReader(pipe, TRANSFER_BYTES), bytearray()
    while await reader.fill():
        held += reader.take()
        while len(held) >= (end := _LENGTH_BYTES + int.from_bytes(held[:_LENGTH_BYTES])):
            yield bytes(held[_LENGTH_BYTES:end])
            del held[:end]

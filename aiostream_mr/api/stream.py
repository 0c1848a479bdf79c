"""A job's output, read as it comes."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Self

from aiostream_mr.api.run import run_into, steps_of
from aiostream_mr.blocks import BLOCK_BYTES, FileBlock, data_of
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Event, Result
from aiostream_mr.flow.flow import Sink
from aiostream_mr.flow.steps import wind_up
from aiostream_mr.job import Job

# The loop gets a turn after this much, so that a reader that never awaits cannot stall it.
STEP_BYTES = 32_768
PIECES_AHEAD = 4


class Channel(Sink):
    """Holds a few blocks of output until the reader takes them."""

    def __init__(self) -> None:
        self._pieces: asyncio.Queue[bytes] = asyncio.Queue()
        self._room = asyncio.Semaphore(PIECES_AHEAD)

    def write(self, block: memoryview | FileBlock) -> bool:
        self._block = data_of(block)
        return False

    async def drain(self) -> None:
        for start in range(0, len(self._block), BLOCK_BYTES):
            await self._room.acquire()
            self._pieces.put_nowait(bytes(self._block[start : start + BLOCK_BYTES]))
        del self._block  # It was only borrowed.

    def end(self) -> None:
        self._pieces.put_nowait(b"")

    async def get(self) -> bytes:
        """Return the next piece, or nothing at the end."""
        await asyncio.sleep(0)
        if piece := await self._pieces.get():
            self._room.release()
        else:
            self.end()
        return piece


class Lines:
    """Yields the output's lines, each with its newline. At the end it raises if the job failed."""

    def __init__(self, channel: Channel, job: asyncio.Task[Result]) -> None:
        self._channel, self._job = channel, job
        self._lines: Iterator[bytes] = iter(())
        self._unread = io.BytesIO()
        self._unended: list[bytes] = []

    @property
    def result(self) -> Result:
        """The job's result, once all of its output has been read."""
        return self._job.result()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        for line in self._lines:
            return line
        while True:
            await asyncio.sleep(0)
            lines = self._unread.readlines(STEP_BYTES)
            if not lines:
                if block := await self._next_block():
                    self._unread = io.BytesIO(block)
                    continue
                if not self._unended:
                    raise StopAsyncIteration
                return self._ended_by(b"")
            tail = [] if lines[-1].endswith(b"\n") else [lines.pop()]
            if lines:
                lines[0] = self._ended_by(lines[0])
            self._unended += tail
            self._lines = iter(lines)
            for line in self._lines:
                return line

    async def blocks(self) -> AsyncIterator[bytes]:
        """Yield the rest of the output in large pieces, which may end anywhere. This is faster."""
        if held := b"".join([*self._lines, self._ended_by(b""), self._unread.read()]):
            yield held
        while block := await self._next_block():
            yield block

    def _ended_by(self, end: bytes) -> bytes:
        line, self._unended = b"".join([*self._unended, end]), []
        return line

    async def _next_block(self) -> bytes:
        if block := await self._channel.get():
            return block
        self._job.result()
        return b""


@asynccontextmanager
async def stream(
    job: Job | Sequence[Job],
    *,
    on_event: Callable[[Event], object] | None = None,
    isolated: bool = False,
) -> AsyncIterator[Lines]:
    """Run a job that has no `output`, and read that here. Leaving early cancels the job."""
    if steps_of(job)[-1].output is not None:
        raise SettingsError("a streamed job's output goes to its reader, so it takes no output")
    channel = Channel()
    running = asyncio.create_task(run_into(channel, job, on_event, isolated))
    running.add_done_callback(lambda _: channel.end())
    try:
        yield Lines(channel, running)
    finally:
        await wind_up(running)

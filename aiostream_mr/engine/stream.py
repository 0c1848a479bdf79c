"""A job's output, read as it comes."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Self

from aiostream_mr.engine.api import run_into
from aiostream_mr.engine.channel import Channel
from aiostream_mr.engine.threads import wind_up
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Event, Result
from aiostream_mr.job import Job

# The loop gets a turn after this much, so that a reader that never awaits cannot stall it.
STEP_BYTES = 32_768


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
    for last in [job] if isinstance(job, Job) else job[-1:]:
        if last.output is not None:
            raise SettingsError("a streamed job's output goes to its reader, so it takes no output")
    channel = Channel()
    running = asyncio.create_task(run_into(channel.put_from_thread, job, on_event, isolated))
    running.add_done_callback(lambda _: channel.end())
    try:
        yield Lines(channel, running)
    finally:
        await wind_up(running)

"""Brings the bytes that a caller hands over, sync or async, to a pool thread."""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager

from aiostream_mr.blocks import BLOCK_BYTES, MIB, POLL_SECONDS
from aiostream_mr.errors import InputError, Stopped
from aiostream_mr.flow.pool import waiting
from aiostream_mr.flow.steps import alongside

ITERABLE_NAME = "<iterable>"
# Small pieces are joined into blocks. One that comes this soon after a block waits for the next.
BATCH_SECONDS = 0.002


class SourceError(Exception):
    """Carries an iterable's error past the handlers that would explain it as ours."""


@asynccontextmanager
async def pieces_of(
    data: Iterable[object] | AsyncIterable[object], stop: threading.Event
) -> AsyncIterator[Iterator[bytes]]:
    """Yield pieces, perhaps empty, for a pool thread to pull."""
    if not isinstance(data, AsyncIterable):
        yield _batched(data, stop)
        return
    channel = _Channel()
    async with alongside(channel.fill_from(data)):
        yield channel.pieces(stop)


class _Channel:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._was_emptied = asyncio.Event()

    async def fill_from(self, pieces: AsyncIterable[object]) -> None:
        """If this raises the channel never ends, so no reader takes a part for the whole."""
        count = size = 0
        try:
            async for piece in pieces:
                self._queue.put(data := _checked(piece))
                count, size = count + 1, size + len(data)
                if size >= MIB:
                    while not self._queue.empty():
                        self._was_emptied.clear()
                        await self._was_emptied.wait()
                if size >= MIB or count % 1024 == 0:  # The iterable may never let the loop run.
                    size = 0 if size >= MIB else size
                    await asyncio.sleep(0)
        except Exception as error:
            raise SourceError from error
        self._queue.put(None)

    def pieces(self, stop: threading.Event) -> Iterator[bytes]:
        while not stop.is_set():
            try:
                with waiting():
                    pieces = [self._queue.get(timeout=POLL_SECONDS)]
            except queue.Empty:
                continue
            pieces += (self._queue.get() for _ in range(self._queue.qsize()))
            self._loop.call_soon_threadsafe(self._was_emptied.set)
            yield b"".join(filter(None, pieces))
            if pieces[-1] is None:
                return
        raise Stopped


def _checked(piece: object) -> bytes:
    if not isinstance(piece, bytes | bytearray | memoryview):
        problem = f"gave a {type(piece).__name__} where bytes were expected; paths go in a list"
        raise InputError(ITERABLE_NAME, problem)
    return bytes(piece)


def _batched(data: Iterable[object], stop: threading.Event) -> Iterator[bytes]:
    pieces, sent_at, has_ended = iter(data), float("-inf"), False
    while not has_ended:
        batch, size, has_ended = list[bytes](), 0, True
        try:
            with waiting():
                for piece in pieces:
                    batch.append(piece if type(piece) is bytes else _checked(piece))
                    size += len(batch[-1])
                    if size >= BLOCK_BYTES or time.monotonic() - sent_at > BATCH_SECONDS:
                        has_ended = False
                        break
        except Exception as error:
            raise SourceError from error
        if stop.is_set():
            raise Stopped
        yield b"".join(batch)
        sent_at = time.monotonic()

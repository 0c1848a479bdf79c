"""Hands bytes between the loop and an engine thread, with backpressure."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterable, Iterable, Iterator

from aiostream_mr.blocks import BLOCK_BYTES, MIB, POLL_SECONDS
from aiostream_mr.errors import InputError, Stopped
from aiostream_mr.storage.files import ITERABLE

# Small pieces are joined into blocks, but none is held back for longer than this.
BATCH_SECONDS = 0.002


class Channel:
    """One side is a coroutine on the loop that made it, and the other is a thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._pieces: deque[bytes] = deque()
        self._size = 0
        self._is_ended = False
        self._changed = threading.Condition()
        self._sleeper: asyncio.Future[None] | None = None

    def put_from_thread(self, block: memoryview, stop: threading.Event) -> None:
        for start in range(0, len(block), BLOCK_BYTES):
            with self._changed:
                while self._size >= MIB:
                    self._wait(stop)
                self._add(bytes(block[start : start + BLOCK_BYTES]))

    def blocks_in_thread(self, stop: threading.Event) -> Iterator[bytes]:
        while True:
            with self._changed:
                while not self._pieces and not self._is_ended:
                    self._wait(stop)
                pieces, self._pieces, self._size = self._pieces, deque(), 0
                self._wake()
            if not pieces:
                return
            yield b"".join(pieces)

    async def fill_from(self, pieces: AsyncIterable[object]) -> None:
        """If this raises the channel never ends, so no reader takes a part for the whole."""
        count = 0
        try:
            async for piece in pieces:
                with self._changed:
                    self._add(checked(piece))
                    sleeper = self._sleep() if self._size >= MIB else None
                count += 1
                if sleeper or count % 1024 == 0:  # The iterable may never let the loop run.
                    await (sleeper or asyncio.sleep(0))
        except Exception as error:
            raise SourceError from error
        self.end()

    async def get(self) -> bytes:
        """Return the next piece, or nothing at the end."""
        await asyncio.sleep(0)
        while True:
            with self._changed:
                if self._pieces or self._is_ended:
                    piece = self._pieces.popleft() if self._pieces else b""
                    self._size -= len(piece)
                    self._changed.notify()
                    return piece
                sleeper = self._sleep()
            await sleeper

    def end(self) -> None:
        with self._changed:
            self._is_ended = True
            self._wake()

    def _add(self, piece: bytes) -> None:
        if piece:
            self._pieces.append(piece)
            self._size += len(piece)
            if len(self._pieces) == 1:
                self._wake()

    def _sleep(self) -> asyncio.Future[None]:
        self._sleeper = self._loop.create_future()
        return self._sleeper

    def _wait(self, stop: threading.Event) -> None:
        if stop.is_set():
            raise Stopped
        self._changed.wait(POLL_SECONDS)

    def _wake(self) -> None:
        self._changed.notify()
        if sleeper := self._sleeper:
            self._sleeper = None
            self._loop.call_soon_threadsafe(_resolve, sleeper)


def _resolve(sleeper: asyncio.Future[None]) -> None:
    if not sleeper.done():
        sleeper.set_result(None)


class SourceError(Exception):
    """Carries an iterable's error past the handlers that would explain it as ours."""


def checked(piece: object) -> bytes:
    if not isinstance(piece, bytes | bytearray | memoryview):
        problem = f"gave a {type(piece).__name__} where bytes were expected; paths go in a list"
        raise InputError(ITERABLE.name, problem)
    return bytes(piece)


def batched(pieces: Iterable[object], stop: threading.Event) -> Iterator[bytes]:
    batch: list[bytes] = []
    size, sent_at = 0, float("-inf")
    try:
        for piece in pieces:
            batch.append(piece if type(piece) is bytes else checked(piece))
            size += len(batch[-1])
            if size >= BLOCK_BYTES or time.monotonic() - sent_at > BATCH_SECONDS:
                if stop.is_set():
                    break
                yield b"".join(batch)
                batch, size, sent_at = [], 0, time.monotonic()
    except Exception as error:
        raise SourceError from error
    if stop.is_set():
        raise Stopped
    yield b"".join(batch)

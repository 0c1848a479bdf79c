"""The loop's end of a pipe or a socket. Backpressure is not reading.

A slow program moves a few KiB at a time, and waking for each would cost more than the program. The
loop serves its pipe after pauses that make each read or write large. A fast program's pipe is lent
to the pool, which stays with it for as long as it keeps up.
"""

import asyncio
import mmap
import os
import select
import sys
import time

from aiostream_mr.blocks import KIB, NOTHING_YET, Blocks, FileBlock, data_of
from aiostream_mr.flow.descriptors import Descriptor
from aiostream_mr.flow.flow import Sink, pump
from aiostream_mr.flow.pool import is_pool_thread

SHORTEST_PAUSE, LONGEST_PAUSE = 0.001, 0.016  # In seconds.
LONGEST_HOLD_SECONDS = 0.05  # Of output that does not fill the buffer.
BRISK_BYTES = 32 * KIB  # A program that moves less at once is not worth a thread's wait.


async def ready(
    number: int, to_write: bool = False, waiter: asyncio.Future[None] | None = None
) -> None:
    """Wait until a descriptor can be read or written, or until someone else ends the wait."""
    loop = asyncio.get_running_loop()
    waiter = waiter or loop.create_future()
    (loop.add_writer if to_write else loop.add_reader)(number, _resolve, waiter)
    try:
        await waiter
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(number)


def _resolve(waiter: asyncio.Future[None] | None) -> None:
    if waiter and not waiter.done():
        waiter.set_result(None)


class PipeEnd:
    def __init__(self, descriptor: Descriptor, event: int) -> None:
        os.set_blocking(descriptor.number, False)
        self._poller = select.poll()
        self._poller.register(descriptor.number, event)
        self._descriptor, self._capacity = descriptor, descriptor.capacity
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._pause_seconds, self._moved = SHORTEST_PAUSE, 0  # Bytes since the last pause.
        self._is_hurried = False
        # Since when we have waited for the program in vain. None while it waits for us.
        self.silent_since: float | None = None

    def hurry(self) -> None:
        """Pause no more, since the program has ended."""
        self._is_hurried = True
        _resolve(self._waiter)

    async def _ready(self, to_write: bool = False) -> None:
        self._waiter = self._loop.create_future()
        await ready(self._descriptor.number, to_write, self._waiter)

    async def _pause(self) -> None:
        """Let the program get through a good part of the pipe, but never all of it."""
        if self._moved >= self._capacity * 5 // 8:
            self._pause_seconds = max(self._pause_seconds / 2, SHORTEST_PAUSE / 2)
        elif self._moved < self._capacity // 4:
            self._pause_seconds = min(self._pause_seconds * 2, LONGEST_PAUSE)
        self._moved, self._waiter = 0, self._loop.create_future()
        is_short = self._is_hurried or self._pause_seconds < SHORTEST_PAUSE
        timer = self._loop.call_later(
            0 if is_short else self._pause_seconds, _resolve, self._waiter
        )
        try:
            await self._waiter
        finally:
            timer.cancel()

    def _is_ready_soon(self) -> bool:
        """Wait for a moment in the pool, which costs less than a trip through the loop."""
        is_brisk = self._pause_seconds <= SHORTEST_PAUSE
        return is_brisk and is_pool_thread() and bool(self._poller.poll(1000 * SHORTEST_PAUSE))


class PipeReader(PipeEnd):
    """Await `fill`, then pump `blocks` until NOTHING_YET, in turn."""

    def __init__(self, descriptor: Descriptor, buffer_bytes: int) -> None:
        super().__init__(descriptor, select.POLLIN)
        # A mapping costs only the pages that are used.
        self._buffer = memoryview(mmap.mmap(-1, buffer_bytes, mmap.MAP_PRIVATE))
        self._filled = self.total_bytes = 0
        self.has_ended = self._is_lent = self._is_used_up = self._is_last_look = False

    async def fill(self) -> bool:
        """Read until the pool has something worth a step. Return False at the end."""
        self.silent_since = held_since = time.monotonic()
        while not self.has_ended:
            if count := self._read():
                self.silent_since = time.monotonic()
                self._is_lent = self._filled == len(self._buffer) or count >= self._capacity // 2
                if self._is_lent or self.silent_since - held_since > LONGEST_HOLD_SECONDS:
                    break
                await self._pause()
            elif self._filled:
                break
            elif not self.has_ended:
                await self._ready()
                held_since = time.monotonic()
        self._is_used_up = not self._filled
        if self._filled:
            self.silent_since = None
        return not self._is_used_up

    async def into(self, sink: Sink) -> None:
        blocks = self.blocks()
        while await self.fill():
            await pump(blocks, sink)

    def end(self) -> None:
        """Read no more, though someone may still hold the other end."""
        self.has_ended = True
        self._is_used_up = not self._filled
        self.hurry()

    def end_when_empty(self) -> None:
        """Read what has been written so far, and leave the pipe to a later reader."""
        self._is_last_look = True
        self.hurry()

    def take(self) -> memoryview:
        """Return what `fill` has read, and read no more. It is good until the next `fill`."""
        filled, self._filled = self._filled, 0
        return self._buffer[:filled]

    def blocks(self) -> Blocks:
        """They end once `fill` has returned False."""
        while not self._is_used_up:
            if self._is_lent:
                self._read_while_brisk()
            if self._filled:
                yield self.take()
            if not self._is_lent:
                yield NOTHING_YET

    def _read_while_brisk(self) -> None:
        while self._is_lent and self._filled < len(self._buffer):
            count = self._read() or (self._is_ready_soon() and self._read())
            self._is_lent = count >= BRISK_BYTES or self._filled == len(self._buffer)
            if self._filled >= len(self._buffer) // 4:  # It is still in the cache.
                return

    def _read(self) -> int:
        is_last_look = self._is_last_look  # The loop may set it while the pool reads.
        try:
            count = os.readv(self._descriptor.number, [self._buffer[self._filled :]])
        except BlockingIOError:
            self.has_ended |= is_last_look
            return 0
        except ConnectionError:
            count = 0
        self.has_ended = not count
        self._filled += count
        self.total_bytes += count
        self._moved += count
        return count


class PipeWriter(PipeEnd, Sink):
    """Bytes that lie unchanged in a file are spliced, where that can be done."""

    def __init__(self, descriptor: Descriptor) -> None:
        super().__init__(descriptor, select.POLLOUT)
        self._block: memoryview | FileBlock = NOTHING_YET
        self._left, self._can_splice = 0, sys.platform == "linux"

    def write(self, block: memoryview | FileBlock) -> bool:
        self._block, self._left = block, len(data_of(block))
        self._write()
        while self._left and self._is_ready_soon() and self._write() >= BRISK_BYTES:
            pass
        return not self._left

    async def drain(self) -> None:
        self.silent_since = time.monotonic()
        while self._left:
            await (self._pause() if self._moved else self._ready(to_write=True))
            if self._write():
                self.silent_since = time.monotonic()
        self.silent_since = None

    async def send(self, data: bytes) -> None:
        if not self.write(memoryview(data)):
            await self.drain()

    def close(self) -> None:
        """Tell the reader that this was all."""
        self._descriptor.close()
        self.finish()

    def finish(self) -> None:
        self.is_closed, self.silent_since = True, time.monotonic()

    def abandon(self) -> None:
        """Drop whatever is left, though someone may still hold the other end."""
        self.is_closed = True
        self.hurry()

    def _write(self) -> int:
        data = data_of(self._block)
        done = len(data) - self._left
        try:
            if self.is_closed:
                raise BrokenPipeError
            count = self._splice(done) or os.write(self._descriptor.number, data[done:])
        except BlockingIOError:
            return 0
        except ConnectionError:  # The program's exit status says whether that was wrong.
            count, self.is_closed = self._left, True
        self._left -= count
        self._moved += count
        if not self._left:
            self._block = NOTHING_YET  # It was only borrowed.
        return count

    def _splice(self, done: int) -> int:
        block = self._block
        if sys.platform == "linux" and self._can_splice and isinstance(block, FileBlock):
            pipe, flags = self._descriptor.number, os.SPLICE_F_NONBLOCK
            try:
                return os.splice(
                    block.descriptor, pipe, self._left, block.offset + done, None, flags
                )
            except (BlockingIOError, ConnectionError):
                raise
            except OSError:
                self._can_splice = False
        return 0

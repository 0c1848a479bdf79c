"""Writes to stdout, whatever that is, without changing flags that other processes share."""

import asyncio
import os
import select
import stat
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

from aiostream_mr.blocks import MIB, FileBlock, data_of
from aiostream_mr.errors import OutputClosed, OutputError
from aiostream_mr.flow.descriptors import reopen
from aiostream_mr.flow.flow import Sink
from aiostream_mr.flow.pipes import PipeWriter

_TERMINAL_MULTIPLEXER = os.makedev(5, 2)  # Opening it again would make a new terminal.


class Stdout(Sink):
    """The loop serves a pipe or a terminal through a twin that does not block.

    A socket has no twin, nor has anything on macOS, so a thread writes to those.
    """

    def __init__(self, cleanup: ExitStack) -> None:
        with stdout_errors():
            details = os.fstat(1)
        is_stream = stat.S_ISFIFO(details.st_mode) or os.isatty(1)
        can_reopen = is_stream and details.st_rdev != _TERMINAL_MULTIPLEXER
        twin = reopen("/proc/self/fd/1", os.O_WRONLY) if can_reopen else None
        if twin and twin.capacity < MIB:
            twin.resize(MIB)  # Or its reader would empty it during each of the loop's pauses.
        self._pipe = twin and PipeWriter(cleanup.enter_context(twin))
        self._may_block = is_stream or stat.S_ISSOCK(details.st_mode)
        self._unwritten = b""

    def write(self, block: memoryview | FileBlock) -> bool:
        with stdout_errors():
            if self._pipe:
                return self._pipe.write(data_of(block)) and not self._pipe.is_closed
            if self._may_block:
                self._unwritten = bytes(data_of(block))  # The thread may outlive the block.
            else:
                write_stdout(data_of(block))
            return not self._unwritten

    async def drain(self) -> None:
        with stdout_errors():
            if self._pipe:
                await self._pipe.drain()
                if self._pipe.is_closed:
                    raise BrokenPipeError
            if self._unwritten:
                data, self._unwritten = self._unwritten, b""
                await _write_in_thread(data)


def write_stdout(data: bytes | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:  # Another process has made it non-blocking.
            select.select([], [1], [])


async def _write_in_thread(data: bytes) -> None:
    """Nothing can interrupt the write, so it is kept out of the pool, and cancelling leaves it.

    Only writes of PIPE_BUF bytes are sure not to block, and on macOS that is 512.
    """
    written = Future[None]()
    written.set_running_or_notify_cancel()

    def write() -> None:
        try:
            write_stdout(data)
            written.set_result(None)
        except OSError as error:
            written.set_exception(error)

    thread = threading.Thread(target=write, name="aiomr-stdout", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise OutputError(f"cannot write to stdout: {error}. Raise `ulimit -u`.") from None
    await asyncio.wrap_future(written)
    thread.join()


@contextmanager
def stdout_errors() -> Iterator[None]:
    try:
        yield
    except ConnectionError:
        raise OutputClosed("stdout was closed") from None
    except OSError as error:
        raise OutputError(f"cannot write to stdout: {error.strerror}") from None

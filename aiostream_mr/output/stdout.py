"""Writes to stdout, whatever that is, without changing flags that other processes share."""

import os
import select
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from aiostream_mr.blocks import NOTHING_YET, POLL_SECONDS, FileBlock, data_of
from aiostream_mr.errors import OutputClosed, OutputError
from aiostream_mr.flow.descriptors import reopen
from aiostream_mr.flow.flow import Sink
from aiostream_mr.flow.pipes import PipeWriter
from aiostream_mr.flow.steps import offload_waiting

_TERMINAL_MULTIPLEXER = os.makedev(5, 2)  # Opening it again would make a new terminal.


class Stdout(Sink):
    """The loop serves a pipe or a terminal through a twin that does not block."""

    def __init__(self, cleanup: ExitStack) -> None:
        with stdout_errors():
            details = os.fstat(1)
        is_stream = stat.S_ISFIFO(details.st_mode) or os.isatty(1)
        can_reopen = is_stream and details.st_rdev != _TERMINAL_MULTIPLEXER
        twin = reopen("/proc/self/fd/1", os.O_WRONLY) if can_reopen else None
        self._pipe = twin and PipeWriter(cleanup.enter_context(twin))
        # A descriptor that is ready takes PIPE_BUF bytes without blocking, and promises no more.
        self._may_block = is_stream or stat.S_ISSOCK(details.st_mode)
        self._rest = NOTHING_YET

    def write(self, block: memoryview | FileBlock) -> bool:
        with stdout_errors():
            if self._pipe:
                return self._pipe.write(data_of(block)) and not self._pipe.is_closed
            self._rest = data_of(block)
            return self._write_rest(0)

    async def drain(self) -> None:
        with stdout_errors():
            if self._pipe:
                await self._pipe.drain()
                if self._pipe.is_closed:
                    raise BrokenPipeError
            while self._rest:
                await offload_waiting(lambda: self._write_rest(POLL_SECONDS))

    def _write_rest(self, patience: float) -> bool:
        most = select.PIPE_BUF if self._may_block else len(self._rest)
        while self._rest and (not self._may_block or select.select([], [1], [], patience)[1]):
            self._rest = self._rest[os.write(1, self._rest[:most]) :]
        return not self._rest


@contextmanager
def stdout_errors() -> Iterator[None]:
    try:
        yield
    except ConnectionError:
        raise OutputClosed("stdout was closed") from None
    except OSError as error:
        raise OutputError(f"cannot write to stdout: {error.strerror}") from None

"""Runs one task on a worker from a pool, in the frames that `frames.py` describes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from aiostream_mr import frames
from aiostream_mr.blocks import Blocks, Feed, data_of
from aiostream_mr.flow.flow import Flow
from aiostream_mr.flow.pipes import PipeReader, PipeWriter
from aiostream_mr.process.child import Child
from aiostream_mr.process.program import Lifetime, run_program
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.stderr import StderrReader
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.process.workers import Worker, WorkerPool


class Turn(Lifetime):
    """request makes the task's first frame. on_message is called in the pool."""

    def __init__(
        self,
        pool: WorkerPool,
        request: Callable[[Worker], bytes],
        on_message: Callable[[bytes], object] = lambda _: None,
    ) -> None:
        self._pool, self._request, self._on_message = pool, request, on_message

    def output_of(
        self, command: Command, source: Flow[Feed], supervision: Supervision
    ) -> Flow[Blocks]:
        return Flow(partial(run_program, command, source, supervision, lifetime=self))

    @asynccontextmanager
    async def child(self, command: Command, supervision: Supervision) -> AsyncIterator[Child]:
        async with self._pool.lent(command, supervision) as self._worker:
            yield self._worker.child
            self._worker.is_ready = self.is_done

    async def feed(self, source: Flow[Feed], stdin: PipeWriter) -> None:
        request = self._request(self._worker)
        await stdin.send(frames.head(frames.REQUEST, len(request)))
        await stdin.send(request)
        await source.through(_framed).into(stdin)
        await stdin.send(frames.head(frames.END, 0))
        stdin.finish()

    def output(self, stdout: PipeReader, log: StderrReader) -> Blocks:
        content = bytearray()
        for kind, piece, is_last in frames.pieces(stdout.blocks()):
            if not kind or (kind == frames.DATA and piece):
                yield piece
                continue
            content += piece
            if not is_last:
                continue
            if kind == frames.END:
                self.is_done = stdout.has_ended = True
            elif kind == frames.LAST_WORDS:
                log.last_words = content.decode(errors="backslashreplace")
            elif kind == frames.MESSAGE:
                self._on_message(bytes(content))
            content = bytearray()


def _framed(feed: Feed) -> Feed:
    for block in feed:
        if size := len(data_of(block)):
            yield memoryview(frames.head(frames.DATA, size))
        yield block

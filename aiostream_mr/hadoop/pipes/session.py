"""Runs a Pipes binary between a flow of messages and a sink for its pairs."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from typing import Any

from aiostream_mr.blocks import BLOCK_BYTES, KIB, Blocks, Feed
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.errors import ProgramError
from aiostream_mr.flow.descriptors import Descriptor
from aiostream_mr.flow.flow import Flow, Sink, pump
from aiostream_mr.flow.pipes import PipeEnd, PipeReader, PipeWriter
from aiostream_mr.flow.steps import alongside, offload, task_group
from aiostream_mr.hadoop.pipes.lingering import Lingering
from aiostream_mr.hadoop.pipes.listener import Listener
from aiostream_mr.hadoop.pipes.names import flag_hint
from aiostream_mr.hadoop.pipes.uplink import BrokenProtocol, Uplink
from aiostream_mr.process.child import Child, start_failure, started
from aiostream_mr.process.idle import IdleDetector
from aiostream_mr.process.program import LEFTOVER_SECONDS, Program, end_log, read_log
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.shell.verdict import failure_of
from aiostream_mr.process.stderr import StderrReader

# How long a binary has to connect and answer: while it sleeps, and while it computes.
IDLE_ADMISSION_SECONDS, BUSY_ADMISSION_SECONDS = 10, 600
# Hadoop's library holds back DONE until its ping thread wakes, which takes up to 5 s.
LINGER_SECONDS = 5.5
LINGERING_BYTES = 64 * KIB  # A binary that says more than this needs a slot again.
EXIT_AFTER_DONE_SECONDS, EXIT_AFTER_FAILURE_SECONDS = 10, 1
FIRST_LOOK_SECONDS, LOOK_SECONDS = 0.015, 0.1
_NOT_CONNECTED_HINT = (
    "A Pipes program calls HadoopPipes::runTask. A wrapper script must use bash, "
    "since other shells drop the variables that name the port and the secret."
)


async def run_binary(
    command: Command,
    messages: Flow[Feed],
    uplink: Uplink,
    attempt: Attempt,
    lingering: Lingering,
    stages: Callable[[Blocks], Feed],
    sink: Sink,
) -> None:
    """Raises ProgramError, or what the messages, the stages or the sink raised."""
    with ExitStack() as cleanup:
        try:
            listener = Listener(cleanup)
        except OSError as error:
            error.filename = error.filename or "a port on 127.0.0.1"
            raise start_failure(command.role, error) from error
        async with (
            started(command, attempt.supervision, listener.variables) as child,
            task_group() as group,
        ):
            session = _Session(command, child, attempt, group)
            async with alongside(listener.serve(), *session.deadlines()):
                connection = await session.admit(listener)
                reader = PipeReader(connection, attempt.supervision.buffer_bytes)
                blocks = stages(uplink.pairs(reader.blocks()))
                await session.converse(
                    connection, messages, reader, uplink, lingering, blocks, sink
                )
                await session.conclude(uplink)
    reader.end()
    await pump(blocks, sink, attempt.stop)


class _Session:
    def __init__(
        self, command: Command, child: Child, attempt: Attempt, group: asyncio.TaskGroup
    ) -> None:
        self._command, self._attempt, self._group = command, attempt, group
        child.stdin.close()
        self._log = StderrReader(command.role, attempt.supervision)
        self._program = Program(command, child, self._log, attempt.supervision)
        self._idle = IdleDetector(child.pid)
        stdout, stderr = (PipeReader(pipe, BLOCK_BYTES) for pipe in (child.stdout, child.stderr))
        logs = {stdout: StderrReader(command.role, attempt.supervision), stderr: self._log}
        self._logging = {pipe: group.create_task(read_log(pipe, log)) for pipe, log in logs.items()}
        self._pipes: list[PipeEnd] = [stdout, stderr]
        self._exiting = group.create_task(self._program.wait_for_exit(self._pipes))

    def deadlines(self) -> list[Coroutine[Any, Any, None]]:
        return (
            [self._program.fail_if_silent(self._pipes)] if self._attempt.supervision.timeout else []
        )

    async def admit(self, listener: Listener) -> Descriptor:
        deadline = time.monotonic() + BUSY_ADMISSION_SECONDS
        ends: list[asyncio.Future[Any]] = [listener.connection, self._exiting]
        while True:
            await asyncio.wait(ends, timeout=5 * LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if self._exiting.done():  # It may have answered just before it exited.
                await asyncio.wait([listener.connection], timeout=LOOK_SECONDS)
            if listener.connection.done():
                return listener.connection.result()
            step = "answering with the job's secret" if listener.has_challenged else "connecting"
            if self._exiting.done():
                raise await self._failure(f"without {step}", _NOT_CONNECTED_HINT)
            is_asleep = (await offload(self._idle.idle_seconds) or 0) > IDLE_ADMISSION_SECONDS
            if is_asleep or time.monotonic() > deadline:
                seconds = IDLE_ADMISSION_SECONDS if is_asleep else BUSY_ADMISSION_SECONDS
                raise self._program.failure(f"went {seconds} s without {step}", _NOT_CONNECTED_HINT)

    async def converse(
        self,
        connection: Descriptor,
        messages: Flow[Feed],
        reader: PipeReader,
        uplink: Uplink,
        lingering: Lingering,
        blocks: Feed,
        sink: Sink,
    ) -> None:
        writer, attempt = PipeWriter(connection), self._attempt
        self._pipes += reader, writer
        sending = self._group.create_task(messages.into(writer))
        sending.add_done_callback(lambda _: writer.finish())
        charge, heard = attempt.cleanup.enter_context(ExitStack()), 0
        async with alongside(self._watch(sending, reader, lingering, charge)):
            while not uplink.is_done and await reader.fill():
                if attempt.slot.is_held:
                    heard = reader.total_bytes
                elif reader.total_bytes - heard > LINGERING_BYTES:
                    await attempt.slot.take_again()
                    charge.close()
                try:
                    await pump(blocks, sink, attempt.stop)
                except BrokenProtocol as error:
                    raise self._program.failure(str(error), flag_hint(self._log.tail())) from None
        writer.abandon()
        await sending
        connection.close()

    async def _watch(
        self,
        sending: asyncio.Task[None],
        reader: PipeReader,
        lingering: Lingering,
        charge: ExitStack,
    ) -> None:
        """Notice a binary that sleeps after its last input, or exits with its socket open."""
        pause = FIRST_LOOK_SECONDS
        await asyncio.wait([sending, self._exiting], return_when=asyncio.FIRST_COMPLETED)
        while True:
            await asyncio.sleep(pause if self._attempt.slot.is_held else 1)
            silence = time.monotonic() - (reader.silent_since or time.monotonic())
            pause = min(1.25 * pause, LOOK_SECONDS) if silence > pause else FIRST_LOOK_SECONDS
            if self._exiting.done():
                if silence > LEFTOVER_SECONDS:  # A leftover child holds the socket open.
                    reader.end()
            elif silence > FIRST_LOOK_SECONDS and (await offload(self._idle.idle_seconds) or 0) > 0:
                self._program.grace_seconds = LINGER_SECONDS
                lingering.admit(self._attempt, charge)

    async def conclude(self, uplink: Uplink) -> None:
        # After DONE it may still be closing files of its own, which are part of the output.
        patience = EXIT_AFTER_DONE_SECONDS if uplink.is_done else EXIT_AFTER_FAILURE_SECONDS
        self._program.grace_seconds = patience
        await asyncio.wait([self._exiting], timeout=patience)
        if not uplink.is_done:
            closed = "" if self._exiting.done() else "closed its connection "
            raise await self._failure(f"{closed}before it had finished its task")
        if not self._exiting.done():
            self._log.warn(f"was still there {EXIT_AFTER_DONE_SECONDS} s after DONE; killed it")
        await self._end()

    async def _end(self) -> None:
        self._program.kill()
        await self._exiting
        for pipe, logging in self._logging.items():
            await end_log(logging, pipe)

    async def _failure(self, problem: str, hint: str = "") -> ProgramError:
        has_exited = self._exiting.done()
        await self._end()
        if has_exited:
            ending = failure_of(self._command, self._exiting.result(), self._log)
            problem, hint = f"{ending.problem} {problem}", ending.hint or hint
        return self._program.failure(problem, flag_hint(self._log.tail()) or hint)

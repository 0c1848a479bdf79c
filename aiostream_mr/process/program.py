"""Runs a program between a flow of input and a sink, from its start to its verdict."""

import asyncio
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial

from aiostream_mr.blocks import BLOCK_BYTES, POLL_SECONDS, Blocks, Feed
from aiostream_mr.errors import ProgramError
from aiostream_mr.flow.flow import Flow, Sink, pump
from aiostream_mr.flow.pipes import PipeEnd, PipeReader, PipeWriter
from aiostream_mr.flow.steps import offload, task_group
from aiostream_mr.process.child import Child, exit_status, started
from aiostream_mr.process.idle import IdleDetector
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.shell.verdict import judge
from aiostream_mr.process.stderr import StderrReader
from aiostream_mr.process.supervision import Supervision

# For what a program leaves running: when to mention it, and how long it may be idle.
LATE_NOTICE_SECONDS, LATE_OUTPUT_SECONDS, LEFTOVER_SECONDS = 3.0, 60.0, 2.0
LOG_END_SECONDS, LOG_END_ROUNDS = 0.25, 40


class Lifetime:
    """A program that starts with its task and ends with it. A worker's `Turn` differs."""

    is_done = False  # The task has succeeded, though the program runs on.

    def child(
        self, command: Command, supervision: Supervision
    ) -> AbstractAsyncContextManager[Child]:
        return started(command, supervision)

    async def feed(self, source: Flow[Feed], stdin: PipeWriter) -> None:
        await source.into(stdin)
        stdin.close()

    def output(self, stdout: PipeReader, log: StderrReader) -> Blocks:
        return stdout.blocks()


_ONE_TASK = Lifetime()


def output_of(command: Command, source: Flow[Feed], supervision: Supervision) -> Flow[Blocks]:
    return Flow(partial(run_program, command, source, supervision))


async def run_program(
    command: Command,
    source: Flow[Feed],
    supervision: Supervision,
    stages: Callable[[Blocks], Feed],
    sink: Sink,
    lifetime: Lifetime = _ONE_TASK,
) -> None:
    """Raises ProgramError, or what the source, the stages or the sink raised."""
    async with lifetime.child(command, supervision) as child, task_group() as group:
        stdin = PipeWriter(child.stdin)
        stdout = PipeReader(child.stdout, supervision.buffer_bytes)
        stderr = PipeReader(child.stderr, BLOCK_BYTES)
        log = StderrReader(command.role, supervision)
        program = Program(command, child, log, supervision)

        feeding = group.create_task(lifetime.feed(source, stdin))
        logging = group.create_task(read_log(stderr, log))
        exiting = group.create_task(program.wait_for_exit([stdin, stdout, stderr]))
        deadlines = [group.create_task(program.fail_if_output_is_late(exiting, stdout))]
        if supervision.timeout:
            deadlines.append(group.create_task(program.fail_if_silent([stdin, stdout, stderr])))

        blocks = stages(lifetime.output(stdout, log))
        while await stdout.fill():
            await pump(blocks, sink, supervision.stop)
            if sink.is_closed:  # Nobody wants the rest, and it may have no end.
                program.kill()
                for running in (feeding, logging, exiting, *deadlines):
                    running.cancel()
                return
        if lifetime.is_done:
            stderr.end_when_empty()
        else:
            status = await exiting
            await program.wait_for_leftovers(logging, stderr)
            judge(command, status, log, supervision.ok_statuses)
        for task in (*deadlines, exiting):
            task.cancel()
        stdin.abandon()
    # Only now may the stages see the end, or they would take a failure's output for the whole.
    await pump(blocks, sink, supervision.stop)


async def read_log(pipe: PipeReader, log: StderrReader) -> None:
    try:
        await pipe.into(Sink(lambda block: log.feed(bytes(block))))
    finally:
        log.finish()


async def end_log(logging: asyncio.Task[None], pipe: PipeReader) -> None:
    """Take in what is left, though a process that has left the session may hold the pipe."""
    for _ in range(LOG_END_ROUNDS):
        if logging.done() or (await asyncio.wait([logging], timeout=LOG_END_SECONDS))[0]:
            return
        if pipe.silent_since and time.monotonic() - pipe.silent_since > LOG_END_SECONDS / 2:
            break
    pipe.end()
    await logging


class Program:
    """The waits and deadlines of a running program."""

    def __init__(
        self, command: Command, child: Child, log: StderrReader, supervision: Supervision
    ) -> None:
        self._command, self._child, self._log, self._supervision = command, child, log, supervision
        self.grace_seconds = 0.0  # On top of the timeout.

    async def wait_for_exit(self, pipes: Sequence[PipeEnd]) -> int:
        status = await exit_status(self._child.process)
        for pipe in pipes:
            pipe.hurry()
        return status

    async def fail_if_silent(self, pipes: Sequence[PipeEnd]) -> None:
        """Time in which the program waits for us, at any of its pipes, does not count."""
        timeout, unread, active_at = self._supervision.timeout or 0.0, None, time.monotonic()
        while (now := time.monotonic()) - active_at <= timeout + self.grace_seconds:
            await asyncio.sleep(min(max(timeout / 16, POLL_SECONDS), 1))
            # A slow program may read for a long time from what we have already put in its pipe.
            before, unread = unread, self._child.unread_input()
            if before not in (None, unread):
                active_at = now
            times = (pipe.silent_since or time.monotonic() for pipe in pipes)
            active_at = max(active_at, self._child.continued_at, *times)
        problem = f"timed out: it neither read, wrote nor reported for {timeout:g} s"
        hint = "If it is only slow, raise --timeout or have it write reporter:status: lines."
        raise self.failure(problem, hint)

    async def fail_if_output_is_late(self, exiting: asyncio.Task[int], stdout: PipeReader) -> None:
        """Whatever holds stdout is waited for, as in a pipeline, unless it has gone to sleep."""
        status, idle = await asyncio.shield(exiting), IdleDetector(self._child.pid)
        has_warned, active_at = False, time.monotonic()
        while time.monotonic() - active_at < LATE_OUTPUT_SECONDS:
            await asyncio.sleep(1 if has_warned else LATE_NOTICE_SECONDS)
            if stdout.has_ended:
                return
            if stdout.silent_since and not has_warned:
                judge(self._command, status, self._log, self._supervision.ok_statuses)
                self._log.warn("has exited; waiting for a background process that holds its stdout")
                has_warned = True
            is_busy = await offload(idle.idle_seconds) == 0 or not stdout.silent_since
            active_at = time.monotonic() if is_busy else active_at
            active_at = max(active_at, stdout.silent_since or 0, self._child.continued_at)
        problem = f"left a process that held its stdout, and was idle for {LATE_OUTPUT_SECONDS:g} s"
        raise self.failure(problem, "If that writes no output, start it with >/dev/null.")

    async def wait_for_leftovers(self, logging: asyncio.Task[None], stderr: PipeReader) -> None:
        """One may be writing a file, as in `tee >(sort > file)`. Only an idle one is killed."""
        idle, pause = IdleDetector(self._child.pid), 0.001
        patience = min(LEFTOVER_SECONDS, (self._supervision.timeout or LATE_OUTPUT_SECONDS) / 2)
        while not logging.done() or self._child.has_group():
            pause = min(2 * pause, 2 * POLL_SECONDS)
            await (
                asyncio.sleep(pause) if logging.done() else asyncio.wait([logging], timeout=pause)
            )
            if pause < POLL_SECONDS:  # Most end at once, and a look at all processes is slow.
                continue
            if (seconds := await offload(idle.idle_seconds)) is None:
                break
            if min(seconds, time.monotonic() - self._child.continued_at) > patience:
                await offload(idle.kill_all)
                self._log.warn("exited, but left a background process that was idle; killed it")
                break
        await end_log(logging, stderr)

    def kill(self) -> None:
        self._child.signal(signal.SIGKILL)

    def failure(self, problem: str, hint: str = "") -> ProgramError:
        command, status = self._command, self._child.process.returncode
        status = -signal.SIGKILL if status is None else status  # It is about to be.
        return ProgramError(command.role, command.text, status, problem, self._log.tail(), hint)

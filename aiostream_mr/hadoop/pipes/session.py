"""Runs a Pipes binary as a stage from messages to pairs."""

import errno
import os
import select
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from aiostream_mr.blocks import BLOCK_BYTES, POLL_SECONDS, Blocks
from aiostream_mr.errors import ProgramError, Stopped
from aiostream_mr.hadoop.pipes.doorway import Doorway
from aiostream_mr.hadoop.pipes.names import flag_hint
from aiostream_mr.hadoop.pipes.rest import Rest
from aiostream_mr.hadoop.pipes.uplink import BrokenProtocol, Uplink
from aiostream_mr.process.child import Child, start_failure
from aiostream_mr.process.command import Command
from aiostream_mr.process.feeder import Feeder, close_feed
from aiostream_mr.process.pipes import DEFAULT_PIPE_BYTES, wait_for
from aiostream_mr.process.program import STDOUT_GRACE_SECONDS, end_child, timed_out
from aiostream_mr.process.stderr import StderrReader
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.process.verdict import failure_of

# How long a binary has to connect and answer: while it sleeps, and while it computes.
IDLE_ADMISSION_SECONDS, BUSY_ADMISSION_SECONDS = 10, 600
# Hadoop's library holds back DONE until its ping thread wakes, which takes up to 5 s.
LINGER_SECONDS = 5.5
EXIT_AFTER_DONE_SECONDS, EXIT_AFTER_FAILURE_SECONDS = 10, 1
_EXIT_LOOK_SECONDS = 0.001
_LAST_LOG_READS = 16
_NOT_CONNECTED_HINT = (
    "A Pipes program calls HadoopPipes::runTask. A wrapper script must use bash, "
    "since other shells drop the variables that name the port and the secret."
)


def run_binary(
    command: Command,
    messages: Blocks,
    uplink: Uplink,
    supervision: Supervision,
    on_rest: Callable[[], object],
) -> Blocks:
    """Yield the binary's pairs while another thread sends it the messages.

    Calls on_rest, again and again, while the binary has all its input and is asleep.
    Raises what the messages raised, ProgramError or Stopped. Nothing outlives the generator.
    """
    with ExitStack() as cleanup:
        cleanup.callback(close_feed, messages)
        if supervision.stop.is_set():
            raise Stopped
        session = _Session(command, supervision, cleanup)
        connection = session.admit()
        feeder = session.start_feeding(messages, connection)
        yield from session.converse(connection, feeder, uplink, on_rest)
    if feeder.error:
        raise feeder.error


class _Session:
    def __init__(self, command: Command, supervision: Supervision, cleanup: ExitStack) -> None:
        self._command, self._supervision, self._cleanup = command, supervision, cleanup
        try:
            self._doorway = Doorway(cleanup)
        except OSError as error:
            error.filename = error.filename or "a port on 127.0.0.1"
            raise start_failure(command.role, error) from error
        env = {**supervision.env, **self._doorway.variables}
        self._child = child = Child(command, supervision.folder, env, DEFAULT_PIPE_BYTES)
        cleanup.callback(end_child, child, supervision)
        os.close(child.stdin)
        supervision.watchdog.watch_group(child.pid)
        supervision.add_child(child)
        self._stderr = StderrReader(command.role, supervision)
        stdout = StderrReader(command.role, supervision)  # It is only a log here.
        self._logs = {child.stdout: stdout, child.stderr: self._stderr}
        self._rest = Rest(child)

    def admit(self) -> socket.socket:
        doorway, deadline = self._doorway, time.monotonic() + BUSY_ADMISSION_SECONDS
        while doorway.connection is None:
            has_exited = self._child.has_exited()
            is_quiet = not self._serve(0 if has_exited else POLL_SECONDS)
            step = "answering with the job's secret" if doorway.has_challenged else "connecting"
            if has_exited and is_quiet:
                raise self._failure(f"without {step}", _NOT_CONNECTED_HINT, after_status=True)
            self._check_timeout(0)
            is_asleep = is_quiet and self._rest.seconds() > IDLE_ADMISSION_SECONDS
            if is_asleep or time.monotonic() > deadline:
                seconds = IDLE_ADMISSION_SECONDS if is_asleep else BUSY_ADMISSION_SECONDS
                raise self._failure(f"went {seconds} s without {step}", _NOT_CONNECTED_HINT)
        self._child.mark_active()
        self._rest.interrupt()
        return doorway.connection

    def start_feeding(self, messages: Blocks, connection: socket.socket) -> Feeder:
        descriptor = os.dup(connection.fileno())
        feeder = Feeder(messages, self._child, self._supervision, descriptor)
        try:
            feeder.start()
        except RuntimeError as error:
            os.close(descriptor)
            raise start_failure(self._command.role, OSError(errno.EAGAIN, str(error))) from error
        self._cleanup.callback(feeder.join)
        self._cleanup.callback(feeder.program_ended.set)
        return feeder

    def converse(
        self,
        connection: socket.socket,
        feeder: Feeder,
        uplink: Uplink,
        on_rest: Callable[[], object],
    ) -> Blocks:
        child, descriptor, allowance = self._child, connection.fileno(), 0.0
        has_exited = False
        while not uplink.is_done:
            pause = min(POLL_SECONDS, self._rest.seconds_to_next_look)
            if descriptor in self._serve(pause, descriptor):
                count = 0
                with suppress(ConnectionError):
                    count = connection.recv_into(uplink.room())
                if not count:
                    break
                yield from self._decoded(uplink, count)
                self._rest.interrupt()
            elif not has_exited and child.has_exited():
                has_exited = True
                child.mark_active()  # Its last words may have come since we looked.
            elif has_exited and child.idle_seconds() > STDOUT_GRACE_SECONDS:
                break  # A process that it left behind holds the connection.
            elif feeder.is_alive():
                self._rest.interrupt()
            elif self._rest.seconds():
                on_rest()
                allowance = LINGER_SECONDS
            self._check_timeout(allowance)
        if feeder.failed_first:
            return
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        if not uplink.is_done:
            if self._await_exit(EXIT_AFTER_FAILURE_SECONDS):
                raise self._failure("before it had finished its task", after_status=True)
            raise self._failure("closed its connection before it had finished its task")
        # It may still be closing files of its own, which are part of the output.
        if not self._await_exit(EXIT_AFTER_DONE_SECONDS):
            self._stderr.warn(f"was still there {EXIT_AFTER_DONE_SECONDS} s after DONE; killed it")
        self._reap()

    def _decoded(self, uplink: Uplink, count: int) -> Blocks:
        self._child.awaits_consumer = True
        try:
            yield from uplink.received(count)
        except BrokenProtocol as error:
            raise self._failure(str(error)) from None
        self._child.mark_active()
        self._child.awaits_consumer = False

    def _serve(self, seconds: float, *others: int) -> list[int]:
        """See to the logs and the port, and return every descriptor that was ready."""
        ready = wait_for([*self._logs, *self._doorway.descriptors, *others], select.POLLIN, seconds)
        if self._supervision.stop.is_set():
            raise Stopped
        self._read_logs(ready)
        self._doorway.serve(ready)
        return ready

    def _read_logs(self, ready: list[int]) -> None:
        for pipe in self._logs.keys() & ready:
            if data := os.read(pipe, BLOCK_BYTES):
                self._logs[pipe].feed(data)
                self._child.mark_active()
            else:
                self._logs.pop(pipe).finish()

    def _check_timeout(self, allowance: float) -> None:
        timeout = self._supervision.timeout
        if timeout and self._child.idle_seconds() > timeout + allowance:
            raise timed_out(self._command, self._reap(), self._stderr, self._supervision)

    def _await_exit(self, seconds: float) -> bool:
        deadline, pause = time.monotonic() + seconds, _EXIT_LOOK_SECONDS
        while not self._child.has_exited():
            if time.monotonic() > deadline:
                return False
            if not self._serve(pause):
                pause = min(2 * pause, POLL_SECONDS)
        return True

    def _reap(self) -> int:
        """End the binary, take in what is left of its logs, and return its status."""
        status = self._child.reap()
        for _ in range(_LAST_LOG_READS):
            self._read_logs(wait_for(self._logs, select.POLLIN, 0))
        for log in self._logs.values():
            log.finish()
        return status

    def _failure(self, problem: str, hint: str = "", after_status: bool = False) -> Exception:
        status, command = self._reap(), self._command
        if self._supervision.stop.is_set():
            return Stopped()
        tail = self._stderr.tail()
        if after_status:
            ending = failure_of(command, status, self._stderr)
            problem, hint = f"{ending.problem} {problem}", ending.hint or hint
        return ProgramError(
            command.role, command.text, status, problem, tail, flag_hint(tail) or hint
        )

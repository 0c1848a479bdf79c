"""Runs a program as a stage from blocks to blocks."""

import errno
import os
import select
import time
from contextlib import ExitStack

from aiostream_mr.blocks import BLOCK_BYTES, POLL_SECONDS, Blocks, Feed
from aiostream_mr.errors import ProgramError, Stopped
from aiostream_mr.process.child import Child, start_failure
from aiostream_mr.process.command import Command
from aiostream_mr.process.feeder import Feeder, close_feed
from aiostream_mr.process.pipes import Pacer, capacity, wait_for
from aiostream_mr.process.stderr import StderrReader
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.process.verdict import judge

# How long a background process may hold each pipe after the program has exited.
STDOUT_GRACE_SECONDS, STDERR_GRACE_SECONDS = 2.0, 0.25
_BUSY_CPU_SHARE = 0.02
_FIRST_EXIT_WAIT = 0.00002


def run_program(command: Command, feed: Feed, supervision: Supervision) -> Blocks:
    """Yield the program's stdout while another thread gives it the feed.

    Raises what the feed raised, ProgramError or Stopped. Nothing outlives the generator.
    """
    with ExitStack() as cleanup:
        with ExitStack() as until_fed:
            until_fed.callback(close_feed, feed)
            if supervision.stop.is_set():
                raise Stopped
            child = Child(command, supervision.folder, supervision.env, supervision.pipe_bytes)
            until_fed.callback(os.close, child.stdin)
            feeder = Feeder(feed, child, supervision, child.stdin)
            cleanup.callback(_end, child, feeder, supervision)
            supervision.watchdog.watch_group(child.pid)
            supervision.add_child(child)
            try:
                feeder.start()
            except RuntimeError as error:
                child.kill()
                raise start_failure(command.role, OSError(errno.EAGAIN, str(error))) from error
            until_fed.pop_all()
        stderr = StderrReader(command.role, supervision)
        drain = _Drain(child, feeder, stderr, supervision)
        yield from drain.blocks()
        stderr.finish()
        if not feeder.failed_first and not supervision.stop.is_set():
            try:
                if drain.timed_out:
                    raise timed_out(command, child.reap(), stderr, supervision)
                judge(command, child.reap(), stderr, supervision.ok_statuses)
            except ProgramError:
                supervision.stop.set()  # The feeder may be waiting for input that is slow to come.
                raise
    if supervision.stop.is_set() and not feeder.failed_first:
        raise Stopped
    if feeder.error:
        raise feeder.error


def timed_out(
    command: Command, status: int, stderr: StderrReader, supervision: Supervision
) -> ProgramError:
    problem = f"timed out: it neither read, wrote nor reported for {supervision.timeout:g} s"
    hint = "If it is only slow, raise --timeout or have it write reporter:status: lines."
    return ProgramError(command.role, command.text, status, problem, stderr.tail(), hint)


def end_child(child: Child, supervision: Supervision) -> None:
    child.kill()
    supervision.watchdog.forget_group(child.pid)
    supervision.remove_child(child)
    child.reap()
    os.close(child.stdout)
    os.close(child.stderr)


def _end(child: Child, feeder: Feeder, supervision: Supervision) -> None:
    end_child(child, supervision)
    feeder.program_ended.set()
    if feeder.ident is not None:
        feeder.join()


class _Drain:
    """Reads stdout and stderr until the program has ended, or is no longer wanted."""

    def __init__(
        self, child: Child, feeder: Feeder, stderr: StderrReader, supervision: Supervision
    ) -> None:
        self._child, self._feeder, self._stderr = child, feeder, stderr
        self._stop, self._timeout = supervision.stop, supervision.timeout
        self.timed_out = False
        self._buffer = memoryview(bytearray(supervision.block_bytes))
        self._open = {pipe: capacity(pipe) for pipe in (child.stdout, child.stderr)}
        self._quiet_since: float | None = None  # Set once the leader has exited.
        self._cpu_seconds = 0.0
        self._has_working_stragglers = False

    def blocks(self) -> Blocks:
        child, pacer = self._child, Pacer()
        share, next_look = 0.0, time.monotonic() + POLL_SECONDS
        while self._open and self._is_wanted():
            ready = wait_for(self._open, select.POLLIN, POLL_SECONDS)
            read_at = time.monotonic()
            stderr_share, more_stderr = self._read_stderr() if child.stderr in ready else (0, False)
            count = self._read_stdout() if child.stdout in ready else 0
            if count:
                child.awaits_consumer = True
                yield self._buffer[:count]
                child.mark_active()
                child.awaits_consumer = False
                self._quiet_since = None
            share += max(stderr_share, count / self._open[child.stdout] if count else 0)
            if share and count < len(self._buffer) and not more_stderr:
                pacer.pause(self._open, share, time.monotonic() - read_at)
                share = 0.0
            if not count and read_at >= next_look:
                next_look = read_at + POLL_SECONDS
                child.look_for_reads()
                if self._only_stragglers_remain():
                    return
        self._await_exit()

    def _is_wanted(self) -> bool:
        if self._timeout and self._child.idle_seconds() > self._timeout:
            self.timed_out = self._has_working_stragglers or not self._child.has_exited()
        return not (self._stop.is_set() or self._feeder.failed_first or self.timed_out)

    def _read_stdout(self) -> int:
        count = os.readv(self._child.stdout, [self._buffer])
        if not count:
            del self._open[self._child.stdout]
        return count

    def _read_stderr(self) -> tuple[float, bool]:
        """Return the share of the pipe that was read, and whether more may be waiting."""
        pipe = self._child.stderr
        data = os.read(pipe, BLOCK_BYTES)
        if not data:
            del self._open[pipe]
            return 0.0, False
        self._stderr.feed(data)
        self._child.mark_active()
        return len(data) / self._open[pipe], len(data) == BLOCK_BYTES

    def _only_stragglers_remain(self) -> bool:
        """Tell whether it is time to give up on background processes that hold our pipes."""
        if not self._open or not self._child.has_exited():
            return False
        now, holds_stdout = time.monotonic(), self._child.stdout in self._open
        if self._quiet_since is None:
            self._quiet_since = now
            self._cpu_seconds = self._child.session_cpu_seconds()
        grace = STDOUT_GRACE_SECONDS if holds_stdout else STDERR_GRACE_SECONDS
        if now - self._quiet_since < grace:
            return False
        # One that holds only stderr may be writing a file, as in `tee >(sort > file)`.
        if self._stragglers_are_working():
            self._quiet_since, self._has_working_stragglers = None, True
            return False
        held = "stdout" if holds_stdout else "stderr"
        self._stderr.warn(f"exited, but left a background process holding its {held}; killed it")
        return True

    def _stragglers_are_working(self) -> bool:
        # The total falls when a process ends, which is a sign of work too.
        used = abs(self._child.session_cpu_seconds() - self._cpu_seconds)
        wrote = wait_for(self._open.keys() - {self._child.stderr}, select.POLLIN, 0)
        return bool(wrote) or used >= _BUSY_CPU_SHARE * STDOUT_GRACE_SECONDS

    def _await_exit(self) -> None:
        # The exit nearly always follows the end of both pipes within microseconds.
        seconds = _FIRST_EXIT_WAIT
        while self._is_wanted() and not self._child.has_exited():
            time.sleep(seconds)
            seconds = min(1.5 * seconds, POLL_SECONDS)
            if seconds == POLL_SECONDS:
                self._child.look_for_reads()

"""One spawned program: its session, its three pipes, and when it last did something."""

import errno
import os
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from aiostream_mr.errors import JobError, MachineError, SettingsError
from aiostream_mr.process import pipes
from aiostream_mr.process.command import Command
from aiostream_mr.process.orphans import kill_group

_BUSY_FILE_TRIES = 20
_SHORTAGES = {
    errno.EMFILE: "Raise `ulimit -n`, or use fewer --workers.",
    errno.ENFILE: "Use fewer --workers.",
    errno.EAGAIN: "Raise `ulimit -u` or `ulimit -v`, or use fewer --workers.",
    errno.ENOMEM: "Use fewer --workers or a smaller --memory.",
}


class Child:
    """The caller owns stdin, stdout and stderr, which do not block, and must reap()."""

    def __init__(self, command: Command, folder: str, env: Mapping[str, str], pipe_bytes: int):
        try:
            with ExitStack() as ours, ExitStack() as theirs:
                their_stdin, self.stdin = open_pipe(theirs, ours, pipe_bytes)
                self.stdout, their_stdout = open_pipe(ours, theirs, pipe_bytes)
                self.stderr, their_stderr = open_pipe(ours, theirs, pipe_bytes)
                for descriptor in (self.stdin, self.stdout, self.stderr):
                    os.set_blocking(descriptor, False)
                self._stdin_inode = os.fstat(self.stdin).st_ino
                streams = (their_stdin, their_stdout, their_stderr)
                self._process = _spawn(command, folder, env, streams)
                ours.pop_all()
        except (OSError, ValueError) as error:
            raise start_failure(command.role, error) from error
        self.pid = self._process.pid
        self.awaits_feed = self.awaits_consumer = False
        self._active_at = time.monotonic()
        self._unread: int | None = None
        self._reaped = False
        self._lock = threading.Lock()  # Once the leader is reaped, its id may be someone else's.

    def mark_active(self) -> None:
        self._active_at = time.monotonic()

    def look_for_reads(self) -> None:
        """A slow program may read for a long time from what we have already put in its pipe."""
        before, self._unread = self._unread, pipes.unread_input(self.pid, self._stdin_inode)
        if before is not None and before != self._unread:
            self.mark_active()

    def idle_seconds(self) -> float:
        if self.awaits_feed or self.awaits_consumer:
            return 0.0
        return max(0.0, time.monotonic() - self._active_at)

    def has_exited(self) -> bool:
        """Look without reaping where the OS can, so that the group's id stays ours."""
        with self._lock:
            if self._reaped or not hasattr(os, "waitid"):
                return self._process.poll() is not None
            return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def kill(self) -> None:
        with self._lock:
            if not self._reaped:
                kill_group(self.pid)

    def reap(self) -> int:
        """Kill whatever is left of the group, and return the leader's status."""
        self.kill()
        with self._lock:
            self._reaped = True
        return self._process.wait()

    def session_cpu_seconds(self) -> float:
        import psutil

        total = 0.0
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if pid and os.getsid(pid) == self.pid:
                    total += sum(psutil.Process(pid).cpu_times()[:4])
        return total


def start_failure(role: str, error: Exception) -> JobError:
    start = f"the {role} could not start"
    if not isinstance(error, OSError):
        return SettingsError(f"{start}: its environment is not valid ({error})")
    if error.errno in _SHORTAGES:
        return MachineError(f"{start}: {error.strerror}. {_SHORTAGES[error.errno]}")
    if error.errno == errno.E2BIG:
        return SettingsError(f"{start}: its command or an environment variable is too long")
    return SettingsError(f"{start}: {error.filename}: {error.strerror}")


def open_pipe(reader: ExitStack, writer: ExitStack, size: int) -> tuple[int, int]:
    read_end, write_end = os.pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    pipes.resize(write_end, size)
    return read_end, write_end


def _spawn(
    command: Command, folder: str, env: Mapping[str, str], streams: tuple[int, int, int]
) -> subprocess.Popen[bytes]:
    stdin, stdout, stderr = streams
    tries = 0
    while True:
        try:
            return subprocess.Popen(
                command.argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=env,
                start_new_session=True,
            )
        except OSError as error:
            # A program that was just copied is busy while another thread's fork holds it open.
            tries += 1
            if error.errno != errno.ETXTBSY or tries == _BUSY_FILE_TRIES:
                raise
            time.sleep(0.005)

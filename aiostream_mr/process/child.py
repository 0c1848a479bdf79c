"""One running program: its session, its three pipes and its exit."""

import asyncio
import errno
import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress

from aiostream_mr.blocks import POLL_SECONDS
from aiostream_mr.errors import JobError, MachineError, SettingsError
from aiostream_mr.flow.descriptors import Descriptor, open_pipe, reopen, spawning
from aiostream_mr.flow.pipes import ready
from aiostream_mr.flow.steps import offload
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.supervision import Supervision

_BUSY_FILE_TRIES = 20
_SHORTAGES = {
    errno.EMFILE: "Raise `ulimit -n`, or use fewer --workers.",
    errno.ENFILE: "Use fewer --workers.",
    errno.EAGAIN: "Raise `ulimit -u` or `ulimit -v`, or use fewer --workers.",
    errno.ENOMEM: "Use fewer --workers or a smaller --memory.",
}
_children: set["Child"] = set()


class Child:
    """It leads a session of its own, so that Ctrl-C is ours to act on."""

    def __init__(
        self,
        command: Command,
        folder: str,
        env: Mapping[str, str],
        pipe_bytes: int,
        ours: ExitStack,
    ) -> None:
        with ExitStack() as theirs:

            def pipe(
                reader: ExitStack, writer: ExitStack, size: int
            ) -> tuple[Descriptor, Descriptor]:
                read_end, write_end = open_pipe(size)
                return reader.enter_context(read_end), writer.enter_context(write_end)

            stdin, self.stdin = pipe(theirs, ours, pipe_bytes)
            self.stdout, stdout = pipe(ours, theirs, pipe_bytes)
            # An eighth, so that the quota goes to the pipes that carry the data.
            self.stderr, stderr = pipe(ours, theirs, pipe_bytes // 8)
            self._stdin_inode = os.fstat(stdin.number).st_ino
            self.process = _spawn(command.argv, folder, env, (stdin, stdout, stderr))
        self.pid, self.continued_at = self.process.pid, time.monotonic()

    def has_group(self) -> bool:
        """Once the child is reaped, its id stays taken only while its group has members."""
        return self.signal(0)

    def signal(self, number: int) -> bool:
        try:
            os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
            return False
        return True

    def unread_input(self) -> int | None:
        """Return how much waits in its stdin, if that is still our pipe and we may look."""
        import termios

        path = f"/proc/{self.pid}/fd/0"
        with suppress(OSError):
            is_ours = os.readlink(path) == f"pipe:[{self._stdin_inode}]"
            if is_ours and (twin := reopen(path, os.O_RDONLY)):
                with twin:
                    count = fcntl.ioctl(twin.number, termios.FIONREAD, bytes(4))
                return int.from_bytes(count, sys.byteorder)
        return None


@asynccontextmanager
async def started(
    command: Command, supervision: Supervision, variables: Mapping[str, str] = {}
) -> AsyncIterator[Child]:
    """On leaving, its group is killed and it is reaped. Only then is its stdin closed."""
    cleanup, watchdog, spawned = ExitStack(), supervision.watchdog, list[Child]()

    def start() -> Child:
        env = {**supervision.env, **variables}
        try:
            child = Child(command, supervision.folder, env, supervision.pipe_bytes, cleanup)
        except (OSError, ValueError) as error:
            raise start_failure(command.role, error) from error
        spawned.append(child)
        cleanup.enter_context(watchdog.watching_group(child.pid))
        _children.add(child)
        supervision.pids.add(child.pid)
        return child

    with cleanup:
        try:
            yield await offload(start)
        finally:
            for child in spawned:
                _children.discard(child)
                supervision.pids.discard(child.pid)
                if child.signal(signal.SIGKILL):
                    watchdog.needs_sweep = True
                if child.process.poll() is None:
                    await offload(child.process.wait)


async def exit_status(process: subprocess.Popen[bytes]) -> int:
    """Wait for a process's end and reap it. A negative status is a signal."""
    with suppress(AttributeError, OSError):  # Only Linux has pidfds, and a sandbox may refuse them.
        if process.returncode is None:
            with Descriptor(os.pidfd_open(process.pid)) as handle:
                await ready(handle.number)
    pause = 0.001
    while (status := process.poll()) is None:
        await asyncio.sleep(pause := min(1.5 * pause, POLL_SECONDS))
    return status


@contextmanager
def children_stopped() -> Iterator[None]:
    """SIGTSTP would not do, since a group with no terminal ignores it."""
    for child in (children := list(_children)):
        child.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for child in children:
            child.continued_at = time.monotonic()
            child.signal(signal.SIGCONT)


def start_failure(role: str, error: Exception) -> JobError:
    start = f"the {role} could not start"
    if not isinstance(error, OSError):
        return SettingsError(f"{start}: its environment is not valid ({error})")
    if error.errno in _SHORTAGES:
        return MachineError(f"{start}: {error.strerror}. {_SHORTAGES[error.errno]}")
    if error.errno == errno.E2BIG:
        return SettingsError(f"{start}: its command or an environment variable is too long")
    return SettingsError(f"{start}: {error.filename}: {error.strerror}")


def _spawn(
    argv: Sequence[str], folder: str, env: Mapping[str, str], streams: Sequence[Descriptor]
) -> subprocess.Popen[bytes]:
    stdin, stdout, stderr = (stream.number for stream in streams)
    tries = 0
    while True:
        try:
            with spawning():
                return subprocess.Popen(
                    argv,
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

"""The engine's side of the process that cleans up if the engine is killed."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from aiostream_mr.errors import MachineError
from aiostream_mr.flow.descriptors import open_pipe, spawning
from aiostream_mr.flow.pool import Shared
from aiostream_mr.process import orphans


@contextmanager
def _watchdog_process() -> Iterator[Callable[[bytes], None]]:
    """Yield what sends it a message."""
    # Without our environment it survives the sweep of a job that runs this one as a task.
    env = {name: os.environ[name] for name in os.environ if name.startswith(("LD_", "DYLD_"))}
    argv = [sys.executable, "-I", "-S", os.path.abspath(orphans.__file__), str(os.getpid())]
    quiet, sending = subprocess.DEVNULL, threading.Lock()

    def send(message: bytes) -> None:
        # A job is still right without its watchdog, so it goes on if someone killed that.
        with sending, suppress(BrokenPipeError):
            while message:
                message = message[os.write(ours.number, message) :]

    with ExitStack() as cleanup:
        try:
            theirs, ours = map(cleanup.enter_context, open_pipe())
            with spawning():
                process = subprocess.Popen(
                    argv,
                    stdin=theirs.number,
                    stdout=quiet,
                    stderr=quiet,
                    cwd="/",
                    env=env,
                    start_new_session=True,
                )
        except OSError as error:
            raise MachineError(f"the watchdog process could not start: {error}") from error
        theirs.close()
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        yield send


_PROCESS = Shared(_watchdog_process)


class Watchdog:
    """One job's orders. If we die inside the `with`, its groups are killed and its paths removed.

    So is, on Linux, every process whose AIOMR_JOB variable is its name. Any thread may call.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.needs_sweep = False
        self._orders: list[bytes] = []

    def __enter__(self) -> Self:
        self._send = _PROCESS.__enter__()
        self._order(orphans.SWEEP, self.name)
        return self

    def __exit__(self, *error: object) -> None:
        self._send(b"".join(orphans.FORGET + order for order in self._orders))
        _PROCESS.__exit__()

    @contextmanager
    def watching_group(self, pid: int) -> Iterator[None]:
        self._send(order := b"%b%d\0" % (orphans.KILL_GROUP, pid))
        try:
            yield
        finally:
            self._send(orphans.FORGET + order)

    def watch_path(self, path: str) -> None:
        self._order(orphans.REMOVE, os.path.abspath(path))

    def watch_path_if_moved(self, path: str, folder: str, target: str) -> None:
        """Have path removed only if folder has been renamed to target by then."""
        self._order(orphans.REMOVE_IF_MOVED, f"{os.stat(folder).st_ino}\1{target}\1{path}")

    def _order(self, kind: bytes, subject: str) -> None:
        self._orders.append(order := kind + os.fsencode(subject) + b"\0")
        self._send(order)

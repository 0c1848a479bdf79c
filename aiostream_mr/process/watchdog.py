"""The engine's side of the process that cleans up if the engine is killed."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Self

from aiostream_mr.errors import MachineError
from aiostream_mr.process import orphans


class Watchdog:
    """If this process dies inside the `with`, watched groups are killed and paths removed.

    So is, on Linux, every process whose environment holds marker, a `NAME=value` string.
    Leaving the `with` cleans up nothing. Any thread may call the methods.
    """

    def __init__(self, marker: str) -> None:
        self._marker = marker
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        # Without our environment it survives the sweep of a job that runs this one as a task.
        env = {name: os.environ[name] for name in os.environ if name.startswith(("LD_", "DYLD_"))}
        script = os.path.abspath(orphans.__file__)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", script, str(os.getpid()), self._marker],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=env,
                start_new_session=True,
            )
        except OSError as error:
            raise MachineError(f"the watchdog process could not start: {error}") from error
        assert self._process.stdin is not None
        self._pipe = self._process.stdin
        return self

    def __exit__(self, *details: object) -> None:
        self._process.kill()
        self._process.wait()
        with self._lock, suppress(BrokenPipeError):
            self._pipe.close()

    def watch_group(self, pid: int) -> None:
        self._send(orphans.WATCH_GROUP, str(pid))

    def forget_group(self, pid: int) -> None:
        self._send(orphans.FORGET_GROUP, str(pid))

    def watch_path(self, path: str | os.PathLike[str]) -> None:
        self._send(orphans.WATCH_PATH, os.path.abspath(path))

    def _send(self, kind: bytes, subject: str) -> None:
        # A job is still right without its watchdog, so it goes on if someone killed that.
        with self._lock, suppress(BrokenPipeError):
            if not self._pipe.closed:
                self._pipe.write(kind + os.fsencode(subject) + b"\0")
                self._pipe.flush()

"""A job's private folder for spills and other passing files."""

import itertools
import os
import threading
from contextlib import suppress

from aiostream_mr.errors import MachineError, SettingsError
from aiostream_mr.process.machine import is_in_ram
from aiostream_mr.process.watchdog import Watchdog


def remove_tree(path: str) -> None:
    with suppress(OSError):
        os.rmdir(path)
    if os.path.lexists(path):
        import shutil

        for parent, names, _ in os.walk(path):  # A task or an archive may leave read-only folders.
            for folder in (os.path.join(parent, name) for name in names):
                if not os.path.islink(folder):
                    with suppress(OSError):
                        os.chmod(folder, 0o700)
        shutil.rmtree(path, ignore_errors=True)


def default_parent() -> str:
    """Prefer a disk, since spilling to RAM frees nothing."""
    choices = [os.environ.get("TMPDIR") or "/tmp", "/var/tmp", "/tmp"]
    usable = [path for path in choices if os.path.isdir(path) and os.access(path, os.W_OK)]
    return os.path.abspath(min(usable or choices, key=is_in_ram))


class Scratch:
    """The folder is made on first use, which most small jobs never reach. Any thread may call."""

    def __init__(self, parent: str | None, name: str, watchdog: Watchdog) -> None:
        self._parent, self._name, self._watchdog = parent, name, watchdog
        self._folder: str | None = None
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        if parent is not None:
            try:
                os.makedirs(parent, exist_ok=True)
            except OSError as error:
                raise SettingsError(
                    f"--tmp-dir {parent} cannot be made: {error.strerror}"
                ) from None
            if not os.access(parent, os.W_OK | os.X_OK):
                raise SettingsError(f"--tmp-dir {parent} cannot be written to")

    @property
    def parent(self) -> str:
        self._parent = self._parent or default_parent()
        return self._parent

    def new_path(self) -> str:
        with self._lock:
            if self._folder is None:
                folder = os.path.join(self.parent, self._name)
                self._watchdog.watch_path(folder)
                os.mkdir(folder, 0o700)
                self._folder = folder
            return os.path.join(self._folder, str(next(self._numbers)))

    def failure(self, error: OSError) -> MachineError:
        return MachineError(
            f"cannot write scratch files in {self.parent}: {error.strerror}. "
            "Point --tmp-dir at a disk with more room, or raise --memory."
        )

    def remove(self) -> None:
        if self._folder is not None:
            remove_tree(self._folder)

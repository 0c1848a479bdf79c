"""A job's private folder for spills and other passing files."""

import errno
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiostream_mr.errors import MachineError, SettingsError
from aiostream_mr.process.machine import is_in_ram
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.process.watchdog import Watchdog

_REMEDIES: dict[int | None, str] = {
    errno.EFBIG: "Raise `ulimit -f`, point --tmp-dir at a disk that takes larger files",
    errno.ENOENT: "Point --tmp-dir at a folder that no other program cleans",
}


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
        self.notice: Callable[[str], None] = lambda text: None
        self._spills = itertools.count()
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

    def new_spill_path(self) -> str:
        if next(self._spills) == 0 and is_in_ram(self.parent):
            self.notice(
                f"spilling to {self.parent}, which is in RAM, frees no memory; "
                "point --tmp-dir at a disk"
            )
        return self.new_path()

    def failure(self, error: OSError) -> MachineError:
        remedy = _REMEDIES.get(error.errno, "Point --tmp-dir at a disk with more room")
        return MachineError(
            f"cannot write scratch files in {self.parent}: {error.strerror}. "
            f"{remedy}, or raise --memory."
        )

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.failure(error) from None

    def remove(self) -> None:
        if self._folder is not None:
            remove_tree(self._folder)

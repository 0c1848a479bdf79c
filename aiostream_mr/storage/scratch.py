"""A job's private folders, and the removal of those that a dead job left."""

import errno
import fcntl
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

from aiostream_mr.errors import OUT_OF_MEMORY, MachineError, SettingsError
from aiostream_mr.flow.descriptors import Descriptor
from aiostream_mr.machine import is_in_ram
from aiostream_mr.process.orphans import remove_tree, sweep
from aiostream_mr.process.watchdog import Watchdog

LOCK = ".lock"
_REMEDIES: dict[int | None, str] = {
    errno.EFBIG: "Raise `ulimit -f`, point --tmp-dir at a disk that takes larger files",
    errno.ENOENT: "Point --tmp-dir at a folder that no other program cleans",
}


def default_parent() -> str:
    """Prefer a disk, since spilling to RAM frees nothing."""
    choices = [os.environ.get("TMPDIR") or "/tmp", "/var/tmp", "/tmp"]
    usable = [path for path in choices if os.path.isdir(path) and os.access(path, os.W_OK)]
    return os.path.abspath(min(usable or choices, key=is_in_ram))


@contextmanager
def private_folder(path: str, watchdog: Watchdog) -> Iterator[None]:
    """Make a folder, and hold a lock in it that tells later jobs that we are alive."""
    watchdog.watch_path(path)
    os.mkdir(path, 0o700)
    with ExitStack() as cleanup:
        cleanup.callback(remove_tree, path)
        unlocked = os.path.join(path, f"{LOCK}.new")
        lock = cleanup.enter_context(Descriptor(os.open(unlocked, os.O_RDWR | os.O_CREAT, 0o600)))
        with suppress(OSError):  # With no locks, the folder is never taken for abandoned.
            fcntl.flock(lock.number, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.rename(unlocked, os.path.join(path, LOCK))
        yield


def remove_abandoned(parent: str) -> None:
    """Clean up after jobs that were killed together with their watchdog."""
    with suppress(OSError):
        for name in os.listdir(parent):
            if name.startswith(("aiomr-job_", ".aiomr-job_")):
                _remove_if_abandoned(os.path.join(parent, name))


def _remove_if_abandoned(path: str) -> None:
    with suppress(OSError):
        if os.lstat(path).st_uid == os.geteuid() and not os.path.islink(path):
            with Descriptor(os.open(os.path.join(path, LOCK), os.O_RDWR)) as lock:
                fcntl.flock(lock.number, fcntl.LOCK_EX | fcntl.LOCK_NB)
                sweep(os.path.basename(path).removeprefix("."))
                remove_tree(path)


class Scratch:
    """The folder is made on first use, which most small jobs never reach. Any thread may call."""

    def __init__(
        self,
        parent: str | None,
        watchdog: Watchdog,
        notice: Callable[[str], object] = lambda _: None,
        suffix: str = "",
    ) -> None:
        self._parent, self._name, self.watchdog = parent, watchdog.name + suffix, watchdog
        self._notice, self._cleanup = notice, ExitStack()
        self._folder: str | None = None
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._spills = itertools.count()

    def require_usable(self) -> None:
        if self._parent is None:
            return
        try:
            os.makedirs(self._parent, exist_ok=True)
        except OSError as error:
            raise SettingsError(
                f"--tmp-dir {self._parent} cannot be made: {error.strerror}"
            ) from None
        if not os.access(self._parent, os.W_OK | os.X_OK):
            raise SettingsError(f"--tmp-dir {self._parent} cannot be written to")

    @cached_property
    def parent(self) -> str:
        return self._parent or default_parent()

    def new_path(self) -> str:
        with self._lock:
            if self._folder is None:
                self.require_usable()
                folder = os.path.join(self.parent, self._name)
                self._cleanup.enter_context(private_folder(folder, self.watchdog))
                self._folder = folder
            return os.path.join(self._folder, str(next(self._numbers)))

    def new_spill_path(self) -> str:
        if next(self._spills) == 0 and is_in_ram(self.parent):
            self._notice(
                f"spilling to {self.parent}, which is in RAM, frees no memory; "
                "point --tmp-dir at a disk"
            )
        return self.new_path()

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Explain what the machine ran out of. Inputs and outputs explain their own errors."""
        try:
            yield
        except (OSError, MemoryError) as error:
            if isinstance(error, MemoryError) or error.errno == errno.ENOMEM:
                raise MachineError(OUT_OF_MEMORY) from None
            if error.errno in (errno.EMFILE, errno.ENFILE):
                remedy = "Raise `ulimit -n`, or use fewer --workers"
                raise MachineError(f"{error.strerror}. {remedy}.") from None
            remedy = _REMEDIES.get(error.errno, "Point --tmp-dir at a disk with more room")
            problem = f"cannot write scratch files in {self.parent}: {error.strerror}"
            raise MachineError(f"{problem}. {remedy}, or raise --memory.") from None

    def close(self) -> None:
        self._cleanup.close()

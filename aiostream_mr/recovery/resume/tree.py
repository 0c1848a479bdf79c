"""Notes the state of files and folders, without reading them."""

import glob
import os
import stat
import time
from collections.abc import Container, Iterable

MOST_FILES = 50_000
SECOND_NS = 10**9
TICK_NS = SECOND_NS // 50  # Linux's file times advance at least every 10 ms.
CACHE_PREFIX = "aiomr-cache-"
OURS = (".aiomr-", "aiomr-job_", CACHE_PREFIX)
# What editors and tools rewrite all day. It counts only where a program names it.
NOISE = {
    *("__pycache__", ".git", ".hg", ".svn", ".idea", ".vscode", ".DS_Store", ".cache", ".tox"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".ipynb_checkpoints"),
}
NOISY_ENDINGS = ("~", ".swp", ".ipynb")
LIBRARIES = {"site-packages", "dist-packages", "node_modules"}


class TooManyFiles(Exception):
    """Its argument is the folder."""


def stamp(path: str | os.PathLike[str]) -> str | None:
    """Return what any later change to the file will change."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    settle([status.st_ctime_ns])
    return _stamp_of(status)


def _stamp_of(status: os.stat_result) -> str:
    # The change time catches an edit that puts the modification time back.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def size_in(stamp: str) -> int:
    return int(stamp.partition(" ")[0])


def settle(times: Iterable[int]) -> None:
    """Wait until the file system's clock has passed these, so that another write would show."""
    now, wait = time.time_ns(), 0
    for then in times:
        tick = TICK_NS if then % SECOND_NS else 2 * SECOND_NS  # Some count whole seconds.
        if abs(now - then) < tick:
            wait = max(wait, then + tick - now)
    if wait:
        time.sleep(wait / SECOND_NS)


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def is_environment(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))


class Tree:
    """The stamps of files, by paths whose folders are real. `outer` folders are never entered."""

    def __init__(self, outer: Container[str]) -> None:
        self._outer = outer
        self.stamps: dict[str, str] = {}
        self.change_times: set[int] = set()
        # Installed packages and the like, by name. They are too many to enter unless they are used.
        self.closed: dict[str, set[str]] = {}

    def copy(self) -> "Tree":
        other = Tree(self._outer)
        other.stamps, other.closed = dict(self.stamps), dict(self.closed)
        other.change_times = self.change_times
        return other

    def add(self, root: str, skipped: Container[str] = ()) -> None:
        """Add a file, or all below a folder that is not skipped. Links are followed."""
        waiting, seen = [root], {root}
        while waiting:
            path = waiting.pop()
            try:
                inner = self._visit(path)
            except OSError:
                continue
            fresh = [each for each in inner if each not in skipped and each not in seen]
            seen.update(fresh)
            waiting += fresh
            if len(self.stamps) + len(waiting) > MOST_FILES:
                raise TooManyFiles(root)

    def _visit(self, path: str) -> list[str]:
        """Note a file, and return the paths that a link or a folder leads to."""
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            return self._entries(path)
        self.stamps[path] = _stamp_of(status)
        self.change_times.add(status.st_ctime_ns)
        if not stat.S_ISLNK(status.st_mode):
            return []
        target = os.path.realpath(path)
        self.stamps[path] += f" {target}"
        return [] if target in self._outer or target.startswith(("/dev/", "/proc/")) else [target]

    def _entries(self, folder: str) -> list[str]:
        names, inside = os.listdir(folder), os.path.join(folder, "")
        if "pyvenv.cfg" in names or "conda-meta" in names:
            found = glob.glob("lib/*/site-packages", root_dir=folder)
            return [os.path.realpath(inside + name) for name in found]
        is_library, paths = os.path.basename(folder) in LIBRARIES, []
        for name in names:
            if name in NOISE:
                if name in (".git", ".hg", ".svn"):
                    self._close(name[1:], inside + name)
            elif is_library and os.path.isdir(inside + name):
                # Installing makes a new folder. Its times would change with its __pycache__.
                self.stamps[inside + name] = f"0 {os.stat(inside + name).st_ino}"
                self._close(name.lstrip("@"), os.path.realpath(inside + name))
            elif not (name.startswith(OURS) or name.endswith(NOISY_ENDINGS)):
                paths.append(inside + name)
        return paths

    def _close(self, name: str, path: str) -> None:
        self.closed[name] = {path, *self.closed.get(name, ())}

"""What `--overwrite` may replace: a finished job's output, and nothing that anyone still needs.

An output holds no list of its files, so times tell what came later. `_SUCCESS` is dated just
after everything that its job wrote, and before anything that can be added.
"""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from aiostream_mr import machine
from aiostream_mr.errors import OutputError
from aiostream_mr.job import Job
from aiostream_mr.storage import local
from aiostream_mr.storage.files import InputFile
from aiostream_mr.urls import is_remote
from aiostream_mr.workspace.folder import shipped_files

SUCCESS = "_SUCCESS"
_FINDER_FILE = ".DS_Store"  # macOS leaves one in a folder that was only looked at.
_TICK_WAITS, _TICK_SECONDS = 40, 0.0005


def mark_success(folder: str) -> None:
    """Add `_SUCCESS` to a folder that is otherwise complete."""
    newest = max((status.st_ctime_ns for _, status in _contents(folder)), default=None)
    with open(os.path.join(folder, SUCCESS), "wb") as marker:
        if newest is None:
            return
        with suppress(OSError):  # Some filesystems let nobody set times.
            for _ in range(_TICK_WAITS):  # Their clocks move in steps of milliseconds.
                if os.fstat(marker.fileno()).st_mtime_ns > newest + 1:
                    os.utime(marker.fileno(), ns=(newest + 1, newest + 1))
                    os.utime(folder, ns=(newest + 1, newest + 1))
                    return
                time.sleep(_TICK_SECONDS)
                os.utime(marker.fileno())


class Overwrite:
    """Each method raises OutputError rather than let something else be lost."""

    def __init__(self, job: Job, is_file: bool) -> None:
        assert job.output is not None
        self._name, self._is_file = os.fspath(job.output), is_file
        self._path = os.path.realpath(job.resolve(job.output))
        self._outside: set[str] = set()
        patterns = [pattern for pattern in job.input_patterns if not is_remote(pattern)]
        self._protect("the input", [job.resolve(pattern) for pattern in patterns])
        self._protect("the shipped file", [file.source for file in shipped_files(job)])
        self._protect("the launch folder", [os.path.abspath(job.folder)])
        if job.tmp_path:
            self._protect("the --tmp-dir", [job.tmp_path])
        self._check()

    def protect_inputs(self, inputs: Sequence[InputFile]) -> None:
        if os.path.exists(self._path):
            paths = [file.path for file in inputs if not file.remote]
            self._protect("the input", paths)

    def swap_in(self, result: str) -> None:
        """Put result in the old output's place. An old folder goes to result's."""
        self._check()
        (os.replace if self._is_file else local.exchange)(result, self._path)

    def _protect(self, role: str, paths: list[str]) -> None:
        for path in paths:
            if self._holds(path):
                raise self._refusal(f"it {'is' if self._is_file else 'holds'} {role} {path}")

    def _holds(self, path: str) -> bool:
        """Tell whether path is in the output, or leads through a link that is."""
        while path not in self._outside and os.path.basename(path) != "..":
            if _is_within(os.path.realpath(path), self._path):
                return True
            self._outside.add(path)
            path = os.path.dirname(path)
        return path not in self._outside and _is_within(os.path.realpath(path), self._path)

    def _check(self) -> None:
        while identity := _identity(self._path):
            try:
                problem = self._problem()
            except OSError as error:
                problem = f"{error.filename} cannot be read: {error.strerror}"
            if not problem:
                return
            if _identity(self._path) == identity:  # Otherwise a rival job replaced it meanwhile.
                raise self._refusal(problem)

    def _problem(self) -> str | None:
        if self._is_file:  # Nothing in a file can tell that a job wrote it.
            return None if os.path.isfile(self._path) else "it is not a regular file"
        if not os.path.isdir(self._path):
            return "it is not a folder"
        mounts = [mount for mount, _ in machine.mounts() if _is_within(mount, self._path)]
        if self._path in mounts or os.path.ismount(self._path):
            return "it is a mount point, so it cannot be swapped, though a folder inside it can"
        if mounts:
            return f"it holds the mount point {mounts[0]}"
        if os.listdir(self._path) in ([], [_FINDER_FILE]):
            return None
        if not os.path.isfile(marker := os.path.join(self._path, SUCCESS)):
            return f"it has no {SUCCESS}, so it may not be a job's output"
        finished = os.stat(marker).st_mtime_ns
        # A part's ctime also moves with chmod or a hard link, so it counts only if the part
        # may have been moved in.
        has_same_names = os.stat(self._path).st_mtime_ns <= finished
        for name, status in _contents(self._path):
            by_content = has_same_names and re.fullmatch(r"part-\d+[^/]*", name)
            changed = status.st_mtime_ns if by_content else status.st_ctime_ns
            if name not in (SUCCESS, _FINDER_FILE) and min(changed, status.st_ctime_ns) > finished:
                return f"{name} was added or changed after its job finished"
        return None

    def _refusal(self, problem: str) -> OutputError:
        return OutputError(
            f"--overwrite will not replace {self._name}: {problem}. Choose another output."
        )


def _contents(folder: str, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Yield every entry by its relative name, a folder after its own. Links are not followed."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _contents(entry.path, f"{prefix}{entry.name}/")
        yield prefix + entry.name, entry.stat(follow_symlinks=False)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _is_within(path: str, folder: str) -> bool:
    """Both are real paths. They may still differ in case where the filesystem ignores that."""
    start = "/".join(path.split("/")[: folder.rstrip("/").count("/") + 1]) or "/"
    if start == folder:
        return True
    return start.lower() == folder.lower() and _identity(start) == (_identity(folder) or ())

"""Where parts go. A folder appears whole or not at all."""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiostream_mr.blocks import MIB, Blocks
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.overwrite import Overwrite, mark_success
from aiostream_mr.errors import OutputError
from aiostream_mr.process import files
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.process.watchdog import Watchdog

WRITEBACK_BYTES = 16 * MIB
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some space, or point --output at a disk with more room.",
    errno.EFBIG: "Raise `ulimit -f`, or choose another --output or more --reducers.",
    errno.EMFILE: "Raise `ulimit -n`, or use fewer --workers.",
}


def unreachable(name: str) -> OutputError:
    return OutputError(
        f"cannot reach the output {name}; give a URL or a path that all workers share"
    )


class Output(ABC):
    """Every method may block, so each is called from a thread."""

    path: str | None = None
    is_ordered = False  # Whether parts must be started in order, and accepted in turn.

    def side_folder(self, attempt_name: str) -> str | None:
        """Return where an attempt may leave files of its own for the output."""
        return None

    def require_reachable(self) -> None:  # noqa: B027
        """Raise OutputError unless this machine sees what another has staged."""

    def begin(self, attempt: Attempt) -> None:  # noqa: B027
        """Prepare for an attempt."""

    @abstractmethod
    def write(self, attempt: Attempt, blocks: Blocks) -> None: ...

    def finish(self, attempt: Attempt) -> None:  # noqa: B027
        """Send off the side files of an attempt that has succeeded."""

    @abstractmethod
    def accept(self, attempt: Attempt, has_part: bool) -> None:
        """Keep what an attempt wrote. has_part says whether its task counts among the parts."""

    @abstractmethod
    def reject(self, attempt: Attempt) -> None: ...

    def commit(self, part_suffix: str, marks_success: bool) -> list[Path] | list[str]:
        return []

    def close(self) -> None:  # noqa: B027
        """Remove whatever was not committed."""


def part_name(number: int, parts: int, suffix: str) -> str:
    digits = max(5, len(str(parts - 1)))  # So that `cat out/*` keeps the order.
    return f"part-{number:0{digits}d}{suffix}"


def side_file_clash(name: str) -> OutputError:
    return OutputError(
        f"two tasks wrote {name} for the output; put $mapreduce_task_id in the names of side files"
    )


class FolderOutput(Output):
    """Stages everything in a hidden folder on the same filesystem, and renames it once."""

    path: str

    def __init__(
        self, path: str, name: str, stage_name: str, watchdog: Watchdog, overwrite: Overwrite | None
    ) -> None:
        self._name, self._overwrite = name, overwrite
        self.path = os.path.realpath(path)
        if not overwrite and any(map(os.path.lexists, (self.path, path.rstrip("/")))):
            raise self._exists()
        parent = os.path.dirname(self.path)
        while not os.path.lexists(parent):
            parent = os.path.dirname(parent)
        self._stage = os.path.join(parent, f".{stage_name}")
        self._result = os.path.join(self._stage, "result")
        self._parts: list[tuple[tuple[int, int], str]] = []
        self._side_folders: list[tuple[tuple[str, tuple[int, int]], str]] = []
        watchdog.watch_path(self._stage)
        with self._errors():
            os.mkdir(self._stage, 0o700)
            os.mkdir(self._result)

    def side_folder(self, attempt_name: str) -> str:
        return os.path.join(self._stage, attempt_name)

    def require_reachable(self) -> None:
        if not os.access(self._result, os.W_OK):
            raise unreachable(self._name)

    def _part_file(self, attempt: Attempt) -> str:
        return self.side_folder(attempt.name) + ".part"

    def begin(self, attempt: Attempt) -> None:
        with self._errors():
            os.mkdir(self.side_folder(attempt.name))

    def write(self, attempt: Attempt, blocks: Blocks) -> None:
        with self._errors():
            descriptor = os.open(self._part_file(attempt), os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            written = flushed = 0
            for block in blocks:
                with self._errors():
                    written += len(block)
                    while block:
                        block = block[os.write(descriptor, block) :]
                if written - flushed >= WRITEBACK_BYTES:
                    files.start_writeback(descriptor, flushed, written - flushed)
                    flushed = written
            with self._errors():
                files.sync_file(descriptor)
        finally:
            os.close(descriptor)

    def accept(self, attempt: Attempt, has_part: bool) -> None:
        if has_part:
            self._parts.append((attempt.work.place, self._part_file(attempt)))
        folder = self.side_folder(attempt.name)
        try:
            os.rmdir(folder)
        except OSError:
            self._side_folders.append(((attempt.task.phase, attempt.work.place), folder))

    def reject(self, attempt: Attempt) -> None:
        remove_tree(self.side_folder(attempt.name))
        Path(self._part_file(attempt)).unlink(missing_ok=True)

    def commit(self, part_suffix: str, marks_success: bool) -> list[Path]:
        names = []
        with self._errors():
            for number, (_, file) in enumerate(sorted(self._parts)):
                if os.path.exists(file):
                    names.append(part_name(number, len(self._parts), part_suffix))
                    os.rename(file, os.path.join(self._result, names[-1]))
            for _, folder in sorted(self._side_folders):
                self._move_side_files(folder)
            if marks_success:
                mark_success(self._result)
            files.sync_folder(self._result)
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            self._publish()
            files.sync_folder(os.path.dirname(self.path))
        return [Path(self.path, name) for name in names]

    def _publish(self) -> None:
        try:
            files.rename_new(self._result, self.path)
        except FileExistsError:
            if not self._overwrite:
                raise self._exists() from None
            self._overwrite.swap_in(self._result)  # The old output goes when the stage does.

    def _move_side_files(self, folder: str) -> None:
        for parent, folders, names in os.walk(folder):
            inner = os.path.relpath(parent, folder)
            os.makedirs(os.path.join(self._result, inner), exist_ok=True)
            links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
            for name in [*names, *links]:
                source, target = os.path.join(parent, name), Path(self._result, inner, name)
                if os.path.lexists(target):
                    raise side_file_clash(os.path.normpath(os.path.join(inner, name)))
                if os.path.isfile(source):
                    with open(source, "rb") as file:
                        files.sync_file(file.fileno())
                os.rename(source, target)
            files.sync_folder(os.path.join(self._result, inner))

    def close(self) -> None:
        remove_tree(self._stage)

    def _exists(self) -> OutputError:
        return OutputError(
            f"Output directory {self._name} already exists; "
            "remove it, choose another, or give --overwrite"
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot write the output {self._name}: {error.strerror}"
            remedy = _REMEDIES.get(error.errno, "Fix that, or choose another --output.")
            raise OutputError(f"{problem}. {remedy}") from None

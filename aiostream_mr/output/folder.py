"""A local folder of parts."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Self

from aiostream_mr.blocks import MIB, Feed
from aiostream_mr.errors import OutputError
from aiostream_mr.events import Task
from aiostream_mr.flow.files import make_folders, rename
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.steps import offload
from aiostream_mr.job import Job
from aiostream_mr.output.base import Output, PartStyle, part_name, side_file_clash, unreachable
from aiostream_mr.output.overwrite import Overwrite, mark_success
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.storage import local
from aiostream_mr.storage.files import InputFile
from aiostream_mr.storage.scratch import private_folder, remove_abandoned

WRITEBACK_BYTES = 16 * MIB
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some space, or point --output at a disk with more room.",
    errno.EFBIG: "Raise `ulimit -f`, or choose another --output or more --reducers.",
    errno.EMFILE: "Raise `ulimit -n`, or use fewer --workers.",
}


class FolderOutput(Output):
    """Stages everything in a hidden folder on the same filesystem, and renames it once."""

    def __init__(self, job: Job, style: PartStyle) -> None:
        assert job.output is not None
        self._name, self._style, path = os.fspath(job.output), style, job.resolve(job.output)
        self._overwrite = Overwrite(job) if job.overwrite else None
        self._path = os.path.realpath(path)
        self.uri = f"file:{self._path}"
        if not job.overwrite and any(map(os.path.lexists, (self._path, path.rstrip("/")))):
            raise self._exists()
        self._parts: list[tuple[tuple[int, int], str]] = []
        self._side_folders: list[tuple[tuple[str, tuple[int, int]], str]] = []

    @contextmanager
    def staged(self, watchdog: Watchdog) -> Iterator[Self]:
        parent = os.path.dirname(self._path)
        while not os.path.lexists(parent):
            parent = os.path.dirname(parent)
        self._staging = os.path.join(parent, f".{watchdog.name}")
        self._result = os.path.join(self._staging, "result")
        remove_abandoned(parent)
        with ExitStack() as cleanup:
            with self._errors():
                cleanup.enter_context(private_folder(self._staging, watchdog))
                os.mkdir(self._result)
            yield self

    def protect_inputs(self, inputs: Sequence[InputFile]) -> None:
        if self._overwrite:
            self._overwrite.protect_inputs(inputs)

    def require_reachable(self) -> None:
        if not os.access(self._result, os.W_OK):
            raise unreachable(self._name)

    def side_folder(self, attempt: str) -> str:
        return os.path.join(self._staging, attempt)

    def _part_file(self, attempt: str) -> str:
        return self.side_folder(attempt) + ".part"

    async def begin(self, attempt: str) -> None:
        with self._errors():
            await offload(partial(os.mkdir, self.side_folder(attempt)))

    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None:
        file = _PartFile(self._part_file(attempt))

        def write(block: memoryview) -> None:
            with self._errors():
                file.write(block)

        try:
            await part.into(Sink(write))
            with self._errors():
                await offload(partial(file.sync, self._style.keeps_empty))
        finally:
            file.close()

    async def accept(
        self, attempt: str, task: Task, place: tuple[int, int], has_part: bool
    ) -> None:
        if has_part:
            self._parts.append((place, self._part_file(attempt)))
        folder = self.side_folder(attempt)
        try:
            await offload(partial(os.rmdir, folder))
        except OSError:
            self._side_folders.append(((task.phase, place), folder))

    def reject(self, attempt: str) -> None:
        remove_tree(self.side_folder(attempt))
        Path(self._part_file(attempt)).unlink(missing_ok=True)

    def supersedes(self, path: str, watchdog: Watchdog) -> None:
        with self._errors():
            watchdog.watch_path_if_moved(path, self._result, self._path)

    async def commit(self) -> list[Path]:
        names = []
        with self._errors():
            for number, (_, file) in enumerate(sorted(self._parts)):
                name = part_name(number, len(self._parts), self._style.suffix)
                if self._style.keeps_empty or await offload(partial(os.path.exists, file)):
                    await rename(file, os.path.join(self._result, name))
                    names.append(name)
            await offload(self._complete)
            await make_folders(os.path.dirname(self._path))
            await offload(self._publish)
        return [Path(self._path, name) for name in names]

    def _complete(self) -> None:
        for _, folder in sorted(self._side_folders):
            self._move_side_files(folder)
        if self._style.marks_success:
            mark_success(self._result)
        local.sync_folder(self._result)

    def _publish(self) -> None:
        try:
            local.rename_new(self._result, self._path)
        except FileExistsError:
            if not self._overwrite:
                raise self._exists() from None
            self._overwrite.swap_in(self._result)  # The old output goes when the stage does.
        self.is_published = True
        local.sync_folder(os.path.dirname(self._path))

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
                        local.sync_file(file.fileno())
                os.rename(source, target)
            local.sync_folder(os.path.join(self._result, inner))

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


class _PartFile:
    """Made at its first bytes, which start for the disk early so that the sync waits less."""

    def __init__(self, path: str) -> None:
        self._path, self._descriptor = path, -1
        self._written = self._flushed = 0

    def write(self, block: memoryview) -> None:
        if self._descriptor < 0:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        self._written += len(block)
        while block:
            block = block[os.write(self._descriptor, block) :]
        if (unflushed := self._written - self._flushed) >= WRITEBACK_BYTES:
            local.start_writeback(self._descriptor, self._flushed, unflushed)
            self._flushed = self._written

    def sync(self, keeps_empty: bool) -> None:
        if self._written or keeps_empty:
            self.write(memoryview(b""))
            local.sync_file(self._descriptor)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

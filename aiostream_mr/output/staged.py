"""What local outputs share: parts are staged in a hidden folder, and published by one rename."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Self

from aiostream_mr.blocks import MIB, Feed
from aiostream_mr.errors import OutputError
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.steps import offload
from aiostream_mr.job import Job
from aiostream_mr.output.base import Output, PartStyle, unreachable
from aiostream_mr.output.overwrite import Overwrite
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


class StagedOutput(Output):
    """The stage is on the output's filesystem."""

    def __init__(self, job: Job, style: PartStyle) -> None:
        assert job.output is not None
        self._name, self._style, path = os.fspath(job.output), style, job.resolve(job.output)
        replaces = style.one_file == "always"  # As `sort -o` does, with no need for --overwrite.
        self._overwrite = Overwrite(job, style.is_file) if job.overwrite and not replaces else None
        self._path = os.path.realpath(path)
        self.uri = f"file:{self._path}"
        is_taken = any(map(os.path.lexists, (self._path, path.rstrip("/"))))
        if is_taken and not (job.overwrite or replaces):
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
        await self._write(attempt, part, self._style.is_durable)

    async def _write(self, attempt: str, part: Flow[Feed], is_durable: bool) -> None:
        file = _PartFile(self._part_file(attempt), is_durable)

        def write(block: memoryview) -> None:
            try:
                file.write(block)
            except OSError as error:
                raise self._unwritable(error) from None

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
        remove_tree(self._part_file(attempt))

    def _publish(self, result: str) -> None:
        try:
            local.rename_new(result, self._path)
        except FileExistsError:
            self._replace(result)
        self.is_published = True
        if self._style.is_durable:
            local.sync_folder(os.path.dirname(self._path))

    def _replace(self, result: str) -> None:
        if not self._overwrite:
            raise self._exists() from None
        self._overwrite.swap_in(result)  # The old output goes when the stage does.

    def _exists(self) -> OutputError:
        return OutputError(
            f"Output {self._style.noun} {self._name} already exists; "
            "remove it, choose another, or give --overwrite"
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> OutputError:
        remedy = _REMEDIES.get(error.errno, "Fix that, or choose another --output.")
        return OutputError(f"cannot write the output {self._name}: {error.strerror}. {remedy}")


class _PartFile:
    """Made at its first bytes, which start for the disk early so that the sync waits less."""

    def __init__(self, path: str, is_durable: bool) -> None:
        self._path, self._is_durable, self._descriptor = path, is_durable, -1
        self._written = self._flushed = 0

    def write(self, block: memoryview) -> None:
        if self._descriptor < 0:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        self._written += len(block)
        local.write_all(self._descriptor, block)
        if self._is_durable and (unflushed := self._written - self._flushed) >= WRITEBACK_BYTES:
            local.start_writeback(self._descriptor, self._flushed, unflushed)
            self._flushed = self._written

    def sync(self, keeps_empty: bool) -> None:
        if self._written or keeps_empty:
            self.write(memoryview(b""))
            if self._is_durable:
                local.sync_file(self._descriptor)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

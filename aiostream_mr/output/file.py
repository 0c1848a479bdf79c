"""One local file, which holds the parts in order."""

import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from aiostream_mr.blocks import Feed
from aiostream_mr.errors import OutputError
from aiostream_mr.events import Task
from aiostream_mr.flow.files import make_folders
from aiostream_mr.flow.flow import Flow
from aiostream_mr.flow.steps import offload
from aiostream_mr.job import Job
from aiostream_mr.output.base import PartStyle, no_side_files
from aiostream_mr.output.members import Members
from aiostream_mr.output.staged import StagedOutput
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.storage import local


class FileOutput(StagedOutput):
    """The first part becomes the file, so only the others are copied."""

    def __init__(self, job: Job, style: PartStyle) -> None:
        super().__init__(job, style)
        self._members = Members(style)
        if style.one_file == "always":
            self._require_replaceable(job.resolve(self._name))

    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None:
        # Later parts are copied and then deleted, so they need never reach the disk.
        await self._write(attempt, self._members.of(part), is_durable=task.number == 0)

    def supersedes(self, path: str, watchdog: Watchdog) -> None:
        if self._parts:
            with self._errors():
                watchdog.watch_path_if_moved(path, min(self._parts)[1], self._path)

    async def commit(self) -> list[Path]:
        with self._errors():
            file = await offload(self._join)
            await make_folders(os.path.dirname(self._path))
            await offload(partial(self._publish, file))
        return [Path(self._path)]

    def _join(self) -> str:
        for _, folder in self._side_folders:
            if os.path.isdir(folder):
                raise no_side_files(self._name, min(os.listdir(folder)))
        if not self._parts:
            Path(empty := self._part_file("empty")).write_bytes(self._members.of_nothing())
        first, *others = [file for _, file in sorted(self._parts)] or [empty]
        with open(first, "r+b") as whole:
            for other in others:
                local.move_to_end(other, whole.fileno())
            with suppress(FileNotFoundError, PermissionError):  # Some filesystems have no modes.
                old = os.stat(self._path)
                with suppress(OSError):
                    os.chown(first, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
                shutil.copymode(self._path, first)
            local.sync_file(whole.fileno())
        return first

    def _replace(self, result: str) -> None:
        if self._style.one_file == "always":
            self._require_replaceable(self._path)
            os.replace(result, self._path)
        else:
            super()._replace(result)

    def _require_replaceable(self, path: str) -> None:
        """A rename would replace a device too, or a file that is meant to be read-only."""
        if path.endswith("/") or (os.path.exists(path) and not os.path.isfile(path)):
            raise OutputError(f"cannot write the output {self._name}: it is not a regular file")
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise OutputError(f"cannot write the output {self._name}: Permission denied")

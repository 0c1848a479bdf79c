"""A local folder of parts."""

import os
from functools import partial
from pathlib import Path

from aiostream_mr.flow.files import make_folders
from aiostream_mr.flow.steps import offload
from aiostream_mr.output.base import part_name, side_file_clash
from aiostream_mr.output.overwrite import mark_success
from aiostream_mr.output.staged import StagedOutput
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.storage import local


class FolderOutput(StagedOutput):
    def supersedes(self, path: str, watchdog: Watchdog) -> None:
        with self._errors():
            watchdog.watch_path_if_moved(path, self._result, self._path)

    async def commit(self) -> list[Path]:
        with self._errors():
            names = await offload(self._complete)
            await make_folders(os.path.dirname(self._path))
            await offload(partial(self._publish, self._result))
        return await offload(lambda: [Path(self._path, name) for name in names])

    def _name_parts(self) -> list[str]:
        names = []
        for number, (_, file) in enumerate(sorted(self._parts)):
            name = part_name(number, len(self._parts), self._style.suffix)
            if self._style.keeps_empty or os.path.exists(file):
                os.replace(file, os.path.join(self._result, name))
                names.append(name)
        return names

    def _complete(self) -> list[str]:
        """Return the names of the parts."""
        names = self._name_parts()
        for _, folder in sorted(self._side_folders):
            self._move_side_files(folder)
        if self._style.marks_success:
            mark_success(self._result)
        if self._style.is_durable:
            local.sync_folder(self._result)
        return names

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

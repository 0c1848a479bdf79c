"""A folder for each value at a URL. The files wait in scratch until every task has ended."""

import os

from aiostream_mr.blocks import Feed
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow
from aiostream_mr.output.base import PartStyle
from aiostream_mr.output.remote import RemoteOutput
from aiostream_mr.output.values import ValueFiles
from aiostream_mr.storage.local import read_blocks
from aiostream_mr.storage.remote import in_parallel
from aiostream_mr.storage.scratch import Scratch


class PartitionedRemote(RemoteOutput):
    def __init__(self, url: str, scratch: Scratch, side_root: str, style: PartStyle) -> None:
        super().__init__(url, scratch.watchdog.name, side_root, style._replace(keeps_empty=False))
        self._values, self._scratch = ValueFiles(style, scratch.errors), scratch

    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None:
        await self._values.write(self._tree(attempt), part)

    def _tree(self, attempt: str) -> str:
        return self.side_folder(attempt) + ".part"

    def _name_parts(self, staged: set[str]) -> dict[str, str]:
        trees = [self._tree(attempt) for _, attempt in sorted(self._parts)]
        result = self._tree("values")

        def upload(name: str) -> None:
            self._upload(f"{self._stage}/values/{name}", read_blocks(os.path.join(result, name)))

        with self._scratch.errors():
            os.mkdir(result)
            in_parallel(upload, names := self._values.gather(trees, result))
        return {name: f"values/{name}" for name in names}

"""A local folder with a folder of parts for each value."""

from aiostream_mr.blocks import Feed
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow
from aiostream_mr.job import Job
from aiostream_mr.output.base import PartStyle
from aiostream_mr.output.folder import FolderOutput
from aiostream_mr.output.values import ValueFiles
from aiostream_mr.storage import local


class PartitionedFolder(FolderOutput):
    def __init__(self, job: Job, style: PartStyle) -> None:
        super().__init__(job, style)
        self._values = ValueFiles(style, self._errors)

    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None:
        await self._values.write(self._part_file(attempt), part)

    def _name_parts(self) -> list[str]:
        names = self._values.gather([tree for _, tree in sorted(self._parts)], self._result)
        local.sync_tree(self._result, len(names))
        return names

"""One file at a URL. Its parts are staged beside it, as those of a remote folder are."""

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow
from aiostream_mr.output.base import PartStyle, no_side_files
from aiostream_mr.output.members import Members
from aiostream_mr.output.remote import UPLOAD_BYTES, RemoteOutput


class RemoteFile(RemoteOutput):
    def __init__(self, url: str, job_name: str, side_root: str, style: PartStyle) -> None:
        super().__init__(url, job_name, side_root, style)
        self._members = Members(style)

    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None:
        await super().write(attempt, task, self._members.of(part))

    def _commit(self) -> list[str]:
        with self._errors():
            for name, _ in self._side_files(self._staged_files()):
                raise no_side_files(self.path, name)
            parts = [f"{self._stage}/{attempt}/part" for _, attempt in sorted(self._parts)]
            whole = parts[0] if len(parts) == 1 else f"{self._stage}/whole"
            if len(parts) != 1:  # Stores cannot join files of any size.
                self._upload(whole, self._joined(parts))
            if self._has_folders:
                self._move_in(whole)
            else:  # An object appears only when it is whole.
                self.require_absent()
                self._published.append(self._key)
                self._store.copy(whole, self._key)
                self._published.clear()
        self.is_published = True
        return [self.path]

    def _joined(self, keys: list[str]) -> Blocks:
        if not keys:
            yield memoryview(self._members.of_nothing())
        for key in keys:
            with self._call(self._fs.open, key, "rb") as file:
                while block := self._call(file.read, UPLOAD_BYTES):
                    yield memoryview(block)

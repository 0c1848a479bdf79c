"""An output at a URL.

An attempt uploads to `STAGE/ATTEMPT/part` and `STAGE/ATTEMPT/side/`, where the stage depends only
on the URL and the job's name. So whoever commits needs nothing from a task but its attempt's name.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from posixpath import dirname
from typing import Any, Self

from aiostream_mr.blocks import MIB, Blocks, Feed
from aiostream_mr.errors import OutputError
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.steps import offload
from aiostream_mr.output.base import Output, PartStyle, part_name, side_file_clash, unreachable
from aiostream_mr.output.overwrite import SUCCESS
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.storage.globs import has_wildcard
from aiostream_mr.storage.local import read_blocks
from aiostream_mr.storage.remote import RemoteError, in_parallel
from aiostream_mr.storage.services.choice import store_for
from aiostream_mr.urls import bare, is_web, links

RENAMES_FOLDERS = {"hdfs", "webhdfs", "sftp", "ssh"}
TEMPORARY = "_temporary"
UPLOAD_BYTES = 16 * MIB
# S3 takes 10,000 uploads for an object, so they grow with a part that is over 24 GiB.
# At this rate they last to 5 TiB.
UPLOADS_BEFORE_GROWING = 1536


class RemoteOutput(Output):
    """Making one changes nothing. Only the instance that will commit enters `claimed`."""

    def __init__(self, url: str, job_name: str, side_root: str, style: PartStyle) -> None:
        self.uri = self.path = bare(url).rstrip("/")
        self._side_root, self._style = side_root, style
        if is_web(url) or len(links(url)) > 1:
            raise OutputError(f"the output {self.path} cannot be an HTTP or a chained URL")
        if has_wildcard(self.path.split("/", 3)[-1]):  # Drivers expand these when they remove.
            raise OutputError(f"the remote output {self.path} cannot have *, ? or [ in its name")
        with self._errors():
            self._store = store_for(url)
        self._fs, self._call = self._store.fs, self._store.call
        self._key = self._store.key.rstrip("/")
        self._renames = self._store.scheme in RENAMES_FOLDERS
        self._has_folders = not self._fs.async_impl  # On S3, making one could make a bucket.
        beside = f"{dirname(self._key).rstrip('/')}/.{job_name}"
        self._stages_inside = not (self._renames or style.is_file)
        self._stage = f"{self._key}/{TEMPORARY}/{job_name}" if self._stages_inside else beside
        self._parts: list[tuple[tuple[int, int], str]] = []
        self._accepted: set[str] = set()
        self._published: list[str] = []  # Until the commit is complete.

    def require_absent(self) -> None:
        with self._errors():
            if self._store.info(self._key) is not None:
                raise self._exists()

    @contextmanager
    def claimed(self) -> Iterator[Self]:
        """Fail now, rather than after the work, if the output is there or cannot be written."""
        self.require_absent()
        try:
            self._upload(f"{self._stage}/started", iter(()))
            yield self
        finally:
            if not (self._stages_inside and self.is_published):
                self._clean_up()

    def require_reachable(self) -> None:
        with self._errors():
            if self._store.info(f"{self._stage}/started") is None:
                raise unreachable(self.path)

    def side_folder(self, attempt: str) -> str:
        return os.path.join(self._side_root, attempt)

    async def begin(self, attempt: str) -> None:
        await offload(partial(os.makedirs, self.side_folder(attempt)))

    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None:
        upload = _Upload(self, f"{self._stage}/{attempt}/part")
        try:
            await part.into(Sink(upload.write))
            await offload(partial(upload.finish, self._style.keeps_empty))
        finally:
            await offload(upload.abandon)

    async def finish(self, attempt: str, stop: threading.Event) -> None:
        folder = self.side_folder(attempt)
        await offload(partial(self._upload_entries, folder, f"{attempt}/side", stop), stop.set)

    def _upload_entries(self, folder: str, staged: str, stop: threading.Event) -> None:
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            path = os.path.join(folder, name)
            if os.path.isfile(path):
                self._upload(f"{self._stage}/{staged}/{name}", read_blocks(path, stop))
            elif os.path.isdir(path) and not os.path.islink(path):
                self._upload_entries(path, f"{staged}/{name}", stop)
            else:
                raise OutputError(f"the side file {name} is not a file, so it cannot be uploaded")

    def _upload(self, key: str, blocks: Blocks) -> None:
        upload = _Upload(self, key)
        try:
            for block in blocks:
                upload.write(block)
            upload.finish(keeps_empty=True)
        finally:
            upload.abandon()

    def _make_parent(self, key: str) -> None:
        if self._has_folders:
            self._call(self._fs.makedirs, dirname(key), exist_ok=True)

    async def accept(
        self, attempt: str, task: Task, place: tuple[int, int], has_part: bool
    ) -> None:
        self._accepted.add(attempt)
        if has_part:
            self._parts.append((place, attempt))
        await offload(partial(self.reject, attempt))

    def reject(self, attempt: str) -> None:
        remove_tree(self.side_folder(attempt))  # What it uploaded goes with the stage.

    async def commit(self) -> list[str]:
        return await offload(self._commit)

    def _commit(self) -> list[str]:
        marks_success = self._style.marks_success
        with self._errors():
            sources = self._name_parts(staged := self._staged_files())
            parts = [f"{self.path}/{name}" for name in sources]
            for name, source in self._side_files(staged):
                if sources.setdefault(name, source) != source:
                    raise side_file_clash(name)
            if marks_success:
                sources.pop(SUCCESS, None)
            (self._rename_in if self._renames else self._copy_in)(sources, marks_success)
        self.is_published = True
        return parts

    def _staged_files(self) -> set[str]:
        staged = self._files_in(self._stage)
        # Unless empty parts are kept, an attempt that wrote nothing has no file.
        needed = {f"{attempt}/part" for _, attempt in self._parts if self._style.keeps_empty}
        if not staged >= {"started", *needed}:
            raise OutputError(f"the unfinished output {self.path} was removed as the job ran")
        return staged

    def _name_parts(self, staged: set[str]) -> dict[str, str]:
        """Return where each part is in the stage, by its name in the output."""
        return {
            part_name(number, len(self._parts), self._style.suffix): f"{attempt}/part"
            for number, (_, attempt) in enumerate(sorted(self._parts))
            if f"{attempt}/part" in staged
        }

    def _side_files(self, staged: set[str]) -> Iterator[tuple[str, str]]:
        for source in sorted(staged):
            attempt, _, name = source.partition("/side/")
            if name and attempt in self._accepted:
                yield name, source

    def _rename_in(self, sources: dict[str, str], marks_success: bool) -> None:
        result = f"{self._stage}/result"

        def move(name: str) -> None:
            self._make_parent(f"{result}/{name}")
            self._call(self._fs.mv, f"{self._stage}/{sources[name]}", f"{result}/{name}")

        self._call(self._fs.makedirs, result, exist_ok=True)
        in_parallel(move, sources)
        if self._files_in(result) != set(sources):  # WebHDFS does not raise when a rename fails.
            raise RemoteError("a rename failed")
        if marks_success:
            self._upload(f"{result}/{SUCCESS}", iter(()))
        self._move_in(result)

    def _move_in(self, result: str) -> None:
        self.require_absent()
        self._call(self._fs.mv, result, self._key)
        if self._store.info(result) is not None:
            raise RemoteError("a rename failed")

    def _copy_in(self, sources: dict[str, str], marks_success: bool) -> None:
        def copy(name: str) -> None:
            self._published.append(key := f"{self._key}/{name}")
            self._make_parent(key)
            self._store.copy(f"{self._stage}/{sources[name]}", key)

        ours = self._stage[len(self._key) + 1 :] + "/"
        if not all(name.startswith(ours) for name in self._files_in(self._key)):
            raise self._exists()
        in_parallel(copy, sources)
        self._remove_stage()
        if marks_success:
            self._published.append(marker := f"{self._key}/{SUCCESS}")
            self._upload(marker, iter(()))
        self._published.clear()

    def _files_in(self, key: str) -> set[str]:
        self._call(self._fs.invalidate_cache)
        start = len(key.lstrip("/")) + 1
        found = (name.lstrip("/")[start:] for name in self._call(self._fs.find, key))
        return {name for name in found if name and not name.endswith("/")}

    def _clean_up(self) -> None:
        """The job's own error says more than one from cleaning up would."""

        def remove(key: str) -> None:
            with suppress(RemoteError):
                self._call(self._fs.rm_file, key)

        def is_ours(key: str) -> bool:
            return key.startswith(f"{self._stage}/") or key in self._published

        with suppress(RemoteError):  # Abort the uploads that no task could.
            is_file = self._style.is_file
            self._store.abort_uploads(dirname(self._key) if is_file else self._key, is_ours)
        in_parallel(remove, self._published[::-1])
        with suppress(RemoteError):
            self._remove_stage()
            if self._has_folders and self._stages_inside:
                self._call(self._fs.rmdir, self._key)

    def _remove_stage(self) -> None:
        if self._store.info(self._stage) is not None:
            self._call(self._fs.rm, self._stage, recursive=True)
        if self._has_folders and self._stages_inside:
            with suppress(RemoteError):
                self._call(self._fs.rmdir, dirname(self._stage))

    def _exists(self) -> OutputError:
        return OutputError(
            f"Output {self._style.noun} {self.path} already exists; remove it, or choose another"
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except RemoteError as error:
            raise OutputError(f"cannot write the output {self.path}: {error}") from None


class _Upload:
    """Opened at its first bytes."""

    def __init__(self, output: RemoteOutput, key: str) -> None:
        self._output, self._key, self._written = output, key, 0
        self._file: Any = None

    def write(self, block: memoryview) -> None:
        output = self._output
        with output._errors():
            if self._file is None:
                output._make_parent(self._key)
                self._file = output._call(output._fs.open, self._key, "wb", block_size=UPLOAD_BYTES)
            output._call(self._file.write, bytes(block))
        self._written += len(block)
        if self._written > UPLOAD_BYTES * UPLOADS_BEFORE_GROWING and not output._has_folders:
            self._file.blocksize = self._written // UPLOADS_BEFORE_GROWING

    def finish(self, keeps_empty: bool) -> None:
        if self._written or keeps_empty:
            self.write(memoryview(b""))
            with self._output._errors():
                self._output._call(self._file.close)
            self._file = None

    def abandon(self) -> None:
        if self._file is not None:
            self._output._store.abandon(self._file)

"""Inserts parts of BSON into a staged collection, each exactly once."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from bson.raw_bson import RawBSONDocument

from aiostream_mr.blocks import MIB, Blocks, Feed, in_memory
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.pool import waiting
from aiostream_mr.flow.steps import offload, offload_waiting
from aiostream_mr.job import Job
from aiostream_mr.output.base import Output
from aiostream_mr.output.mongodb.server import connected, server_errors
from aiostream_mr.output.mongodb.stage import Stage
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.storage.local import read_blocks
from aiostream_mr.storage.scratch import Scratch
from aiostream_mr.urls import bare

BATCH_BYTES = MIB // 2  # Cancelling waits for the insert that is under way.


@contextmanager
def open_collection(job: Job, scratch: Scratch) -> Iterator["CollectionOutput"]:
    url = os.fspath(job.output or "")
    with ExitStack() as cleanup:
        with waiting(), server_errors(url):
            stage = Stage(cleanup.enter_context(connected(url)), bare(url), job.overwrite)
            cleanup.callback(stage.drop)
            stage.create()
        yield CollectionOutput(url, stage, scratch, job.may_repeat_tasks)


class CollectionOutput(Output):
    """An attempt's documents cannot be told from the others once they are inserted.

    So with `holds_back`, when a task may run twice, its part waits in a file until it is accepted.
    """

    def __init__(self, url: str, stage: Stage, scratch: Scratch, holds_back: bool) -> None:
        self._url, self._stage, self._scratch, self._holds_back = url, stage, scratch, holds_back
        self._held: dict[str, str] = {}
        self.uri = bare(url)

    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None:
        if not self._holds_back:
            return await self._insert(part)
        path = self._held[attempt] = await offload(self._scratch.new_path)
        with await offload(lambda: open(path, "xb")) as file:
            await part.into(Sink(file.write))

    async def accept(
        self, attempt: str, task: Task, place: tuple[int, int], has_part: bool
    ) -> None:
        if path := self._held.get(attempt):
            await self._insert(Flow.of(read_blocks(path), threading.Event()))
            await offload(partial(self.reject, attempt))

    def reject(self, attempt: str) -> None:
        if path := self._held.pop(attempt, None):
            remove_tree(path)

    async def commit(self) -> list[str]:
        with server_errors(self._url):
            await offload_waiting(self._stage.publish)
        self.is_published = True
        return [bare(self._url)]

    async def _insert(self, part: Flow[Feed]) -> None:
        await part.through(self._inserted).into(Sink())

    def _inserted(self, feed: Feed) -> Blocks:
        pending = bytearray()
        for block in in_memory(feed):
            pending += block
            if len(pending) >= BATCH_BYTES:
                self._send(pending)
            yield block
        self._send(pending)

    def _send(self, pending: bytearray) -> None:
        """Insert and remove the whole documents. The server gives an _id to those with none."""
        documents, at = [], 0
        while at + 4 < len(pending):
            end = at + int.from_bytes(pending[at : at + 4], "little")
            if end > len(pending):
                break
            documents.append(RawBSONDocument(bytes(pending[at:end])))
            at = end
        del pending[:at]
        if documents:
            with waiting(), server_errors(self._url):
                self._stage.collection.insert_many(documents)

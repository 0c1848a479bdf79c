"""One try at a task, as its dialect and the scheduler see it."""

import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import NamedTuple, TypeVar

from aiostream_mr.blocks import MAX_RECORD_BYTES, Blocks, Feed, FileBlock, data_of
from aiostream_mr.events import Task
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.input.pieces import Split
from aiostream_mr.input.selection import Selection
from aiostream_mr.process.command import Command
from aiostream_mr.process.program import run_program
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.runs import Run, Slice

B = TypeVar("B", bound=memoryview | FileBlock)


class Work(NamedTuple):
    """A task and what it reads."""

    task: Task
    source: Split | list[Slice]
    place: tuple[int, int]  # Parts are numbered in the order of these.
    keys: tuple[bytes, bytes] = (b"", b"")  # Where a partition starts and ends. Empty is open.
    header: bytes = b""  # Goes before a reducer's output.

    def describe(self) -> str:
        if isinstance(self.source, list):
            return f"partition {self.task.number} of the sorted map output"
        first, *others = self.source.pieces
        if first.spool:
            end = first.start + first.spool.length
            return f"{first.file.name}, bytes {first.start} to {end} of its text"
        if others:
            return f"{first.file.name} and {len(others)} more files, up to {others[-1].file.name}"
        if first.length is None:
            return first.file.name
        return f"{first.file.name}, bytes {first.start} to {first.start + first.length}"


class Attempt:
    """Its counters, runs and files count only if the scheduler accepts it."""

    def __init__(
        self, work: Work, number: int, name: str, supervision: Supervision, budget: MemoryBudget
    ):
        self.work, self.task, self.number = work, work.task, number
        self.name = name  # Of its files.
        self.worker: str | None = None  # On a cluster.
        self.supervision, self._budget = supervision, budget
        self.own_counters: Counter[tuple[str, str]] = Counter()  # Beside those programs report.
        self.runs: list[Run] = []
        self.selection: Selection | None = None  # Of the input records, while some are skipped.
        self.copy_part: Callable[[Attempt, Blocks], Blocks] | None = None  # Sees it go by.
        # Any thread calls this while there is nothing left to do but wait for a sleeping program.
        self.offer_slot: Callable[[], object] = lambda: None
        self.bytes_in = self.bytes_out = 0
        self._stages: list[Generator[memoryview, None, None]] = []

    @property
    def stop(self) -> threading.Event:
        return self.supervision.stop

    @property
    def counters(self) -> dict[tuple[str, str], int]:
        counters = self.own_counters.copy()
        counters.update(self.supervision.counters)
        return counters

    def pipe(self, command: Command, feed: Feed) -> Blocks:
        """Run a program as a stage."""
        return self.owned(run_program(command, feed, self.supervision))

    def owned(self, stage: Blocks) -> Blocks:
        """Have a stage closed when the attempt ends, rather than when it is collected."""
        if isinstance(stage, Generator):
            self._stages.append(stage)
        return stage

    def whole_lines(self, blocks: Blocks, delimiter: bytes | None = None) -> Blocks:
        """Cut blocks at line ends, with the budget's leave for a long line."""
        with ExitStack() as overdraft:

            def make_room() -> None:
                overdraft.enter_context(self._budget.overdraft(MAX_RECORD_BYTES, self.stop))

            for block in whole_lines(blocks, make_room, delimiter):
                yield block
                overdraft.close()

    def count_in(self, feed: Iterator[B]) -> Iterator[B]:
        for block in feed:
            self.bytes_in += len(data_of(block))
            yield block

    def count_out(self, blocks: Blocks) -> Blocks:
        for block in blocks:
            self.bytes_out += len(block)
            yield block

    def close_stages(self) -> None:
        # Last first: closing a program joins the thread that is running the stages before it.
        while self._stages:
            self._stages.pop().close()

"""What a task is asked to do, what one attempt at it holds, and what it gives back."""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple, TypeVar

from aiostream_mr.blocks import MAX_RECORD_BYTES, Blocks, Feed, FileBlock, data_of, free_if_long
from aiostream_mr.engine.slots import Slot
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.input.pieces import Split
from aiostream_mr.input.selection import Selection
from aiostream_mr.process.program import output_of
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.runs import Run, Slice

T = TypeVar("T")
B = TypeVar("B", bound=memoryview | FileBlock)


class TaskSpec(NamedTuple):
    task: Task
    source: Split | list[Slice]
    place: tuple[int, int]  # The input's number, and the chunk's. Parts are in this order.
    variables: Mapping[str, str] = {}
    # For a reducer:
    keys: tuple[bytes, bytes] = (b"", b"")  # Where its partition starts and ends. Empty is open.
    share: float = 1.0  # Of the reducers' work, estimated.
    memory_shares: int = 1  # How many tasks' memory it may use.
    header: bytes = b""  # Goes before its output.
    # For a runner that wraps another:
    attempt: int | None = None  # None is the next number.
    is_silent: bool = False  # It gives no events.
    selection: Selection | None = None  # Of the split's records.
    may_skip: int = 0  # How many lines a mapper that can tell its bad ones may set aside.
    on_part: Callable[[str, Blocks], Blocks] | None = None  # Gets the attempt's name and part.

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


class TaskResult(NamedTuple):
    """Its runs, counters and files count only if the scheduler accepts it."""

    name: str  # Of the attempt, and of its files.
    attempt: int
    runs: list[Run]
    counters: Mapping[tuple[str, str], int]
    bytes_in: int
    bytes_out: int
    seconds: float = 0.0
    is_reused: bool = False
    worker: str | None = None
    skipped: Sequence[bytes] = ()  # The lines that its mapper set aside.


def attempt_name(task: Task, number: int) -> str:
    return f"{task}.{number}.{os.urandom(4).hex()}"  # Several machines may share an output.


class Attempt:
    """One try at a task, while it runs."""

    def __init__(
        self,
        spec: TaskSpec,
        number: int,
        name: str,
        slot: Slot,
        supervision: Supervision,
        budget: MemoryBudget,
    ) -> None:
        self.spec, self.task, self.number, self.name = spec, spec.task, number, name
        self.slot, self.supervision, self.stop = slot, supervision, supervision.stop
        self.budget, self.began = budget, time.monotonic()
        self.memory_bytes = budget.slot_bytes * spec.memory_shares  # Less what stages have taken.
        self.own_counters: Counter[tuple[str, str]] = Counter()  # Beside those programs report.
        self.bytes_in = self.bytes_out = 0
        self.skipped: list[bytes] = []
        self.worker: str | None = None  # The machine, if it is another.
        self.cleanup = ExitStack()

    @property
    def counters(self) -> Counter[tuple[str, str]]:
        counters = self.own_counters.copy()
        counters.update(dict(self.supervision.counters))
        return counters

    def result(self, runs: list[Run]) -> TaskResult:
        sizes, seconds = (self.bytes_in, self.bytes_out), time.monotonic() - self.began
        return TaskResult(
            self.name, self.number, runs, self.counters, *sizes, seconds, skipped=self.skipped
        )

    def flow(self, source: T) -> Flow[T]:
        return Flow.of(source, self.stop)

    def pipe(self, command: Command, source: Flow[Feed]) -> Flow[Blocks]:
        """Return the command's output. `run_program` starts it once the flow is given a sink."""
        return output_of(command, source, self.supervision)

    def owned(self, stage: Blocks) -> Blocks:
        """Have a stage closed when the attempt ends, rather than when it is collected."""
        if isinstance(stage, Generator):
            self.cleanup.callback(stage.close)
        return stage

    def whole_lines(self, blocks: Blocks, delimiter: bytes | None = None) -> Blocks:
        """Cut blocks at line ends, letting one long line at a time exceed the memory budget."""
        overdraft = self.cleanup.enter_context(ExitStack())

        def make_room() -> None:
            overdraft.enter_context(self.budget.overdraft(MAX_RECORD_BYTES, self.stop))

        for block in whole_lines(blocks, make_room, delimiter):
            yield block
            if block:
                free_if_long(block)
                overdraft.close()

    def count_in(self, feed: Iterator[B]) -> Iterator[B]:
        for block in feed:
            self.bytes_in += len(data_of(block))
            yield block

    def count_out(self, blocks: Blocks) -> Blocks:
        for block in blocks:
            self.bytes_out += len(block)
            yield block

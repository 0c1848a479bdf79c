"""One way to run a job on its sample, and the stages that make a protocol follow it."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from aiostream_mr.blocks import Blocks
from aiostream_mr.check.sample import MOST_FIXED_SPLITS, Plan, Records, Sample, as_blocks
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.protocol import RecordProtocol
from aiostream_mr.flow.flow import Flow
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.job import Job
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.order.ordering import Ordering
from aiostream_mr.shuffle.runs import RunStore, Slice
from aiostream_mr.shuffle.sorter import Sorter
from aiostream_mr.storage.files import InputFile

Order: TypeAlias = Literal["sorted", "reversed", "shuffled"]


class Variation(NamedTuple):
    plan: Plan
    reducers: int
    combinings: int
    order: Order = "sorted"


class Subject(ABC):
    """A job under check, and what its front end decides about records and settings."""

    job: Job
    sample: Sample
    baseline: Plan  # Each file whole, unless the job itself fixes its splits.
    has_combiner: bool
    has_reducer: bool
    packs_files: bool
    can_combine_twice = True
    lines_per_map = 0  # For nline input, whose splits are fixed. Otherwise 0.
    fixes: dict[str, str]  # What to do about each kind of finding.

    @abstractmethod
    def take_sample(self, most_records: int, planning: Planning) -> None:
        """Find the input, and call `_sample_from`."""

    def _sample_from(
        self, files: Sequence[InputFile], read: Callable[[InputFile], Records], most_records: int
    ) -> None:
        step = self.lines_per_map
        most_records = min(most_records, step * MOST_FIXED_SPLITS or most_records)
        self.sample = Sample(files, read, most_records)
        self.baseline = self.sample.plan(
            lambda count: range(0, count, step or 1), self.sample.excerpts if step else ()
        )

    @abstractmethod
    def may_cut(self, file: InputFile) -> bool:
        """Say whether the job's settings let a file like this be split, were it large."""

    @abstractmethod
    def varied(self, trial: "Trial") -> Job:
        """Return the job that runs the trial, and writes its parts as plain text."""

    @abstractmethod
    def records_in(self, data: bytes) -> list[bytes]: ...

    @abstractmethod
    def key_of(self, record: bytes) -> bytes: ...

    def rank_of(self, record: bytes) -> Hashable:
        """Return what is equal for records whose order the job leaves open."""
        return self.key_of(record)

    @abstractmethod
    def shown(self, record: bytes, is_input: bool = False) -> bytes: ...


class Trial:
    """One run of a variation, and what its reducers were given."""

    def __init__(self, subject: Subject, variation: Variation, new_path: Callable[[], str]):
        self.subject, self.variation, self._new_path = subject, variation, new_path
        self.partitions: list[list[bytes]] = []
        self.has_open_order = False  # Whether any different records could change places.

    def arranged(self, data: bytes) -> list[bytes]:
        records = self.subject.records_in(data)
        arranged, chance = [], random.Random(len(records))
        for _, tied in groupby(records, self.subject.rank_of):
            group = list(tied)
            if len(set(group)) > 1:
                self.has_open_order = True
            if self.variation.order == "reversed":
                group.reverse()
            elif self.variation.order == "shuffled":
                chance.shuffle(group)
            arranged += group
        return arranged

    def sorted_again(self, ordering: Ordering | None, attempt: Attempt, data: bytes) -> Blocks:
        assert ordering is not None
        with closing(RunStore(attempt.budget, self._new_path)) as store:
            memory = attempt.budget.slot_bytes
            sorter = Sorter(store, ordering, memory, attempt.stop)
            sorter.add(memoryview(data))
            slices = list(map(Slice.of, sorter.finish()))
            merged = Merge(store, memory, attempt.stop).records(slices, ordering.pairs)
            return as_blocks([bytes(block) for block in merged])


def _all_at_once(change: Callable[[bytes], Blocks], blocks: Blocks) -> Blocks:
    held = []
    for block in blocks:
        held.append(bytes(block))
        if not block:
            yield block
    yield from change(b"".join(held))


class Varied(RecordProtocol):
    """A mixin that makes a job's protocol follow a trial. List it first among the bases."""

    trial: Trial

    def plan(self, planning: Planning) -> list[Split | Stream]:
        return list(self.trial.variation.plan)

    def combine(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        trial = self.trial
        sort = partial(_all_at_once, partial(trial.sorted_again, self.combiner_ordering, attempt))
        arrange = partial(_all_at_once, lambda data: as_blocks(trial.arranged(data)))
        for done in range(trial.variation.combinings):
            arranged = (records.through(sort) if done else records).through(arrange)
            records = super().combine(attempt, arranged)  # type: ignore[safe-super]
        return records

    def reduce(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        def arrange(data: bytes) -> Blocks:
            if arranged := self.trial.arranged(data):
                self.trial.partitions.append(arranged)
            return as_blocks(arranged)

        arranged = records.through(partial(_all_at_once, arrange))
        return super().reduce(attempt, arranged)  # type: ignore[safe-super]

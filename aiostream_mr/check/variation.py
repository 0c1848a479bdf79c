"""One way to run a job on its sample, and the stages that make a dialect follow it."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from aiostream_mr.blocks import Blocks
from aiostream_mr.check.sample import MOST_FIXED_SPLITS, Plan, Records, Sample, as_blocks
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.capacity import budget_for
from aiostream_mr.engine.dialect import Dialect
from aiostream_mr.input.contents import Planning
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.job import Job
from aiostream_mr.shuffle.merge import Merge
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
    """A job under check, and what its spelling decides about records and settings."""

    job: Job
    sample: Sample
    baseline: Plan  # Each file whole, unless the job itself fixes its splits.
    has_combiner: bool
    has_reducer: bool
    packs_files: bool
    can_combine_twice = True
    lines_per_map = 0  # Unless the job itself fixes its splits.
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

    def arranged(self, blocks: Blocks) -> list[bytes]:
        records = self.subject.records_in(b"".join(map(bytes, blocks)))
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

    def sorted_again(self, dialect: Dialect, attempt: Attempt, records: Blocks) -> Blocks:
        ordering, budget = dialect.combiner_ordering, budget_for(self.subject.job)
        assert ordering is not None
        with closing(RunStore(budget, self._new_path)) as store:
            memory = budget.slot_bytes
            runs = Sorter(store, ordering, memory, attempt.stop).sort(records)
            slices = [Slice.of(run) for run in runs]
            merged = Merge(store, memory, attempt.stop).records(slices, ordering.pairs)
            return as_blocks([bytes(block) for block in merged])


class Varied(Dialect):
    """Goes ahead of a job's own dialect among a class's bases."""

    trial: Trial

    def plan(self, planning: Planning) -> list[Split | Stream]:
        return list(self.trial.variation.plan)

    def combine(self, attempt: Attempt, records: Blocks) -> Blocks:
        for done in range(self.trial.variation.combinings):
            if done:
                records = self.trial.sorted_again(self, attempt, records)
            arranged = as_blocks(self.trial.arranged(records))
            records = super().combine(attempt, arranged)  # type: ignore[safe-super]
        return records

    def reduce(self, attempt: Attempt, records: Blocks) -> Blocks:
        if arranged := self.trial.arranged(records):
            self.trial.partitions.append(arranged)
        return super().reduce(attempt, as_blocks(arranged))  # type: ignore[safe-super]

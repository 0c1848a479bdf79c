"""What a door decides about records. The engine moves and sorts them, and knows no more."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.events import Phase
from aiostream_mr.input.contents import Planning
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.job import Job, Program
from aiostream_mr.shuffle.ordering import Ordering
from aiostream_mr.storage.files import InputFile


class Recipe(NamedTuple):
    """What decides a phase's output, beside its input, files and variables."""

    programs: Sequence[Program]
    settings: object  # Plain values, whose repr is the same in every process.


class Dialect(ABC):
    """Made once for a job, from the Job and its Workspace. Stages run in the tasks' threads.

    Between stages, records are lines or pairs, as the ordering says.
    """

    ordering: Ordering
    combiner_ordering: Ordering | None = None  # The order a combiner reads in, if there is one.
    part_suffix = ""
    marks_success = True
    may_linger = False  # Whether its attempts ever offer their slots.
    reporter_prefix = b"reporter:"
    ok_statuses: Collection[int] = ()  # Beyond the job's own.
    skipped_counter = "aiomr", "skipped records"

    @abstractmethod
    def input_files(self) -> Sequence[InputFile]: ...

    @abstractmethod
    def plan(self, planning: Planning) -> list[Split | Stream]:
        """Find the input and cut it up."""

    def settled(self, job: Job) -> Job:
        """Return the job with what planning has learnt, for a machine that does not plan."""
        return job

    def check_findings(self, findings: Sequence[str]) -> None:  # noqa: B027
        """Raise if what the map tasks found, taken together, shows the job to be wrong."""

    def output_header(self) -> bytes:
        """Return what goes before the first reducer's output."""
        return b""

    @abstractmethod
    def read(self, attempt: Attempt, source: Split) -> Feed:
        """Yield the input's records, or those that the attempt's selection keeps."""

    @abstractmethod
    def map(self, attempt: Attempt, source: Split) -> Blocks:
        """Yield the map output, in whole records unless the job is map-only."""

    @abstractmethod
    def combine(self, attempt: Attempt, records: Blocks) -> Blocks:
        """Yield whole records in place of one map task's sorted output."""

    @abstractmethod
    def reduce(self, attempt: Attempt, records: Blocks) -> Blocks: ...

    @abstractmethod
    def encode(self, attempt: Attempt, records: Blocks) -> Blocks | None:
        """Return a part's bytes, or use up the records and return None to write no part."""

    @abstractmethod
    def recipe(self, phase: Phase) -> Recipe:
        """Say what must be unchanged for a phase's finished tasks to be reused."""

    def key_of(self, record: bytes) -> bytes:
        """Return the key to show for the start of a shuffled record."""
        return record

    def environment(self, phase: Phase) -> Mapping[str, str]:
        """Return variables for tasks, weaker than the task's own and the job's."""
        return {}

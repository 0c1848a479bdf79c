"""What a front end decides about records. The engine moves and sorts them, and knows no more."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import NamedTuple

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.events import Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.job import Job, Program
from aiostream_mr.output.base import PartStyle
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.shuffle.order.ordering import Ordering
from aiostream_mr.storage.files import InputFile


class Recipe(NamedTuple):
    """What decides a phase's output, beside its input, files and variables."""

    programs: Sequence[Program]
    settings: object  # Plain values, whose repr is the same in every process.


class RecordProtocol(ABC):
    """Made once for a job, from the Job and its Workspace.

    Between programs, records are lines or pairs, as the ordering says.
    """

    ordering: Ordering
    combiner_ordering: Ordering | None = None  # The order a combiner reads in, if there is one.
    part_style = PartStyle()
    may_add_reducers = False  # Whether more would give the same bytes, in more parts.
    extra_tasks = 0  # How many may go on without a slot.
    keeps_new_files = False  # Those that tasks make in a private folder.
    reporter_prefix = b"reporter:"
    ok_statuses: Collection[int] = ()  # Beyond the job's own.
    skipped_counter = "aiomr", "skipped records"
    # Runs the programs that planning needs. Its second argument makes scratch paths.
    prepare: Callable[[Supervision, Callable[[], str]], Awaitable[None]] | None = None

    @abstractmethod
    def input_files(self) -> Sequence[InputFile]: ...

    @abstractmethod
    def plan(self, planning: Planning) -> list[Split | Stream]:
        """Find the input and cut it up."""

    @abstractmethod
    def read(self, attempt: Attempt, split: Split) -> Flow[Feed]:
        """Return the split's records, or those that the task's selection keeps."""

    @abstractmethod
    async def map(self, attempt: Attempt, split: Split) -> Flow[Blocks]:
        """Return the map output, in whole records unless the job is map-only."""

    @abstractmethod
    def combine(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        """Return whole records in place of one map task's sorted output."""

    @abstractmethod
    def reduce(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]: ...

    @abstractmethod
    def encode(self, records: Blocks) -> Blocks:
        """Return a part's bytes."""

    def part(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        """Return a part's bytes, through any program that it takes to make them."""
        return records.through(self.encode)

    @abstractmethod
    def recipe(self, phase: Phase) -> Recipe: ...

    def running(self) -> AbstractAsyncContextManager[object]:
        """Return what the job holds on this machine while it runs, such as a `WorkerPool`."""
        return nullcontext()

    def settled(self, job: Job) -> Job:
        """Return the job with what planning has learnt, for a machine that does not plan."""
        return job

    def check_findings(self, findings: Sequence[str]) -> None:  # noqa: B027
        """Raise if what the map tasks found, taken together, shows the job to be wrong."""

    def output_header(self) -> bytes:
        """Return what goes before the first reducer's output."""
        return b""

    def key_of(self, record: bytes) -> bytes:
        """Return the key to show for the start of a shuffled record."""
        return record

    def environment(self, phase: Phase) -> Mapping[str, str]:
        """Return variables for tasks, weaker than the task's own and the job's."""
        return {}

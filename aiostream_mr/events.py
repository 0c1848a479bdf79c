"""What a running job tells its `on_event` callback, and what it returns."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

Phase: TypeAlias = Literal["map", "reduce"]
PHASES: tuple[Phase, ...] = ("map", "reduce")
Counters: TypeAlias = dict[str, dict[str, float]]  # By group, then by name.
# Carries what a task found out to its job. No program can name it, and users never see it.
FINDINGS = "aiomr,findings"
SKIPPED_STEP = "resuming: skipped step"  # How the notice for one starts.


class Task(NamedTuple):
    phase: Phase
    number: int

    def __str__(self) -> str:
        return f"{self.phase}-{self.number:05d}"


class JobStarted(NamedTuple):
    job_id: str
    at: float  # In every event: seconds since the job began.


class PhaseStarted(NamedTuple):
    phase: Phase
    tasks: int | None  # None while an input of unknown size is still being cut.
    workers: int
    at: float


class KeyShare(NamedTuple):
    key: str  # The start of it.
    share: float  # Of the reducers' work, estimated from a sample.


class Partitioned(NamedTuple):
    """Comes just before the reduce phase starts."""

    shares: list[float]  # Of the reducers' work, for each partition, estimated.
    largest_keys: list[KeyShare]
    at: float


class RunningTask(NamedTuple):
    task: Task
    attempt: int
    bytes_in: int
    status: str  # Its last `reporter:status:` line.
    pids: list[int]  # Its programs, each the leader of a session.
    worker: str | None = None  # On a cluster, where `pids` is empty.


class Progress(NamedTuple):
    """Comes four times a second, and at the end of each phase."""

    phase: Phase
    fraction: float | None  # None while an input of unknown size is being read.
    bytes_in: int  # What the phase's tasks have read, after any decompression.
    tasks_done: int
    running: list[RunningTask]
    spilled_bytes: int
    counters: Counters  # Those of running attempts may yet be taken back.
    at: float


class TaskStarted(NamedTuple):
    task: Task
    attempt: int
    slot: int
    source: str  # What it reads, in words.
    at: float


class TaskFinished(NamedTuple):
    task: Task
    attempt: int
    bytes_in: int
    bytes_out: int
    counters: Counters
    at: float
    reused: bool = False  # From an earlier run, by `resume`. Such a task has no TaskStarted.
    worker: str | None = None  # On a cluster.


class TaskRetried(NamedTuple):
    task: Task
    attempt: int  # The one that failed.
    reason: str
    at: float


class TaskStderr(NamedTuple):
    task: Task
    attempt: int
    text: str  # Whole lines, just as the program wrote them.
    at: float


class Notice(NamedTuple):
    """Something that the user should know, though the job goes on."""

    text: str
    at: float


Event: TypeAlias = (
    JobStarted
    | PhaseStarted
    | Partitioned
    | Progress
    | TaskStarted
    | TaskFinished
    | TaskRetried
    | TaskStderr
    | Notice
)


class Timings(NamedTuple):
    """Wall seconds."""

    map: float
    reduce: float
    total: float


class Result(NamedTuple):
    parts: list[Any]  # Each a Path, or a URL as a str. Empty unless the job has an output folder.
    counters: Counters
    timings: Timings
    map_tasks: int
    reduce_tasks: int
    spills: int
    spilled_bytes: int
    extra_merges: int  # Merges whose output went back to disk because the runs were too many.
    steps: Sequence["Result"] = ()  # For a chain, whose other numbers are the sums of these.


def nested(counters: Mapping[tuple[str, str], float]) -> Counters:
    groups: Counters = {}
    for (group, name), value in sorted(counters.items()):
        if group != FINDINGS:
            groups.setdefault(group, {})[name] = value
    return groups


def flat(counters: Counters) -> dict[tuple[str, str], float]:
    return {(group, name): n for group, values in counters.items() for name, n in values.items()}

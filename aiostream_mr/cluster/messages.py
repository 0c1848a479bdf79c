"""What the client and the workers tell each other. None of it holds records."""

from typing import NamedTuple

from aiostream_mr.engine.attempt import TaskResult, TaskSpec
from aiostream_mr.errors import JobError
from aiostream_mr.events import Phase
from aiostream_mr.job import Job
from aiostream_mr.output.base import Output

TOPIC = "aiomr"  # Of the Dask events that carry progress and stderr.
FETCH = "aiomr_fetch"  # The workers' handler that sends part of their map output.


def key_prefix(job_id: str, phase: Phase) -> str:
    """Dask times tasks by the word before the dash, so only digits and such may follow it."""
    return f"aiomr_{phase}-{job_id.removeprefix('job_')}"


class Setup(NamedTuple):
    """Reaches each worker once, including one that joins later."""

    job: Job
    job_id: str
    output: Output | None  # None for a URL, which each worker opens for itself.
    shipped: bytes  # A tar archive of the job's local files, named by their place in job.files.


class MapOutputRef(NamedTuple):
    """The runs of some accepted map tasks, which stay on the worker that made them."""

    address: str
    number: int


class AttemptRequest(NamedTuple):
    """One attempt for some worker to make."""

    job_id: str
    key: str
    spec: TaskSpec
    map_outputs: list[MapOutputRef]  # For a reduce task.


class Outcome(NamedTuple):
    worker: str
    address: str
    value: TaskResult | JobError | MapOutputRef  # The last is what a reducer could not fetch.
    stderr: bytes  # What no event has carried yet.
    spills: tuple[int, int, int]  # The worker's totals: files, bytes and extra merges.


class MapOutputLost(Exception):
    def __init__(self, lost: MapOutputRef) -> None:
        super().__init__(lost)
        self.lost = lost

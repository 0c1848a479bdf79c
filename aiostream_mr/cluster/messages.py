"""What the client and the workers tell each other. None of it holds records."""

from typing import NamedTuple

from aiostream_mr.engine.attempt import Work
from aiostream_mr.engine.output import Output
from aiostream_mr.errors import JobError
from aiostream_mr.job import Job

TOPIC = "aiomr"  # Of the Dask events that carry progress and stderr.
FETCH = "aiomr_fetch"  # The workers' handler that sends part of their map output.


class Setup(NamedTuple):
    """Reaches each worker once, including one that joins later."""

    job: Job
    job_id: str
    output: Output | None  # None for a URL, which each worker opens for itself.
    variables: dict[str, str]
    shipped: bytes  # A tar archive of the job's local files, named by their place in job.files.


class Holding(NamedTuple):
    """The runs of some accepted map tasks, which stay on the worker that made them."""

    address: str
    number: int


class Order(NamedTuple):
    """One attempt for some worker to make."""

    job_id: str
    key: str
    work: Work
    attempt: int
    variables: dict[str, str]
    holdings: list[Holding]  # For a reduce task.


class Outcome(NamedTuple):
    worker: str
    address: str
    name: str  # The attempt's. Dask reruns an order whose worker dies, so the worker picks it.
    bytes_in: int
    bytes_out: int
    counters: dict[tuple[str, str], int]
    stderr: bytes  # What no event has carried yet.
    spills: tuple[int, int, int]  # The worker's totals: files, bytes and extra merges.
    error: JobError | None
    lost: Holding | None  # What a reduce task could not fetch.


class HoldingLost(Exception):
    def __init__(self, holding: Holding) -> None:
        super().__init__(holding)
        self.holding = holding

"""A job's site when its tasks run on a cluster: the client plans, cuts and commits."""

import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import methodcaller
from typing import Any

from aiostream_mr.cluster import plugins, shipping
from aiostream_mr.cluster.connection import Connection
from aiostream_mr.cluster.messages import Holding, Setup
from aiostream_mr.cluster.remote_tasks import RemoteTasks
from aiostream_mr.engine.ordered_output import Consumer
from aiostream_mr.engine.site import Site
from aiostream_mr.engine.slots import Cores
from aiostream_mr.errors import JobError, MachineError, SettingsError
from aiostream_mr.input.contents import Planning, is_archive
from aiostream_mr.input.pieces import Header, Piece, Split, Stream
from aiostream_mr.job import MIN_MEMORY_BYTES, Job
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.ordering import Ordering
from aiostream_mr.shuffle.partition import MIN_SAMPLES, MapOutput, Partition, Runs
from aiostream_mr.shuffle.runs import Run

INSPECTED_FILES = 200  # More would only slow the start; a task still reports one that is missing.


def refuse_local_options(job: Job) -> None:
    refused = {
        "input from stdin or an iterable": not job.reads_files,
        "output to stdout or a stream": job.output is None,
        "--resume": job.resume,
        "--skip-bad-records": job.skip_bad_records,
    }
    for option, is_given in refused.items():
        if is_given:
            raise SettingsError(f"{option} cannot be used with --cluster")


def _whole(stream: Stream) -> Split:
    """No worker can deal a stream out to the others, so each is one task's."""
    if is_archive(stream.file):
        problem = "can be read only from its start, so it cannot be used with --cluster"
        raise SettingsError(f"the archive {stream.file.name} {problem}; unpack it, or use a zip")
    return Split((Piece(stream.file, header=stream.header or Header()),), stream.options)


class ClusterSite(Site):
    def __init__(self, job: Job, job_id: str) -> None:
        refuse_local_options(job)
        # The scratch folder is the workers' setting, and need not exist here.
        super().__init__(replace(job, tmp_dir=None), job_id, MemoryBudget(MIN_MEMORY_BYTES, 1))
        self._job_for_workers = replace(job, cluster=None)

    def open(self, consumer: Consumer) -> None:
        super().open(consumer)
        assert self.job.cluster is not None
        self._connection = Connection(self.job.cluster, self.job_id)
        self._cleanup.callback(self._connection.close)
        workers = self._connection.survey()
        self.budget.workers = self.job.workers or workers
        self.cores = Cores(self.budget.workers)
        self.performer = self._remote = RemoteTasks(self, self._connection)

    def _install(self) -> None:
        job, shipped = shipping.pack(self.dialect.settled(self._job_for_workers))
        output = None if job.has_remote_output else self.output
        setup = Setup(job, self.job_id, output, self.job_variables, shipped)
        self._connection.install(setup, self._remote.hear)

    def plan(self, planning: Planning) -> list[Split | Stream]:
        splits = [_whole(i) if isinstance(i, Stream) else i for i in super().plan(planning)]
        files = list(dict.fromkeys(file for split in splits for file in split.files))
        for file in files:
            if file.size is None:
                raise SettingsError(f"{file.name} has no size, so it cannot be used with --cluster")
        self._install()
        spread = files[:: 1 + len(files) // INSPECTED_FILES]
        for name, problem in self._connection.by_name(plugins.inspect, self.job_id, spread).items():
            if problem is not None:
                error = problem if isinstance(problem, JobError) else MachineError(str(problem))
                error.worker = name
                raise error
        return list(splits)

    def map_output(self, runs: Sequence[Run], stop: threading.Event) -> MapOutput:
        self._remote.holdings(stop)
        return SpreadRuns(self.dialect.ordering, sum(self._remote.work.values()), self._ask)

    def _ask(self, question: Callable[[Runs], Any]) -> dict[Holding, Any]:
        """A worker that has just died gives no answer, which costs only balance."""
        answers = self._connection.by_address(plugins.ask, self.job_id, question)
        return {
            Holding(address, number): answer
            for address, by_number in answers.items()
            if isinstance(by_number, dict)
            for number, answer in by_number.items()
            if Holding(address, number) in self._remote.work
        }


class SpreadRuns:
    """The map output, known to the client only by samples of its keys."""

    def __init__(
        self,
        ordering: Ordering,
        work: int,
        ask: Callable[[Callable[[Runs], Any]], dict[Holding, Any]],
    ) -> None:
        self.ordering, self.work, self._ask = ordering, work, ask

    def sample_groups(self, count: int) -> Counter[bytes]:
        return self._pooled("sample_groups", count)

    def sample_keys(self, count: int) -> Counter[bytes]:
        return self._pooled("sample_keys", count)

    def _pooled(self, method: str, count: int) -> Counter[bytes]:
        """Each holding is sampled in proportion to its work."""
        answers = self._ask(methodcaller(method, count, self.work))
        return sum(answers.values(), Counter[bytes]())

    def first_group(self, at_least: bytes) -> bytes | None:
        answers = self._ask(methodcaller("first_group", at_least)).values()
        return min((group for group in answers if group is not None), default=None)

    def cut(self, cuts: Sequence[bytes]) -> list[Partition]:
        """Reducers fetch their slices by key, so none are named here."""
        hits: Counter[int] = Counter()
        for head, times in self._pooled("sample_heads", MIN_SAMPLES).items():
            hits[bisect_right(cuts, head)] += times
        return [Partition([], hits[number]) for number in range(len(cuts) + 1)]

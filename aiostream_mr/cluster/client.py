"""A job whose tasks run on a cluster. The client plans, cuts and commits."""

import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any

from aiostream_mr.cluster import plugins, shipping
from aiostream_mr.cluster.connection import Connection
from aiostream_mr.cluster.messages import MapOutputRef, Setup
from aiostream_mr.cluster.remote_tasks import RemoteTasks
from aiostream_mr.cluster.scaling import Scaling
from aiostream_mr.engine.attempt import TaskSpec
from aiostream_mr.engine.capacity import Capacity
from aiostream_mr.engine.context import JobContext, new_job_id, open_context
from aiostream_mr.engine.event_sink import EventSink
from aiostream_mr.engine.partitions import cuts_for, partition_output
from aiostream_mr.engine.scheduler import Plan, Strategy, plan_input
from aiostream_mr.engine.slots import Cores
from aiostream_mr.errors import JobError, MachineError, SettingsError
from aiostream_mr.flow.steps import offload_waiting, offloaded
from aiostream_mr.input.contents import is_archive
from aiostream_mr.input.headers import Header
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.job import Job
from aiostream_mr.lines.protocol import protocol_for
from aiostream_mr.output.choice import open_output
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.order.ordering import Ordering
from aiostream_mr.shuffle.partition import MIN_SAMPLES, Partition, Runs
from aiostream_mr.shuffle.runs import Run

INSPECTED_FILES = 200  # More would only slow the start; a task still reports one that is missing.


def refuse_local_options(job: Job) -> None:
    refused = {
        "input from stdin or an iterable": not job.reads_files,
        "output to stdout or a stream": job.output is None,
        "output to MongoDB": job.writes_collection,
        "--partition-by": job.partition_by,
        "--resume": job.resume,
        "--cache": job.cache is not None,
        "--skip-bad-records": job.skip_bad_records,
    }
    for option, is_given in refused.items():
        if is_given:
            raise SettingsError(f"{option} cannot be used with --cluster")


def _whole(stream: Stream) -> Split:
    """Make a stream one task's input, since no worker can share it out to the others."""
    if is_archive(stream.file):
        problem = "can be read only from its start, so it cannot be used with --cluster"
        raise SettingsError(f"the archive {stream.file.name} {problem}; unpack it, or use a zip")
    return Split((Piece(stream.file, header=stream.header or Header()),), stream.options)


@asynccontextmanager
async def on_cluster(job: Job, events: EventSink) -> AsyncIterator["ClusterJob"]:
    refuse_local_options(job)
    job_id = new_job_id()
    async with offloaded(lambda: closing(Connection(job.cluster, job_id))) as connection:
        scaling = Scaling(connection, job_id, job.workers, events)
        threads = await scaling.wait_for_threads()
        await offload_waiting(connection.require_aiomr)
        # Tasks use the workers' memory and cores, so only the job's slots limit them here.
        capacity = Capacity(MemoryBudget(sys.maxsize, job.workers or threads), Cores(sys.maxsize))
        # The scratch folder is the workers' setting, and need not exist here.
        local, output = replace(job, tmp_dir=None), partial(open_output, None)
        async with open_context(local, job_id, capacity, events, protocol_for, output) as context:
            try:
                yield ClusterJob(replace(job, cluster=None), context, connection, scaling)
            finally:  # The workers must have stopped before the stage is removed.
                await offload_waiting(connection.uninstall)


class ClusterJob:
    def __init__(
        self, job: Job, context: JobContext, connection: Connection, scaling: Scaling
    ) -> None:
        self._job, self.context, self._connection = job, context, connection
        self._scaling, self._tasks = scaling, RemoteTasks(context, connection, scaling)
        self.run_task = self._tasks.run_task
        self.strategy = Strategy(plan=self._plan, partition=self._partition)

    async def _plan(self, context: JobContext) -> Plan:
        plan = await plan_input(context)
        splits = [
            _whole(item) if isinstance(item, Stream) else item for item in plan.items.values()
        ]
        await offload_waiting(partial(self._prepare_workers, splits))
        self._scaling.expect("map", len(splits))
        return plan._replace(items=dict(enumerate(splits)))

    def _prepare_workers(self, splits: list[Split]) -> None:
        context = self.context
        files = list(dict.fromkeys(file for split in splits for file in split.files))
        for file in files:
            if file.size is None:
                raise SettingsError(f"{file.name} has no size, so it cannot be used with --cluster")
        job, shipped = shipping.pack(context.protocol.settled(self._job))
        output = None if job.has_remote_output else context.output
        setup = Setup(job, context.job_id, output, shipped)
        ready = self._connection.install(setup, self._tasks.on_progress)
        sample = files[:: 1 + len(files) // INSPECTED_FILES]
        problems = self._connection.by_name(plugins.inspect, context.job_id, sample, at=ready)
        for name, problem in problems.items():
            if problem is not None:
                error = problem if isinstance(problem, JobError) else MachineError(str(problem))
                error.worker = name
                raise error

    async def _partition(
        self, context: JobContext, runs: list[Run], cuts: list[bytes] | None
    ) -> list[TaskSpec]:
        await self._tasks.gather(runs)
        work = sum(self._tasks.work.values())
        output = SampledRuns(context.protocol.ordering, work, self._ask)
        specs = await partition_output(context, output, await cuts_for(context, output, cuts))
        self._scaling.expect("reduce", len(specs))
        return specs

    def _ask(self, question: Callable[[Runs], Any]) -> dict[MapOutputRef, Any]:
        """A worker that has just died gives no answer, which costs only balance."""
        answers = self._connection.by_address(plugins.ask, self.context.job_id, question)
        return {
            MapOutputRef(address, number): answer
            for address, by_number in answers.items()
            if isinstance(by_number, dict)
            for number, answer in by_number.items()
            if MapOutputRef(address, number) in self._tasks.work
        }


class SampledRuns:
    """The map output, known to the client only by samples of its keys."""

    def __init__(
        self,
        ordering: Ordering,
        work: int,
        ask: Callable[[Callable[[Runs], Any]], dict[MapOutputRef, Any]],
    ) -> None:
        self.ordering, self.work, self._ask = ordering, work, ask

    def sample_groups(self, count: int) -> Counter[bytes]:
        return self._pooled("sample_groups", count)

    def sample_keys(self, count: int) -> Counter[bytes]:
        return self._pooled("sample_keys", count)

    def _pooled(self, method: str, count: int) -> Counter[bytes]:
        """Each worker's output is sampled in proportion to its work."""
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

"""Runs a job: plans its input, starts the map tasks and then the reduce tasks, and commits."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from aiostream_mr import machine
from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.engine.attempt import TaskResult, TaskSpec
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.partitions import Partitioner, partition_runs
from aiostream_mr.engine.progress import Load, load_of
from aiostream_mr.engine.tasks import run_task, supervision_for
from aiostream_mr.engine.variables import job_variables
from aiostream_mr.events import JobStarted, Notice, Phase, Result, Task, Timings, nested
from aiostream_mr.flow.steps import alongside, in_own_task, offload, task_group
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.runs import Run

# What we hold for each input file and its task, which comes out of --memory.
FILE_BYTES = KIB
# Each run's index costs a few KiB, so this many small ones are merged into one.
SMALL_RUN_BYTES, MOST_SMALL_RUNS = MIB, 512


class Plan(NamedTuple):
    items: dict[int, Split | Stream]  # By their place in the input. Starting one removes it.
    size: int  # How many there were, if some have been left out since.
    workers: int  # How many the input is cut for.


async def plan_input(context: JobContext, workers: int = 0) -> Plan:
    events, stop, notices = context.events, threading.Event(), list[str]()
    workers, counters = workers or context.budget.workers, context.progress.counters

    def plan() -> list[Split | Stream]:
        planning = Planning(workers, stop, notices.append, counters, context.scratch.new_path)
        items = context.protocol.plan(planning)
        context.output.protect_inputs(files := [file for item in items for file in item.files])
        if context.job.memory is not None:
            context.budget.shrink(FILE_BYTES * len(files))
        return items

    if prepare := context.protocol.prepare:
        first = TaskSpec(Task("map", 0), [], (0, 0))
        await prepare(supervision_for(context, first, 0, "planning", 0), context.scratch.new_path)
    items = await offload(plan, stop.set)
    events.tell(JobStarted(context.job_id, events.now))
    for text in notices:
        events.tell(Notice(text, events.now))
    return Plan(dict(enumerate(items)), len(items), workers)


async def commit(context: JobContext) -> list[Path] | list[str]:
    return await context.output.commit()


class Strategy(NamedTuple):
    """The four steps of a job. An optional feature wraps some of them."""

    plan: Callable[[JobContext], Awaitable[Plan]] = plan_input
    # None means that the task was left out.
    run_task: Callable[[JobContext, TaskSpec], Awaitable[TaskResult | None]] = run_task
    partition: Partitioner = partition_runs
    commit: Callable[[JobContext], Awaitable[list[Path] | list[str]]] = commit


async def run_job(context: JobContext, strategy: Strategy) -> Result:
    events, store = context.events, context.store
    scheduler = Scheduler(context, strategy, await strategy.plan(context))
    began = events.now
    await scheduler.map()
    store.drop_buffers()
    mapped = events.now
    if context.job.reducers != 0:
        await scheduler.reduce(await strategy.partition(context, scheduler.runs, None))
    reduced = events.now
    # A commit that has begun is finished, so that what it publishes is whole.
    parts = await in_own_task(strategy.commit(context), can_stop=False)
    return Result(
        parts=parts,
        counters=nested(context.progress.counters),
        timings=Timings(mapped - began, reduced - mapped, events.now),
        map_tasks=scheduler.finished["map"],
        reduce_tasks=scheduler.finished["reduce"],
        spills=store.spill_count,
        spilled_bytes=store.spilled_bytes,
        extra_merges=store.merge_count,
    )


class Scheduler:
    def __init__(self, context: JobContext, strategy: Strategy, plan: Plan) -> None:
        self._context, self._strategy, self._plan = context, strategy, plan
        job, workers = context.job, context.budget.workers
        reducers = workers if job.reducers == "auto" else job.reducers
        self._variables = job_variables(context.output.uri, plan.size, reducers)
        # Decoding a file takes a core. A pipe may wait for another, so all must be open.
        self._open_files = asyncio.Semaphore(min(workers, machine.usable_cores()))
        self._open_pipes = asyncio.Semaphore(workers)
        self._in_order = context.output.is_ordered and job.reducers == 0
        streams = (index for index, item in plan.items.items() if isinstance(item, Stream))
        self._stream_ranks = {index: rank for rank, index in enumerate(streams)}
        self._numbers = count()
        self._runs: list[Run] = []
        self._small_runs: list[Run] = []
        self.finished = {"map": 0, "reduce": 0}

    @property
    def runs(self) -> list[Run]:
        return self._runs + self._small_runs

    async def map(self) -> None:
        items, progress = self._plan.items, self._context.progress
        is_sized = all(isinstance(i, Split) or i.file.size is not None for i in items.values())
        weight = sum(load_of(item).weight for item in items.values()) if is_sized else None
        async with self._phase("map", None if self._stream_ranks else len(items), weight) as group:
            for index in list(items):
                item = items.pop(index)
                if isinstance(item, Split):
                    progress.loads[index, 0] = load_of(item)
                    await self._start(group, self._map_spec(item, (index, 0)))
                    continue
                has_begun = asyncio.Event()
                dealing = group.create_task(self._deal(item, index, group, has_begun))
                if self._in_order:
                    await dealing
                elif item.options.header and item.header is None:
                    await has_begun.wait()  # Which file has a header first must not vary.

    async def reduce(self, specs: list[TaskSpec]) -> None:
        if not specs:
            return
        progress = self._context.progress
        map_output_bytes = progress.bytes_out
        async with self._phase("reduce", len(specs), 1) as group:
            for spec in specs:
                progress.loads[spec.place] = Load(spec.share, spec.share * map_output_bytes)
                variables = {**self._variables, **spec.variables}
                await self._start(group, spec._replace(variables=variables))

    @asynccontextmanager
    async def _phase(
        self, phase: Phase, tasks: int | None, weight: float | None
    ) -> AsyncIterator[asyncio.TaskGroup]:
        progress, slots = self._context.progress, self._context.slots
        self._unaccepted = asyncio.Semaphore(self._most_unaccepted(phase))
        slots.on_added = self._unaccepted.release
        progress.begin(phase, tasks, slots.count, weight)
        async with alongside(progress.tick()), task_group() as group:
            yield group
        progress.tell(is_over=True)

    def _writes_parts(self, phase: Phase) -> bool:
        return phase == "reduce" or self._context.job.reducers == 0

    def _most_unaccepted(self, phase: Phase) -> int:
        """Bound the tasks that wait for a slot, and the parts that wait for a slow consumer."""
        budget, protocol = self._context.budget, self._context.protocol
        encoder_bytes = protocol.part_style.encoder_bytes * self._writes_parts(phase)
        if encoder_bytes > budget.slot_bytes // 2:  # Fewer fit than there are slots.
            return max(1, budget.limit_bytes // (encoder_bytes + budget.slot_bytes // 2))
        return 2 * self._context.slots.count + protocol.extra_tasks

    def _map_spec(self, split: Split, place: tuple[int, int]) -> TaskSpec:
        """A task has the same number on every run, however streams race each other."""
        (index, chunk), ranks = place, self._stream_ranks
        number = self._plan.size + (chunk - 1) * len(ranks) + ranks[index] if chunk else index
        task = Task("map", next(self._numbers) if self._in_order else number)
        return TaskSpec(task, split, place, self._variables)

    async def _start(self, group: asyncio.TaskGroup, spec: TaskSpec) -> None:
        await self._unaccepted.acquire()
        group.create_task(self._complete(spec))

    async def _complete(self, spec: TaskSpec) -> None:
        context = self._context
        result = await self._strategy.run_task(context, spec)
        if isinstance(spec.source, Split) and spec.source.spool:
            await offload(spec.source.spool.discard)
        if result:
            has_part = self._writes_parts(spec.task.phase)
            with context.scratch.errors():
                await context.output.accept(result.name, spec.task, spec.place, has_part)
            self.finished[spec.task.phase] += 1
            context.progress.finish(spec, result)
            await self._keep(result.runs)
        self._unaccepted.release()

    async def _keep(self, runs: list[Run]) -> None:
        context, stop = self._context, threading.Event()
        for run in runs:
            (self._small_runs if run.size < SMALL_RUN_BYTES else self._runs).append(run)
        if len(self._small_runs) >= MOST_SMALL_RUNS:
            small, self._small_runs = self._small_runs, []
            merge = Merge(context.store, context.budget.slot_bytes, stop)
            async with context.slots.taken():
                with context.scratch.errors():
                    merged = await offload(partial(merge.combined, small), stop.set)
            await self._keep([merged])

    async def _deal(
        self, stream: Stream, index: int, group: asyncio.TaskGroup, has_begun: asyncio.Event
    ) -> None:
        from aiostream_mr.engine.dealing import deal  # A job on plain files never needs it.

        async def start(chunk: Split, number: int) -> None:
            has_begun.set()
            await self._start(group, self._map_spec(chunk, (index, number)))

        room = self._open_pipes if stream.file.size is None else self._open_files
        async with room:
            await deal(self._context, stream, index, self._plan.workers, start)
        has_begun.set()

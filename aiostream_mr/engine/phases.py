"""Starts the tasks of the map phase, then those of the reduce phase."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import count, pairwise

from aiostream_mr.blocks import MIB
from aiostream_mr.engine.announcer import Announcer
from aiostream_mr.engine.attempt import Work
from aiostream_mr.engine.dealing import deal
from aiostream_mr.engine.dispatcher import Dispatcher
from aiostream_mr.engine.meter import Load, Meter, load_of
from aiostream_mr.engine.site import Site
from aiostream_mr.engine.threads import offload, task_group, wind_up
from aiostream_mr.engine.variables import MAPS_VARIABLE, REDUCES_VARIABLE
from aiostream_mr.events import FINDINGS, KeyShare, Notice, Partitioned, Phase, PhaseStarted, Task
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.shuffle.partition import MapOutput, Runs, choose_cuts, largest_keys

# With `--reducers auto`, less work than this is not worth another process.
AUTO_PARTITION_WORK = 8 * MIB


class TaskNumbers:
    """Gives a map task the same number on every run, however streams race each other."""

    def __init__(self, plan: list[Split | Stream], in_order: bool) -> None:
        streams = (index for index, item in enumerate(plan) if isinstance(item, Stream))
        self._ranks = {index: rank for rank, index in enumerate(streams)}
        self._items, self._in_order = len(plan), count() if in_order else None

    def of(self, place: tuple[int, int]) -> int:
        index, chunk = place
        if self._in_order:
            return next(self._in_order)
        if not chunk:
            return index
        return self._items + (chunk - 1) * len(self._ranks) + self._ranks[index]


class Phases:
    def __init__(
        self, site: Site, dispatcher: Dispatcher, meter: Meter, announcer: Announcer
    ) -> None:
        self._meter = meter
        self._site, self._dispatcher, self._announcer = site, dispatcher, announcer
        self._workers = site.budget.workers
        # Bounds the finished parts that wait for their turn at a slow consumer.
        self._unaccepted = asyncio.Semaphore(2 * self._workers + dispatcher.lingering.limit)
        self._open_streams = asyncio.Semaphore(self._workers)
        self.map_tasks = self.reduce_tasks = 0

    async def map(self, plan: list[Split | Stream]) -> None:
        is_known = not any(isinstance(item, Stream) for item in plan)
        self._site.job_variables[MAPS_VARIABLE] = str(len(plan))
        reducers = self._site.job.reducers
        self._count_reducers(self._workers if reducers == "auto" else reducers)
        self._announcer.tell(
            PhaseStarted("map", len(plan) if is_known else None, self._workers, self._announcer.now)
        )
        in_order = self._site.output.is_ordered and self._site.tasks.is_map_only
        self._numbers = TaskNumbers(plan, in_order)
        loads = [load_of(item) for item in plan]
        is_sized = all(isinstance(item, Split) or item.file.size is not None for item in plan)
        self._meter.begin("map", sum(load.weight for load in loads) if is_sized else None)
        async with self._metered_group() as group:
            for index, item in enumerate(plan):
                replay = self._site.replay
                if replay and replay.task.phase == "map" and index != replay.place[0]:
                    continue
                if isinstance(item, Split):
                    self._meter.loads[index, 0] = loads[index]
                    await self._start_map(group, item, (index, 0))
                    continue
                await self._open_streams.acquire()
                has_begun = asyncio.Event()
                pump = group.create_task(self._fan_out(item, index, has_begun))
                if in_order:
                    await pump
                elif item.options.header and item.header is None:
                    await has_begun.wait()  # Which file has a header first must not vary.
        if not self._site.replay:
            findings = (name for kind, name in self._dispatcher.counters if kind == FINDINGS)
            self._site.dialect.check_findings(sorted(findings))
        self._site.store.drop_buffers()
        self._tell_reuse("map", self.map_tasks)

    async def reduce(self) -> None:
        stop = threading.Event()
        gather = partial(self._site.map_output, self._dispatcher.runs, stop)
        output = await offload(gather, stop.set)
        partitions, works = await offload(partial(self._partition, output))
        self.reduce_tasks = len(partitions)
        if not self._site.replay:
            self._count_reducers(len(partitions))
        self._dispatcher.memory_bytes *= max(1, self._workers // len(partitions))
        if self._announcer.is_heard:
            await self._tell_partitions(output, partitions, works)
        self._announcer.tell(
            PhaseStarted("reduce", len(partitions), self._workers, self._announcer.now)
        )
        async with self._metered_group() as group:
            for work in partitions:
                slot = await self._wait_for_room()
                group.create_task(self._complete(work, slot))
        self._tell_reuse("reduce", self.reduce_tasks)

    async def _tell_partitions(
        self, output: MapOutput, partitions: list[Work], works: list[float]
    ) -> None:
        total = sum(works) or 1
        shares, keys = (
            [work / total for work in works],
            await offload(partial(largest_keys, output)),
        )
        self._meter.begin("reduce", 1)
        for work, share in zip(partitions, shares, strict=True):
            self._meter.loads[work.place] = Load(share, share * self._dispatcher.bytes_out)
        named = [KeyShare(key.decode(errors="backslashreplace"), share) for key, share in keys]
        self._announcer.tell(Partitioned(shares, named, self._announcer.now))

    @asynccontextmanager
    async def _metered_group(self) -> AsyncIterator[asyncio.TaskGroup]:
        ticking = asyncio.create_task(self._meter.tick())
        try:
            async with task_group() as group:
                yield group
        finally:
            await wind_up(ticking)
        self._meter.tell(is_over=True)

    def _tell_reuse(self, phase: Phase, tasks: int) -> None:
        if self._site.keeper and (reused := self._site.keeper.reused[phase]):
            text = f"resuming: reused {reused} of {tasks} {phase} tasks"
            self._announcer.tell(Notice(text, self._announcer.now))

    def _count_reducers(self, reducers: int) -> None:
        self._site.job_variables[REDUCES_VARIABLE] = str(reducers)

    def _partition(self, output: MapOutput) -> tuple[list[Work], list[float]]:
        """Return the reduce tasks, and an estimate of each one's work."""
        if replay := self._site.replay:
            slices = Runs(self._dispatcher.runs, output.ordering).between(replay.low, replay.high)
            return [Work(replay.task, slices, replay.place, (replay.low, replay.high))], [1]
        choose, keeper = partial(self._choose_cuts, output), self._site.keeper
        cuts = keeper.cuts(choose) if keeper else choose()
        partitions, bounds = output.cut(cuts), list(pairwise([b"", *cuts, b""]))
        tasks = [
            Work(Task("reduce", number), partition.slices, (number, 0), bounds[number])
            for number, partition in enumerate(partitions)
        ]
        tasks[0] = tasks[0]._replace(header=self._site.dialect.output_header())
        return tasks, [partition.work for partition in partitions]

    def _choose_cuts(self, output: MapOutput) -> list[bytes]:
        wanted = self._site.job.reducers
        if (cuts := output.ordering.fixed_cuts()) is not None:
            return cuts
        if wanted != "auto":
            return choose_cuts(output, wanted, exact=True)
        worthwhile = 1 + output.work // AUTO_PARTITION_WORK
        return choose_cuts(output, min(self._workers, worthwhile), exact=False)

    async def _wait_for_room(self) -> int:
        await self._unaccepted.acquire()
        return await self._dispatcher.slots.acquire()

    async def _start_map(
        self, group: asyncio.TaskGroup, source: Split, place: tuple[int, int]
    ) -> None:
        task, replay = Task("map", self._numbers.of(place)), self._site.replay
        if replay and replay.task.phase == "map":
            if place != replay.place:
                if source.spool:
                    source.spool.discard()
                return
            task = replay.task
        self.map_tasks += 1
        slot = await self._wait_for_room()
        group.create_task(self._complete(Work(task, source, place), slot))

    async def _complete(self, work: Work, slot: int) -> None:
        attempt = await self._dispatcher.complete(work, slot)
        self._meter.finish(work.place, attempt.bytes_in)
        if isinstance(work.source, Split) and work.source.spool:
            await offload(work.source.spool.discard)
        self._unaccepted.release()

    async def _fan_out(self, stream: Stream, index: int, has_begun: asyncio.Event) -> None:
        async def start(group: asyncio.TaskGroup, chunk: Split, number: int) -> None:
            has_begun.set()
            await self._start_map(group, chunk, (index, number))

        def weigh(chunk: Split, number: int, share: float) -> None:
            weight = load_of(stream).weight * share
            self._meter.loads[index, number] = Load(
                weight, chunk.spool.length if chunk.spool else 0
            )

        try:
            await deal(self._site, stream, start, weigh)
        finally:
            has_begun.set()
            self._open_streams.release()

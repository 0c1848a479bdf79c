"""Starts the tasks of the map phase, then those of the reduce phase."""

import asyncio
import threading
from functools import partial
from itertools import pairwise

from aiostream_mr.blocks import MIB
from aiostream_mr.engine.announcer import Announcer
from aiostream_mr.engine.attempt import Source, Work
from aiostream_mr.engine.dispatcher import Dispatcher
from aiostream_mr.engine.site import Site
from aiostream_mr.engine.threads import offload, task_group
from aiostream_mr.events import Notice, Phase, PhaseStarted, Task
from aiostream_mr.formats.fanout import Chunk, Fanout
from aiostream_mr.formats.pieces import Split, Stream
from aiostream_mr.shuffle.partition import choose_cuts, cut_runs
from aiostream_mr.shuffle.runs import Run

# With `--reducers auto`, less work than this is not worth another process.
AUTO_PARTITION_WORK = 8 * MIB


class Phases:
    def __init__(self, site: Site, dispatcher: Dispatcher, announcer: Announcer) -> None:
        self._site, self._dispatcher, self._announcer = site, dispatcher, announcer
        self._workers = site.budget.workers
        # Bounds the finished parts that wait for their turn at a slow consumer.
        self._unaccepted = asyncio.Semaphore(2 * self._workers)
        self._open_streams = asyncio.Semaphore(self._workers)
        self.map_tasks = self.reduce_tasks = 0

    async def map(self, plan: list[Split | Stream]) -> None:
        is_known = not any(isinstance(item, Stream) for item in plan)
        self._site.job_variables["mapreduce_job_maps"] = str(len(plan))
        reducers = self._site.job.reducers
        self._count_reducers(self._workers if reducers == "auto" else reducers)
        self._announcer.tell(
            PhaseStarted("map", len(plan) if is_known else None, self._workers, self._announcer.now)
        )
        in_order = self._site.output.is_ordered and self._site.tasks.is_map_only
        async with task_group() as group:
            for index, item in enumerate(plan):
                replay = self._site.replay
                if replay and replay.task.phase == "map" and index != replay.place[0]:
                    continue
                if isinstance(item, Split):
                    await self._start_map(group, item, (index, 0))
                    continue
                await self._open_streams.acquire()
                pump = group.create_task(self._fan_out(item, index))
                if in_order:
                    await pump
        self._site.store.drop_buffers()
        self._tell_reuse("map", self.map_tasks)

    async def reduce(self) -> None:
        partitions = await offload(self._partition)
        self.reduce_tasks = len(partitions)
        if not self._site.replay:
            self._count_reducers(len(partitions))
        self._dispatcher.memory_bytes *= max(1, self._workers // len(partitions))
        self._announcer.tell(
            PhaseStarted("reduce", len(partitions), self._workers, self._announcer.now)
        )
        async with task_group() as group:
            for work in partitions:
                slot = await self._wait_for_room()
                group.create_task(self._complete(work, slot))
        self._tell_reuse("reduce", self.reduce_tasks)

    def _tell_reuse(self, phase: Phase, tasks: int) -> None:
        if self._site.keeper and (reused := self._site.keeper.reused[phase]):
            text = f"resuming: reused {reused} of {tasks} {phase} tasks"
            self._announcer.tell(Notice(text, self._announcer.now))

    def _count_reducers(self, count: int) -> None:
        self._site.job_variables["mapreduce_job_reduces"] = str(count)

    def _partition(self) -> list[Work]:
        runs = self._dispatcher.runs
        if replay := self._site.replay:
            slices = cut_runs(runs, [replay.low, replay.high] if replay.high else [replay.low])[1]
            return [Work(replay.task, slices, replay.place, (replay.low, replay.high))]
        choose, keeper = partial(self._choose_cuts, runs), self._site.keeper
        cuts = keeper.cuts(choose) if keeper else choose()
        ranges = zip(cut_runs(runs, cuts), pairwise([b"", *cuts, b""]), strict=True)
        return [
            Work(Task("reduce", number), slices, (number, 0), keys)
            for number, (slices, keys) in enumerate(ranges)
        ]

    def _choose_cuts(self, runs: list[Run]) -> list[bytes]:
        ordering, wanted = self._site.dialect.ordering, self._site.job.reducers
        if (cuts := ordering.fixed_cuts()) is not None:
            return cuts
        if wanted != "auto":
            return choose_cuts(runs, ordering, wanted, exact=True)
        worthwhile = 1 + sum(run.work for run in runs) // AUTO_PARTITION_WORK
        return choose_cuts(runs, ordering, min(self._workers, worthwhile), exact=False)

    async def _wait_for_room(self) -> int:
        await self._unaccepted.acquire()
        return await self._dispatcher.slots.acquire()

    async def _start_map(
        self, group: asyncio.TaskGroup, source: Source, place: tuple[int, int]
    ) -> None:
        task, replay = Task("map", self.map_tasks), self._site.replay
        if replay and replay.task.phase == "map":
            if place != replay.place:
                if isinstance(source, Chunk):
                    source.discard()
                return
            task = replay.task
        self.map_tasks += 1  # Before waiting, or another stream would take the same number.
        slot = await self._wait_for_room()
        group.create_task(self._complete(Work(task, source, place), slot))

    async def _complete(self, work: Work, slot: int) -> None:
        await self._dispatcher.complete(work, slot)
        if isinstance(work.source, Chunk):
            await offload(work.source.discard)
        self._unaccepted.release()

    async def _fan_out(self, stream: Stream, index: int) -> None:
        """Decode a stream once, starting a task on each chunk before filling it."""
        site, stop = self._site, threading.Event()
        fanout = Fanout(
            stream, site.dialect.text_options, self._workers, site.scratch.new_path, stop
        )
        try:
            async with task_group() as group:
                while chunk := await offload(fanout.next_chunk, stop.set):
                    if site.keeper:  # It knows a chunk by its content.
                        await offload(partial(fanout.fill, chunk), stop.set)
                    await self._start_map(group, chunk, (index, chunk.number))
                    if not site.keeper:
                        await offload(partial(fanout.fill, chunk), stop.set)
        except OSError as error:
            raise site.tasks.explain(error) from error
        finally:
            await offload(fanout.close)
            self._open_streams.release()

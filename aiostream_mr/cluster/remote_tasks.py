"""Has Dask make a job's attempts, and makes map output again if its worker is lost."""

import asyncio
import itertools
import sys
from ast import literal_eval
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any

from distributed import Future, KilledWorker

from aiostream_mr.cluster import plugins
from aiostream_mr.cluster.connection import Connection
from aiostream_mr.cluster.messages import AttemptRequest, MapOutputRef, Outcome, key_prefix
from aiostream_mr.cluster.scaling import WORKER_POLL_SECONDS, Scaling
from aiostream_mr.engine.attempt import Attempt, TaskResult, TaskSpec
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.tasks import attempt_at
from aiostream_mr.errors import JobError, MachineError
from aiostream_mr.flow.steps import offload, offload_waiting, task_group
from aiostream_mr.recovery.retry import retrying
from aiostream_mr.shuffle.runs import Run

MAX_LOSSES = 5  # For one reduce task, or one attempt to gather the map output.


class RunsOnWorker(Run):
    """Stands for all the runs of a map task, which stay where they were made."""

    size = sys.maxsize  # Never small enough to be merged here.

    def __init__(self, spec: TaskSpec, result: TaskResult, address: str) -> None:
        self.spec, self.address = spec, address
        self.attempt, self.name = result.attempt, result.name

    def view(self, offset: int, length: int) -> memoryview:
        raise TypeError("only their worker can read these runs")


class RemoteTasks:
    def __init__(self, context: JobContext, connection: Connection, scaling: Scaling) -> None:
        self._context, self._connection, self._scaling = context, connection, scaling
        self._mirrors: dict[str, Attempt] = {}  # Local attempts that show the real ones' progress.
        self._spills: dict[str, tuple[int, int, int]] = {}
        self._numbers = itertools.count()
        self._ungathered: list[RunsOnWorker] = []
        self._gathered: dict[MapOutputRef, list[RunsOnWorker]] = {}
        self.work: dict[MapOutputRef, int] = {}
        self._gathering = asyncio.Lock()

    async def run_task(self, context: JobContext, spec: TaskSpec) -> TaskResult:
        lost = None
        async with attempt_at(context, spec) as mirror:
            if mirror.number == 0:
                self._scaling.waiting -= 1
            for _ in range(MAX_LOSSES):
                sources = await self.gather([], lost) if spec.task.phase == "reduce" else []
                outcome = await self._submit(spec._replace(attempt=mirror.number), sources, mirror)
                if not isinstance(outcome.value, MapOutputRef):
                    break
                lost = outcome.value
        return _result_in(outcome, spec)

    def on_progress(self, event: Any) -> None:
        """Take the event that a worker logs for each running attempt."""
        key, worker, bytes_in, status, counters, stderr = event[1]
        if mirror := self._mirrors.get(key):
            mirror.worker, mirror.supervision.status, mirror.bytes_in = worker, status, bytes_in
            mirror.own_counters = Counter(
                {(group, name): literal_eval(n) for group, name, n in counters}
            )
            mirror.supervision.on_stderr(stderr)

    async def gather(
        self, runs: Sequence[Run], lost: MapOutputRef | None = None
    ) -> list[MapOutputRef]:
        """Return where each accepted map task's runs are, after remaking any that are gone."""
        async with self._gathering:
            self._ungathered += (run for run in runs if isinstance(run, RunsOnWorker))
            for _ in range(MAX_LOSSES):
                if not (missing := await offload_waiting(partial(self._find_missing, lost))):
                    return list(self._gathered)
                self._context.events.notice(
                    f"a worker was lost, so {len(missing)} map tasks will run again"
                )
                async with task_group() as group:
                    remade = [group.create_task(self._remake(task)) for task in missing]
                self._ungathered = [task.result() for task in remade]
        raise MachineError("workers keep dying, and their map output with them")

    def _find_missing(self, lost: MapOutputRef | None) -> list[RunsOnWorker]:
        with self._connection.errors():
            alive = self._connection.client.nthreads()
        by_address, missing = defaultdict(list), list[RunsOnWorker]()
        for task in self._ungathered:
            by_address[task.address].append(task)
        for address, tasks in by_address.items():
            ref = MapOutputRef(address, next(self._numbers))
            arguments = self._context.job_id, ref.number, [task.name for task in tasks]
            work = self._connection.by_address(plugins.hold, *arguments, at=[address]).get(address)
            if isinstance(work, int):
                self._gathered[ref], self.work[ref] = tasks, work
            else:
                missing += tasks
        for ref in [ref for ref in self._gathered if ref == lost or ref.address not in alive]:
            missing += self._gathered.pop(ref)
            del self.work[ref]
        self._ungathered = missing  # So that the next caller misses them too, if we are cancelled.
        return list(missing)

    async def _remake(self, task: RunsOnWorker) -> RunsOnWorker:
        """Its counters and side files have been taken already, so only the runs count.

        It takes no slot, since the reducers that wait for it may hold them all.
        """
        numbers = itertools.count(task.attempt + 1)

        async def run_once(context: JobContext, spec: TaskSpec) -> TaskResult:
            return _result_in(await self._submit(spec._replace(attempt=next(numbers)), []), spec)

        (runs,) = (await retrying(run_once)(self._context, task.spec)).runs
        assert isinstance(runs, RunsOnWorker)
        return runs

    async def _submit(
        self, spec: TaskSpec, sources: list[MapOutputRef], mirror: Attempt | None = None
    ) -> Outcome:
        context, connection, loop = self._context, self._connection, asyncio.get_running_loop()
        key = f"{key_prefix(context.job_id, spec.task.phase)}{next(self._numbers):08d}"
        wrapped: Callable[[], AttemptRequest] = partial(
            itemgetter(0), [AttemptRequest(context.job_id, key, spec, sources)]
        )
        futures, is_done = list[Future](), asyncio.Event()

        def submit() -> None:
            with connection.errors():
                futures.append(connection.client.submit(plugins.perform, wrapped, key=key))
                futures[0].add_done_callback(lambda _: _set_from_thread(loop, is_done))

        try:
            if mirror:
                self._mirrors[key] = mirror
            await offload(submit)
            while not is_done.is_set():
                await self._scaling.poll_workers(context.slots)
                with suppress(TimeoutError):
                    async with asyncio.timeout(WORKER_POLL_SECONDS):
                        await is_done.wait()
            outcome = await offload(partial(self._outcome_of, futures[0]))
        finally:
            self._mirrors.pop(key, None)
            # Releasing one that is not done has its worker kill the attempt.
            for future in futures:
                future.release()
        if mirror:
            mirror.supervision.on_stderr(outcome.stderr)
        self._spills[outcome.address] = max(
            outcome.spills, self._spills.get(outcome.address, (0, 0, 0))
        )
        store, totals = context.store, map(sum, zip(*self._spills.values(), strict=True))
        store.spill_count, store.spilled_bytes, store.merge_count = totals
        return outcome

    def _outcome_of(self, future: Future) -> Outcome:
        with self._connection.errors():
            try:
                outcome: Outcome = future.result()
            except KilledWorker as error:
                problem = f"a task killed several workers, last of all {error.last_worker.name}"
                raise MachineError(f"{problem}. Give them more memory.") from None
        return outcome


def _result_in(outcome: Outcome, spec: TaskSpec) -> TaskResult:
    value = outcome.value
    if isinstance(value, MapOutputRef):
        raise MachineError(f"worker {outcome.worker} cannot fetch map output from {value.address}")
    if isinstance(value, JobError):
        raise value
    is_map = spec.task.phase == "map"
    runs: list[Run] = [RunsOnWorker(spec, value, outcome.address)] if is_map else []
    return value._replace(runs=runs, worker=outcome.worker)


def _set_from_thread(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with suppress(RuntimeError):  # The job has ended, and its loop with it.
        loop.call_soon_threadsafe(event.set)

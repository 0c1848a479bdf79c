"""One job's state on one Dask worker: its context, its running attempts and its runs."""

import asyncio
import os
import threading
from collections import defaultdict
from contextlib import AbstractContextManager, AsyncExitStack, closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

import psutil
from distributed import Worker
from distributed.comm import Comm

from aiostream_mr import machine
from aiostream_mr.blocks import MIB
from aiostream_mr.cluster import shipping, transfer
from aiostream_mr.cluster.messages import (
    TOPIC,
    AttemptRequest,
    MapOutputLost,
    MapOutputRef,
    Outcome,
    Setup,
)
from aiostream_mr.engine.attempt import TaskResult
from aiostream_mr.engine.capacity import Capacity
from aiostream_mr.engine.context import open_context
from aiostream_mr.engine.event_sink import EventSink
from aiostream_mr.engine.progress import TICK_SECONDS
from aiostream_mr.engine.slots import Cores
from aiostream_mr.engine.tasks import run_task
from aiostream_mr.errors import JobError, MachineError, TaskFailed
from aiostream_mr.events import Event, Task, TaskStderr
from aiostream_mr.flow.pool import POOL
from aiostream_mr.flow.steps import finish, offload, offload_waiting, offloaded, wind_up
from aiostream_mr.job import Job
from aiostream_mr.lines.protocol import protocol_for
from aiostream_mr.output.base import Output, PartStyle
from aiostream_mr.output.choice import remote_output
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.partition import Runs
from aiostream_mr.shuffle.runs import Run, Slice
from aiostream_mr.storage.scratch import Scratch

# Dask pauses a worker at 80% of its memory limit. The rest of the gap is for messages in flight.
MEMORY_SHARE, MEMORY_MARGIN, LEAST_MEMORY = 0.7, 32 * MIB, 16 * MIB

# By worker id. An entry lasts only while some job is using it.
_shared_budgets: WeakValueDictionary[str, MemoryBudget] = WeakValueDictionary()


def _budget_on(worker: Worker, memory_bytes: int | None) -> MemoryBudget:
    """Jobs share the default, or two would pass the worker's limit and Dask would pause it."""
    slots = 2 * worker.state.nthreads  # Sending to other workers takes as many again.
    if memory_bytes:
        return MemoryBudget(memory_bytes, slots)
    limit = worker.memory_manager.memory_limit or machine.usable_memory()
    spare = int(limit * MEMORY_SHARE) - psutil.Process().memory_info().rss - MEMORY_MARGIN
    return _shared_budgets.setdefault(worker.id, MemoryBudget(max(spare, LEAST_MEMORY), slots))


class WorkerState:
    """Its tasks run on the worker's own loop."""

    def __init__(self, setup: Setup, worker: Worker) -> None:
        self._setup, self._worker, self._cleanup = setup, worker, AsyncExitStack()
        self.problem: JobError | None = None  # Why no task can run here.
        self.map_outputs: dict[int, Runs] = {}
        self._unclaimed: dict[str, list[Run]] = {}
        self._requests: dict[str, tuple[AttemptRequest, asyncio.Task[TaskResult]]] = {}
        self._stderr: defaultdict[tuple[Task, int | None], bytes] = defaultdict(bytes)
        self._helpers: set[asyncio.Task[None]] = set()
        self._room_to_send = asyncio.Semaphore(worker.state.nthreads)

    async def open(self) -> None:
        setup, enter = self._setup, self._cleanup.enter_async_context
        tmp_dir = setup.job.tmp_path or self._worker.local_directory
        suffix = f"-{os.urandom(4).hex()}"  # Workers may share a disk, and a machine.
        budget = _budget_on(self._worker, setup.job.memory_bytes)
        self._cleanup.enter_context(POOL)
        try:
            watchdog = await enter(
                offloaded(lambda: Watchdog(f"aiomr-{setup.job_id}{suffix}-files"))
            )
            files = await enter(offloaded(lambda: closing(Scratch(tmp_dir, watchdog))))
            with files.errors():
                job = replace(setup.job, tmp_dir=tmp_dir)
                job = await offload(lambda: shipping.unpack(job, setup.shipped, files.new_path()))
            capacity, events = Capacity(budget, Cores(budget.workers)), EventSink(self._keep_stderr)
            self.context = await enter(
                open_context(
                    job, setup.job_id, capacity, events, protocol_for, self._output, suffix
                )
            )
        except JobError as error:
            self.problem = error
        else:
            self._helpers.add(asyncio.create_task(self._tick()))

    def _output(
        self, job: Job, scratch: Scratch, style: PartStyle
    ) -> AbstractContextManager[Output]:
        """The client owns the output, so nothing here claims it or cleans it up."""
        if self._setup.output:
            return nullcontext(self._setup.output)
        url, name = os.fspath(job.output or ""), f"aiomr-{self._setup.job_id}"
        return nullcontext(remote_output(url, name, scratch, style))

    async def close(self) -> None:
        self.problem = MachineError("the job has ended")
        for task in [*self._helpers, *(task for _, task in self._requests.values())]:
            await wind_up(task)
        await self._cleanup.aclose()

    async def perform(self, request: AttemptRequest) -> Outcome:
        if self.problem:
            raise self.problem
        task = asyncio.create_task(self._perform(request))
        self._requests[request.key] = request, task
        try:
            await finish(task, task.cancel)
        finally:
            self._requests.pop(request.key, None)
        name, value = str(self._worker.name), self._value_of(task)
        if isinstance(value, JobError):
            value.worker = name
        if isinstance(value, TaskFailed):
            value.failure.worker = name
        await asyncio.sleep(0)  # Its last stderr may be on the way.
        store = self.context.store
        spills = store.spill_count, store.spilled_bytes, store.merge_count
        return Outcome(name, self._worker.address, value, self._take_stderr(request), spills)

    def _value_of(self, task: asyncio.Task[TaskResult]) -> TaskResult | JobError | MapOutputRef:
        try:
            result = task.result()
        except asyncio.CancelledError:
            return MachineError("it stopped")
        except MapOutputLost as error:
            return error.lost
        except JobError as error:
            return error
        self._unclaimed[result.name] = result.runs
        return result._replace(runs=[])

    async def _perform(self, request: AttemptRequest) -> TaskResult:
        context, spec, fetched, stop = self.context, request.spec, list[Run](), threading.Event()
        try:
            if spec.task.phase == "reduce":
                with context.scratch.errors():
                    gather = partial(self._gather_slices, request, fetched, stop)
                    spec = spec._replace(
                        source=await offload_waiting(gather, stop.set), memory_shares=1
                    )
            return await run_task(context, spec)
        finally:
            await offload(partial(context.store.discard, *fetched))

    def _gather_slices(
        self, request: AttemptRequest, fetched: list[Run], stop: threading.Event
    ) -> list[Slice]:
        slices, refs, keys = list[Slice](), request.map_outputs, request.spec.keys
        receiver = transfer.Receiver(self._worker, self.context.store, stop)
        first = request.spec.task.number % max(1, len(refs))  # This spreads the load.
        for ref in [*refs[first:], *refs[:first]]:
            if ref.address == self._worker.address and ref.number in self.map_outputs:
                slices += self.map_outputs[ref.number].between(*keys)
            elif run := receiver.fetch(request.job_id, ref, keys):
                fetched.append(run)
        return [*slices, *map(Slice.of, fetched)]

    def hold(self, number: int, attempts: list[str]) -> int:
        """Keep these attempts' runs under a number, and return their work. KeyError if gone."""
        protocol = self.context.protocol
        runs = [run for name in attempts for run in self._unclaimed[name]]
        self.map_outputs[number] = Runs(runs, protocol.ordering, protocol.key_of)
        self.context.store.drop_buffers()
        return self.map_outputs[number].work

    async def send(self, comm: Comm, number: int, keys: tuple[bytes, bytes]) -> None:
        """Closing the connection early tells the reducer that the map output is lost."""

        async def send_slices() -> None:
            async with self._room_to_send:
                slices = await offload(partial(self.map_outputs[number].between, *keys))
                await transfer.send(
                    comm, slices, self.context.store, self.context.budget.slot_bytes
                )

        self._helpers.add(sending := asyncio.create_task(send_slices()))
        await asyncio.wait([sending])
        self._helpers.remove(sending)
        with suppress(KeyError, OSError, JobError, asyncio.CancelledError):
            sending.result()

    def _keep_stderr(self, event: Event) -> None:
        if isinstance(event, TaskStderr):
            self._stderr[event.task, event.attempt] += event.text.encode()

    def _take_stderr(self, request: AttemptRequest) -> bytes:
        return self._stderr.pop((request.spec.task, request.spec.attempt), b"")

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            running = {(each.task, each.number): each for each in self.context.progress.running}
            for key, (request, task) in self._requests.items():
                # Dask does not cancel a task. It only notes that nobody wants the result.
                state = self._worker.state.tasks.get(key)
                if (state is None or state.state == "cancelled") and not task.cancelling():
                    task.cancel()
                if attempt := running.get((request.spec.task, request.spec.attempt or 0)):
                    counters = [(*name, str(value)) for name, value in attempt.counters.items()]
                    progress = attempt.bytes_in, attempt.supervision.status, counters
                    name = str(self._worker.name)
                    self._worker.log_event(
                        TOPIC, [key, name, *progress, self._take_stderr(request)]
                    )

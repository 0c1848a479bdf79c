"""One job's presence on one Dask worker: its site, its running attempts and its runs."""

import asyncio
import os
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

import psutil
from distributed import Worker
from distributed.comm import Comm

from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.cluster import shipping, transfer
from aiostream_mr.cluster.messages import TOPIC, HoldingLost, Order, Outcome, Setup
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.meter import TICK_SECONDS
from aiostream_mr.engine.ordered_output import Consumer, to_stdout
from aiostream_mr.engine.output import Output
from aiostream_mr.engine.site import Site
from aiostream_mr.engine.threads import offload, wind_up
from aiostream_mr.errors import JobError, MachineError, Stopped
from aiostream_mr.process import machine
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.partition import Runs
from aiostream_mr.shuffle.runs import Run, Slice

# Dask pauses a worker at 80% of its memory limit. The rest of the gap is for messages in flight.
MEMORY_SHARE, MEMORY_MARGIN, LEAST_MEMORY = 0.7, 32 * MIB, 16 * MIB
STDERR_BYTES = 64 * KIB  # For each tick.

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


class WorkerSite(Site):
    """Runs shipped copies of the job's files, and writes to an output that the client owns."""

    def __init__(self, setup: Setup, worker: Worker) -> None:
        job = setup.job
        tmp_dir = job.tmp_path or worker.local_directory
        budget = _budget_on(worker, job.memory_bytes)
        super().__init__(replace(job, tmp_dir=tmp_dir, overwrite=False), setup.job_id, budget)
        self._setup = setup
        self.job_variables = dict(setup.variables)
        # Workers may share a disk, and a machine.
        self.name += f"-{os.urandom(4).hex()}"

    def _open_workspace(self) -> None:
        self.job = shipping.unpack(self.job, self._setup.shipped, self.scratch.new_path())
        super()._open_workspace()

    def _open_output(self, consumer: Consumer) -> Output:
        return self._setup.output or self._remote_output()


class Running:
    """An attempt, with the stderr that it has yet to report."""

    def __init__(self) -> None:
        self.attempt: Attempt | None = None
        self._stderr: list[bytes] = []

    def add_stderr(self, lines: bytes) -> None:
        if sum(map(len, self._stderr)) <= STDERR_BYTES:
            self._stderr.append(lines)

    def take_stderr(self) -> bytes:
        lines, self._stderr = self._stderr, []
        return b"".join(lines)


class Outpost:
    def __init__(self, setup: Setup, worker: Worker) -> None:
        self.site, self._worker = WorkerSite(setup, worker), worker
        self.problem: JobError | None = None  # Why no task can run here.
        self.holdings: dict[int, Runs] = {}
        self._unclaimed: dict[str, list[Run]] = {}
        self._running: dict[str, Running] = {}
        self._free_slots = set(range(worker.state.nthreads))
        self._is_closing = False
        self._changed = threading.Condition()
        self._senders: set[asyncio.Task[None]] = set()
        self._room_to_send = asyncio.Semaphore(worker.state.nthreads)

    async def open(self) -> None:
        self._ticking = asyncio.create_task(self._tick())
        try:
            await offload(partial(self.site.open, to_stdout))
        except JobError as error:
            self.problem = error

    async def close(self) -> None:
        for task in [self._ticking, *self._senders]:
            await wind_up(task)
        await offload(self._stop_attempts)
        await offload(self.site.close)

    def _stop_attempts(self) -> None:
        with self._changed:
            self._is_closing = True
            while self._running:
                self.site.has_killed = True
                for running in self._running.values():
                    if running.attempt:
                        running.attempt.supervision.kill()
                self._changed.wait(TICK_SECONDS)

    def perform(self, order: Order) -> Outcome:
        running, error, lost = Running(), None, None
        with self._changed:
            if self.problem or self._is_closing:
                raise self.problem or MachineError("the job has ended")
            self._running[order.key] = running
            slot = min(self._free_slots)
            self._free_slots.remove(slot)
        try:
            self.site.job_variables.update(order.variables)
            suffix = f".{os.urandom(4).hex()}"
            attempt = self.site.new_attempt(
                order.work, order.attempt, slot, running.add_stderr, suffix
            )
            running.attempt = attempt
            try:
                self._perform(attempt, order)
            except (JobError, HoldingLost, Stopped) as failure:
                self.site.has_killed = True
                self.site.tasks.discard(attempt)
                if isinstance(failure, HoldingLost):
                    lost = failure.holding
                else:
                    error = failure if isinstance(failure, JobError) else MachineError("it stopped")
        finally:
            with self._changed:
                self._running.pop(order.key, None)
                self._free_slots.add(slot)
                self._changed.notify_all()
        store, sizes = self.site.store, (attempt.bytes_in, attempt.bytes_out)
        where = str(self._worker.name), self._worker.address
        spills = store.spill_count, store.spilled_bytes, store.merge_count
        counters, stderr = dict(attempt.counters), running.take_stderr()
        return Outcome(*where, attempt.name, *sizes, counters, stderr, spills, error, lost)

    def _perform(self, attempt: Attempt, order: Order) -> None:
        site, fetched = self.site, []
        try:
            if attempt.task.phase == "reduce":
                slices: list[Slice] = []
                receiver = transfer.Receiver(self._worker, site.store, attempt.stop)
                # Starting at different workers spreads the load.
                first = attempt.task.number % max(1, len(order.holdings))
                for holding in [*order.holdings[first:], *order.holdings[:first]]:
                    if holding.address == self._worker.address and holding.number in self.holdings:
                        slices += self.holdings[holding.number].between(*order.work.keys)
                    elif run := receiver.fetch(site.job_id, holding, order.work.keys):
                        fetched.append(run)
                attempt.work = order.work._replace(source=[*slices, *map(Slice.of, fetched)])
            site.tasks.perform(attempt, site.budget.slot_bytes)
            self._unclaimed[attempt.name] = attempt.runs
        except (OSError, MemoryError) as error:
            raise site.tasks.explain(error) from error
        finally:
            for run in fetched:
                site.store.discard(run)

    def hold(self, number: int, attempts: list[str]) -> None:
        """Make a holding of these attempts' runs. Raises KeyError if they are not here."""
        runs = [run for name in attempts for run in self._unclaimed[name]]
        self.holdings[number] = Runs(runs, self.site.dialect.ordering, self.site.dialect.key_of)
        self.site.store.drop_buffers()

    async def send(self, comm: Comm, number: int, keys: tuple[bytes, bytes]) -> None:
        """Closing the connection early tells the reducer that the holding is lost."""

        async def send_slices() -> None:
            async with self._room_to_send:
                slices = await offload(partial(self.holdings[number].between, *keys))
                await transfer.send(comm, slices, self.site.store, self.site.budget.slot_bytes)

        self._senders.add(sending := asyncio.create_task(send_slices()))
        await asyncio.wait([sending])
        self._senders.remove(sending)
        with suppress(KeyError, OSError, JobError, asyncio.CancelledError):
            sending.result()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            for key, running in list(self._running.items()):
                if not (attempt := running.attempt):
                    continue
                # Dask cannot stop a thread. It only notes that nobody wants the result.
                state = self._worker.state.tasks.get(key)
                if state is None or state.state == "cancelled":
                    attempt.supervision.kill()
                counters = [(*name, str(value)) for name, value in attempt.counters.items()]
                news = attempt.bytes_in, attempt.supervision.status, counters, running.take_stderr()
                self._worker.log_event(TOPIC, [key, str(self._worker.name), *news])

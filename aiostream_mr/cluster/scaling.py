"""Keeps a job and its cluster in step: shows Dask the work to come, and uses workers that join."""

import asyncio
import itertools
import time
from functools import partial

from dask import config
from dask.utils import parse_timedelta
from distributed import Future

from aiostream_mr.cluster.connection import Connection
from aiostream_mr.cluster.messages import key_prefix
from aiostream_mr.engine.event_sink import EventSink
from aiostream_mr.engine.slots import Slots
from aiostream_mr.errors import MachineError
from aiostream_mr.events import Phase
from aiostream_mr.flow.steps import offload_waiting
from aiostream_mr.job import MAX_WORKERS

# How often to count the workers, and how long to wait for one when there are none.
WORKER_POLL_SECONDS, NO_WORKERS_SECONDS = 1.0, 300.0
TIMEOUT_SETTING = "distributed.scheduler.no-workers-timeout"


class Scaling:
    """An adaptive cluster grows only for tasks that it has been given, and we give it one a thread.

    So each task that has yet to begin has a placeholder, which needs a resource that no worker has.
    Dask expects it to take as long as the real tasks, whose name it shares.
    """

    def __init__(
        self, connection: Connection, job_id: str, workers: int | None, events: EventSink
    ) -> None:
        self._connection, self._job_id, self._events = connection, job_id, events
        self._most_threads = workers or MAX_WORKERS
        self._no_workers_seconds = parse_timedelta(
            config.get(TIMEOUT_SETTING, None) or NO_WORKERS_SECONDS
        )
        self._phase: Phase = "map"
        self.waiting = 1  # Tasks yet to begin. Until the job is planned, this holds one worker.
        self._placeholders: list[Future] = []
        self._numbers = itertools.count()
        self._counting = asyncio.Lock()
        self._counted_at = time.monotonic()
        self._empty_since: float | None = None

    def expect(self, phase: Phase, tasks: int) -> None:
        self._phase, self.waiting, self._placeholders = phase, tasks, []

    async def wait_for_threads(self) -> int:
        while not (threads := await self._count("has no workers")):
            await asyncio.sleep(WORKER_POLL_SECONDS / 10)
        return threads

    async def poll_workers(self, slots: Slots) -> None:
        """Call this while waiting for a task, which Dask would let wait for a worker for ever."""
        if time.monotonic() - self._counted_at > WORKER_POLL_SECONDS:
            self._counted_at = time.monotonic()
            threads = await self._count("has lost all its workers")
            slots.grow_to(min(threads, self._most_threads))

    async def _count(self, complaint: str) -> int:
        async with self._counting:
            threads = await offload_waiting(self._connection.count_threads)
            wanted = max(0, min(self.waiting, self._most_threads - threads))
            await offload_waiting(
                partial(self._set_placeholders, self._placeholders, self._phase, wanted)
            )
        problem = f"the cluster at {self._connection.name} {complaint}"
        if threads:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = time.monotonic()
            self._events.notice(f"{problem}; waiting up to {self._no_workers_seconds:g} s for one")
        elif time.monotonic() - self._empty_since > self._no_workers_seconds:
            raise MachineError(f"{problem}. To wait longer, set Dask's {TIMEOUT_SETTING}.")
        return threads

    def _set_placeholders(self, placeholders: list[Future], phase: Phase, wanted: int) -> None:
        # Dask forgets a task when its future is dropped, and may fail one that has waited long.
        placeholders[:] = [each for each in placeholders if not each.done()][:wanted]
        prefix = key_prefix(self._job_id, phase)
        keys = [f"{prefix}-{next(self._numbers)}" for _ in range(wanted - len(placeholders))]
        if keys:
            with self._connection.errors():
                placeholders += self._connection.client.map(
                    int, [0] * len(keys), key=keys, resources={"aiomr-placeholder": 1}
                )

"""How a job attaches to Dask, and the functions that Dask calls on its workers."""

import asyncio
import threading
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar

from distributed import Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_worker
from distributed.comm import Comm

from aiostream_mr.cluster.messages import FETCH, AttemptRequest, Outcome, Setup, key_prefix
from aiostream_mr.cluster.worker_state import WorkerState
from aiostream_mr.errors import InputError, JobError, MachineError
from aiostream_mr.events import PHASES
from aiostream_mr.flow.steps import offload
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.raw import read_raw
from aiostream_mr.shuffle.partition import Runs
from aiostream_mr.storage.files import InputFile

T = TypeVar("T")


class JobWorkerPlugin(WorkerPlugin):  # type: ignore[misc]
    """Named for its job. The scheduler gives it to every worker, present and future."""

    def __init__(self, setup: Setup) -> None:
        self.name, self._setup = setup.job_id, setup

    async def setup(self, worker: Worker) -> None:
        worker.handlers[FETCH] = MethodType(_send, worker)
        self.state = WorkerState(self._setup, worker)
        await self.state.open()

    async def teardown(self, worker: Worker) -> None:
        await self.state.close()


class JobSchedulerPlugin(SchedulerPlugin):  # type: ignore[misc]
    """Keeps the workers that a job needs, and takes it off them when its client goes in any way."""

    def __init__(self, job_id: str, client: str, has_map_output: bool) -> None:
        self.name, self._client, self._has_map_output = job_id, client, has_map_output
        self._map_output_holders: set[str] = set()

    def transition(self, key: object, start: str, finish: str, *_: Any, **details: Any) -> None:
        is_map = finish == "memory" and str(key).startswith(key_prefix(self.name, "map"))
        if is_map and self._has_map_output:
            self._map_output_holders.add(details.get("worker", ""))

    def valid_workers_downscaling(self, scheduler: Scheduler, workers: list[Any]) -> list[Any]:
        """Dask cannot see map output, so it would take the worker that holds some for idle."""
        ours = tuple(key_prefix(self.name, phase) for phase in PHASES)
        return [
            worker
            for worker in workers
            if worker.address not in self._map_output_holders
            and not any(str(task.key).startswith(ours) for task in worker.processing)
        ]

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


def _state_on(worker: Worker, job_id: str) -> WorkerState:
    plugin = worker.plugins.get(job_id)
    if not isinstance(plugin, JobWorkerPlugin):
        raise MachineError(f"worker {worker.name} does not know the job; has it got aiomr?")
    return plugin.state


async def _send(worker: Worker, comm: Comm, job_id: str, number: int, keys: Any) -> None:
    try:
        if job_id in worker.plugins:
            await _state_on(worker, job_id).send(comm, number, keys)
    finally:
        await asyncio.shield(comm.close())


async def perform(wrapped: Callable[[], AttemptRequest]) -> Outcome:
    """Make an attempt. Its request is wrapped, or Dask would search it for other tasks' keys."""
    request = wrapped()
    return await _state_on(get_worker(), request.job_id).perform(request)


async def inspect(job_id: str, files: list[InputFile], dask_worker: Worker) -> JobError | None:
    """Return what keeps this worker from taking part, if anything does."""
    state = _state_on(dask_worker, job_id)

    def look() -> None:
        for file in files:
            size = file.size or 0
            try:
                for _ in read_raw(Piece(file, max(0, size - 1), min(1, size)), threading.Event()):
                    pass
            except InputError as error:
                problem = f"{error.problem}; every worker must see the same input"
                raise InputError(error.path, problem) from None
        state.context.output.require_reachable()

    try:
        if not state.problem:
            await offload(look)
    except JobError as error:
        return error
    return state.problem


def hold(job_id: str, number: int, attempts: list[str], dask_worker: Worker) -> int:
    return _state_on(dask_worker, job_id).hold(number, attempts)


async def ask(job_id: str, question: Callable[[Runs], T], dask_worker: Worker) -> dict[int, T]:
    """Return the answer of each map output that the worker holds."""
    map_outputs = _state_on(dask_worker, job_id).map_outputs
    return await offload(lambda: {number: question(runs) for number, runs in map_outputs.items()})

"""Has Dask make the attempts that the dispatcher asks for, and remakes map output that is lost."""

import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from distributed import Future, KilledWorker

from aiostream_mr.blocks import POLL_SECONDS
from aiostream_mr.cluster import plugins
from aiostream_mr.cluster.connection import Connection
from aiostream_mr.cluster.messages import Holding, Order, Outcome
from aiostream_mr.engine.attempt import Attempt, Work
from aiostream_mr.engine.site import Site
from aiostream_mr.errors import MachineError, ProgramError, Stopped
from aiostream_mr.job import in_phase

MOST_LOSSES = 5  # For one reduce task, or one attempt to gather the map output.


class Mapped(NamedTuple):
    work: Work
    attempt: int
    name: str
    address: str


class RemoteTasks:
    """The site's performer. A local Attempt mirrors the real one on the worker."""

    def __init__(self, site: Site, connection: Connection) -> None:
        self._site, self._connection, self._local = site, connection, site.tasks
        self._mirrors: dict[str, Attempt] = {}
        self._addresses: dict[str, str] = {}  # By attempt name.
        self._spills: dict[str, tuple[int, int, int]] = {}
        self._numbers = itertools.count()
        self._unheld: list[Mapped] = []
        self._holdings: dict[Holding, list[Mapped]] = {}
        self.work: dict[Holding, int] = {}
        self._gathering = threading.Lock()

    def perform(self, attempt: Attempt, memory_bytes: int) -> None:
        lost = None
        for _ in range(MOST_LOSSES):
            is_reduce = attempt.task.phase == "reduce"
            holdings = self.holdings(attempt.stop, lost) if is_reduce else []
            future = self._submit(attempt.work, attempt.number, holdings)
            self._mirrors[str(future.key)] = attempt
            try:
                outcome = self._wait(future, attempt.stop)
            finally:
                del self._mirrors[str(future.key)]
            attempt.name, attempt.worker = outcome.name, outcome.worker
            self._mirror(attempt, outcome.bytes_in, outcome.counters, outcome.stderr)
            attempt.bytes_out = outcome.bytes_out
            if outcome.error:
                raise outcome.error
            if not (lost := outcome.lost):
                self._addresses[attempt.name] = outcome.address
                return
        assert lost is not None
        raise MachineError(f"worker {attempt.worker} cannot fetch map output from {lost.address}")

    def accept(self, attempt: Attempt) -> None:
        self._local.accept(attempt)
        address = self._addresses.pop(attempt.name)
        if attempt.task.phase == "map" and not self._local.is_map_only:
            self._unheld.append(Mapped(attempt.work, attempt.number, attempt.name, address))

    def discard(self, attempt: Attempt) -> None:
        self._local.discard(attempt)

    def hear(self, event: Any) -> None:
        key, worker, bytes_in, status, counters, stderr = event[1]
        if attempt := self._mirrors.get(key):
            attempt.worker, attempt.supervision.status = worker, status
            totals = {(group, name): int(value) for group, name, value in counters}
            self._mirror(attempt, bytes_in, totals, stderr)

    def _mirror(
        self, attempt: Attempt, bytes_in: int, counters: dict[tuple[str, str], int], stderr: bytes
    ) -> None:
        attempt.bytes_in, attempt.own_counters = bytes_in, Counter(counters)
        if stderr:
            attempt.supervision.on_stderr(stderr)

    def holdings(self, stop: threading.Event, lost: Holding | None = None) -> list[Holding]:
        """Return holdings that have each map task's runs once, after remaking any that are gone."""
        with self._gathering:
            for _ in range(MOST_LOSSES):
                with self._connection.errors():
                    alive = self._connection.client.nthreads()
                missing = self._hold_the_rest()
                for holding in list(self._holdings):
                    if holding == lost or holding.address not in alive:
                        missing += self._holdings.pop(holding)
                        del self.work[holding]
                if not missing:
                    return list(self._holdings)
                self._remake(missing, stop)
        raise MachineError("workers keep dying, and their map output with them")

    def _hold_the_rest(self) -> list[Mapped]:
        """Return the tasks whose worker no longer has their runs."""
        by_address, missing = defaultdict(list), []
        for mapped in self._unheld:
            by_address[mapped.address].append(mapped)
        self._unheld = []
        for address, tasks in by_address.items():
            holding = Holding(address, next(self._numbers))
            arguments = self._site.job_id, holding.number, [mapped.name for mapped in tasks]
            work = self._connection.by_address(plugins.hold, *arguments, at=[address]).get(address)
            if isinstance(work, int):
                self._holdings[holding], self.work[holding] = tasks, work
            else:
                missing += tasks
        return missing

    def _remake(self, tasks: list[Mapped], stop: threading.Event) -> None:
        """Their counters and side files have been taken already, so only the runs count."""
        self._site.scratch.notice(f"a worker was lost, so {len(tasks)} map tasks will run again")
        waiting = [(task, self._submit(task.work, task.attempt + 1, []), 0) for task in tasks]
        try:
            for task, future, failures in waiting:
                outcome, number = self._wait(future, stop), task.attempt + 1 + failures
                may_retry = failures < in_phase(self._site.job.retries, "map")
                if isinstance(outcome.error, ProgramError) and may_retry:
                    waiting.append((task, self._submit(task.work, number + 1, []), failures + 1))
                elif outcome.error:
                    raise outcome.error
                else:
                    self._unheld.append(Mapped(task.work, number, outcome.name, outcome.address))
                    tasks = [other for other in tasks if other is not task]
        finally:
            self._unheld += tasks  # The next caller finds them missing again.
            for _, future, _ in waiting:
                future.release()

    def _submit(self, work: Work, attempt: int, holdings: list[Holding]) -> Future:
        site = self._site
        key = f"aiomr_{work.task.phase}-{site.job_id[4:]}{next(self._numbers):08d}"
        order = Order(site.job_id, key, work, attempt, dict(site.job_variables), holdings)
        wrapped: Callable[[], Order] = partial(itemgetter(0), [order])
        with self._connection.errors():
            future: Future = self._connection.client.submit(plugins.perform, wrapped, key=key)
        return future

    def _wait(self, future: Future, stop: threading.Event) -> Outcome:
        """Releasing a future that is not done has its worker kill the attempt."""
        try:
            with self._connection.errors():
                while not stop.is_set():
                    try:
                        future.exception(timeout=2 * POLL_SECONDS)
                    except TimeoutError:
                        self._connection.require_workers(self._site.scratch.notice)
                        continue
                    try:
                        outcome: Outcome = future.result()
                    except KilledWorker as error:
                        problem = (
                            f"a task killed several workers, last of all {error.last_worker.name}"
                        )
                        raise MachineError(f"{problem}. Give them more memory.") from None
                    self._count_spills(outcome)
                    if outcome.error:
                        outcome.error.worker = outcome.worker
                    return outcome
        finally:
            future.release()
        raise Stopped

    def _count_spills(self, outcome: Outcome) -> None:
        self._spills[outcome.address] = max(
            outcome.spills, self._spills.get(outcome.address, (0, 0, 0))
        )
        totals = map(sum, zip(*self._spills.values(), strict=True))
        store = self._site.store
        store.spill_count, store.spilled_bytes, store.merge_count = totals

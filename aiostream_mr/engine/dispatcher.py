"""Sees each task through to one accepted attempt: retrying, racing a straggler, or skipping."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import count

from aiostream_mr.engine.announcer import Announcer
from aiostream_mr.engine.attempt import Attempt, Work
from aiostream_mr.engine.lingering import Lease, Lingering
from aiostream_mr.engine.replay import Replay
from aiostream_mr.engine.site import Site
from aiostream_mr.engine.skipping import BadRecords, all_but
from aiostream_mr.engine.slots import Slots
from aiostream_mr.engine.threads import offload, task_group
from aiostream_mr.engine.variables import task_id
from aiostream_mr.errors import ProgramError, TaskFailed
from aiostream_mr.events import Phase, TaskFinished, TaskRetried, TaskStarted, nested
from aiostream_mr.input.selection import Selection
from aiostream_mr.job import in_phase
from aiostream_mr.shuffle.runs import Run

# A straggler has run for at least this long, and this many times as long as the usual task.
STRAGGLER_SECONDS, STRAGGLER_FACTOR = 1.0, 1.5
LOOK_SECONDS = 0.05


class Race:
    """The attempts at one task."""

    def __init__(self, work: Work, began: float) -> None:
        self.work, self.began = work, began
        self.numbers: Iterator[int] = count()
        self.runners: list[asyncio.Task[None]] = []
        self.running = self.failures = 0
        self.winner: Attempt | None = None


class Dispatcher:
    def __init__(self, site: Site, announcer: Announcer, slots: Slots) -> None:
        self._site, self._announcer, self.slots = site, announcer, slots
        self.memory_bytes = site.budget.slot_bytes  # For each task.
        self.counters: Counter[tuple[str, str]] = Counter()
        self.live: list[Attempt] = []
        self.lingering = Lingering(site.budget, site.dialect.may_linger)
        self.bytes_out = 0
        self.bad_records = BadRecords(site.job)
        self._runs: dict[tuple[int, int], list[Run]] = {}
        self._durations: dict[Phase, list[float]] = {"map": [], "reduce": []}

    @property
    def runs(self) -> list[Run]:
        return [run for _, runs in sorted(self._runs.items()) for run in runs]

    async def complete(self, work: Work, slot: int) -> Attempt:
        """Run a task in a slot that the caller has acquired, and release that."""
        site = self._site
        recalled = await self._recall(work, slot)
        attempt = recalled or await self._win(work, slot)
        if site.keeper and not recalled:
            await offload(partial(site.keeper.keep, attempt))
        await offload(partial(site.performer.accept, attempt), attempt.stop.set)
        if attempt.runs:
            self._runs[work.place] = attempt.runs
        self.counters.update(attempt.counters)
        self.bytes_out += attempt.bytes_out
        sizes, counters = (attempt.bytes_in, attempt.bytes_out), nested(attempt.counters)
        now, reused = self._announcer.now, bool(recalled)
        self._announcer.tell(
            TaskFinished(work.task, attempt.number, *sizes, counters, now, reused, attempt.worker)
        )
        if not recalled:
            self.live.remove(attempt)
        return attempt

    async def _recall(self, work: Work, slot: int) -> Attempt | None:
        if not (keeper := self._site.keeper):
            return None
        keeper.expect(work)
        attempt = self._site.new_attempt(work, 0, slot, lambda lines: None)
        if not await offload(partial(keeper.recall, attempt), attempt.stop.set):
            return None
        keeper.reused[work.task.phase] += 1
        self.slots.release(slot)
        return attempt

    async def _win(self, work: Work, slot: int) -> Attempt:
        race, site = Race(work, self._announcer.now), self._site
        async with task_group() as group:
            race.runners.append(group.create_task(self._contend(race, slot)))
            if in_phase(site.job.speculate, work.task.phase):
                race.runners.append(group.create_task(self._back_up(race)))
        attempt = race.winner
        assert attempt is not None
        self._durations[work.task.phase].append(self._announcer.now - race.began)
        return attempt

    async def _contend(self, race: Race, slot: int) -> None:
        race.running += 1
        lease = Lease(self.slots, slot)
        try:
            attempt = await self._persist(race, lease)
        except TaskFailed:
            if race.running == 1 and not race.winner:  # Otherwise the rival may yet succeed.
                raise
            return
        finally:
            race.running -= 1
            lease.release()
        race.winner = attempt
        for runner in race.runners:
            if runner is not asyncio.current_task():
                runner.cancel()

    async def _back_up(self, race: Race) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            durations = self._durations[race.work.task.phase]
            seconds = self._announcer.now - race.began
            if seconds < STRAGGLER_SECONDS or not durations or not self.slots.has_idle:
                continue
            if seconds > STRAGGLER_FACTOR * sorted(durations)[len(durations) // 2]:
                break
        slot = await self.slots.acquire()
        self._announcer.notice(f"task {race.work.task} is slow, so a second attempt will race it")
        await self._contend(race, slot)

    async def _persist(self, race: Race, lease: Lease) -> Attempt:
        job, work = self._site.job, race.work
        while True:
            number = next(race.numbers)
            try:
                return await self._try(work, number, lease)
            except ProgramError as error:
                failure = error
            race.failures += 1
            if race.failures > in_phase(job.retries, work.task.phase):
                break
            self._announcer.tell(
                TaskRetried(work.task, number, failure.reason, self._announcer.now)
            )
        if job.skip_bad_records and failure.role == "mapper" and race.running == 1:
            for runner in race.runners[1:]:  # Two searches would each spend the allowance.
                if runner is not asyncio.current_task():
                    runner.cancel()
            if attempt := await self._skip_bad_records(race, lease, failure):
                return attempt
        attempt_id = f"attempt_{task_id(self._site.job_id, work.task)}_{number}"
        replay = str(Replay(work.task, self._site.workers, work.place, *work.keys))
        raise TaskFailed(str(work.task), attempt_id, work.describe(), failure, replay)

    async def _skip_bad_records(
        self, race: Race, lease: Lease, failure: ProgramError
    ) -> Attempt | None:
        work, slot = race.work, await lease.hold()

        async def fails(records: range) -> bool:
            probe = self._site.new_attempt(work, next(race.numbers), slot, lambda lines: None)
            probe.selection = Selection([records])
            try:
                await offload(partial(self._site.tasks.probe, probe), probe.supervision.kill)
            except ProgramError:
                return True
            return False

        self._announcer.notice(f"task {work.task}: the {failure}; looking for its bad records")
        census = self._site.new_attempt(work, next(race.numbers), slot, lambda lines: None)
        total = await offload(partial(self._site.tasks.count_records, census), census.stop.set)
        bad = await self.bad_records.find(total, fails)
        if bad is None:
            limit = self._site.job.skip_bad_records
            failure.hint = f"It fails on more records than --skip-bad-records {limit} allows."
            return None
        lines: list[bytes] = []
        try:
            selection = Selection(all_but(bad), lines.append)
            attempt = await self._try(work, next(race.numbers), lease, selection)
        except ProgramError:
            failure.hint = "Skipping bad records did not help: no single record is to blame."
            return None
        if bad:
            self.bad_records.add(work.place, len(bad), lines)
            attempt.own_counters[self._site.dialect.skipped_counter] += len(bad)
        return attempt

    async def _try(
        self, work: Work, number: int, lease: Lease, selection: Selection | None = None
    ) -> Attempt:
        site, announcer, slot = self._site, self._announcer, await lease.hold()
        attempt = site.new_attempt(work, number, slot, announcer.stderr_of(work.task, number))
        attempt.selection = selection
        on_loop = asyncio.get_running_loop().call_soon_threadsafe
        attempt.offer_slot = partial(on_loop, self.lingering.admit, attempt, lease)
        attempt.copy_part = site.keeper.copy_part if site.keeper else None
        announcer.tell(TaskStarted(work.task, number, slot, work.describe(), announcer.now))
        self.live.append(attempt)
        try:
            perform = partial(site.performer.perform, attempt, self.memory_bytes)
            await offload(perform, attempt.supervision.kill)
        except BaseException:
            self.live.remove(attempt)
            site.has_killed = True
            await offload(partial(site.performer.discard, attempt))
            raise
        finally:
            self.lingering.dismiss(attempt)
        return attempt

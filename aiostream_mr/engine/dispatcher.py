"""Sees each task through to one accepted attempt."""

from collections import Counter
from functools import partial

from aiostream_mr.engine.announcer import Announcer
from aiostream_mr.engine.attempt import Attempt, Work
from aiostream_mr.engine.capacity import Slots
from aiostream_mr.engine.site import Site
from aiostream_mr.engine.threads import offload
from aiostream_mr.engine.variables import task_id
from aiostream_mr.errors import ProgramError, TaskFailed
from aiostream_mr.events import TaskFinished, TaskStarted, nested
from aiostream_mr.shuffle.runs import Run


class Dispatcher:
    def __init__(self, site: Site, announcer: Announcer) -> None:
        self._site, self._announcer = site, announcer
        self.slots = Slots(site.budget.workers)
        self.memory_bytes = site.budget.slot_bytes  # For each task.
        self.counters: Counter[tuple[str, str]] = Counter()
        self.runs: list[Run] = []

    async def complete(self, work: Work, slot: int) -> None:
        """Run a task in a slot that the caller has acquired, and release that."""
        try:
            attempt = await self._try(work, 0, slot)
        except ProgramError as failure:
            attempt_id = f"attempt_{task_id(self._site.job_id, work.task)}_0"
            raise TaskFailed(str(work.task), attempt_id, work.describe(), failure) from None
        finally:
            self.slots.release(slot)
        has_part = work.task.phase == "reduce" or self._site.tasks.is_map_only
        await offload(partial(self._site.output.accept, attempt, has_part), attempt.stop.set)
        self.runs += attempt.runs
        self.counters.update(attempt.counters)
        sizes = attempt.bytes_in, attempt.bytes_out
        self._announcer.tell(
            TaskFinished(
                work.task, attempt.number, *sizes, nested(attempt.counters), self._announcer.now
            )
        )

    async def _try(self, work: Work, number: int, slot: int) -> Attempt:
        site, announcer = self._site, self._announcer
        attempt = site.new_attempt(work, number, slot, announcer.stderr_of(work.task, number))
        announcer.tell(TaskStarted(work.task, number, slot, work.describe(), announcer.now))
        try:
            perform = partial(site.tasks.perform, attempt, self.memory_bytes)
            await offload(perform, attempt.supervision.kill)
        except BaseException:
            site.has_killed = True
            raise
        return attempt

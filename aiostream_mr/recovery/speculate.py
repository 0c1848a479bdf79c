"""Races a second attempt against a task that lags."""

import asyncio
import time
from bisect import insort

from aiostream_mr.engine.attempt import TaskResult, TaskSpec
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.tasks import TaskRunner, discard
from aiostream_mr.errors import TaskFailed
from aiostream_mr.events import PHASES
from aiostream_mr.flow.steps import finish
from aiostream_mr.job import in_phase

# A straggler has run for at least this long, and this many times as long as the usual task.
STRAGGLER_SECONDS, STRAGGLER_FACTOR = 1.0, 1.5
LOOK_SECONDS = 0.05


def speculating(run_task: TaskRunner) -> TaskRunner:
    durations: dict[str, list[float]] = {phase: [] for phase in PHASES}  # In order.

    def is_straggler(context: JobContext, spec: TaskSpec) -> bool:
        usual = durations[spec.task.phase]
        if not (usual and context.slots.has_idle):
            return False
        limit = max(STRAGGLER_SECONDS, STRAGGLER_FACTOR * usual[len(usual) // 2])
        attempts = (each for each in context.progress.running if each.task == spec.task)
        return any(time.monotonic() - attempt.began > limit for attempt in attempts)

    async def run(context: JobContext, spec: TaskSpec) -> TaskResult:
        if not in_phase(context.job.speculate, spec.task.phase):
            return await run_task(context, spec)
        rivals = [asyncio.ensure_future(run_task(context, spec))]
        winner = None
        try:
            while len(rivals) == 1 and not (await asyncio.wait(rivals, timeout=LOOK_SECONDS))[0]:
                if is_straggler(context, spec):
                    context.events.notice(
                        f"task {spec.task} is slow, so a second attempt will race it"
                    )
                    rivals.append(asyncio.ensure_future(run_task(context, spec)))
            winner = await _first_success(rivals)
            insort(durations[spec.task.phase], winner.seconds)
            return winner
        finally:
            for rival in rivals:
                rival.cancel()
            await finish(everyone := asyncio.gather(*rivals, return_exceptions=True))
            for loser in everyone.result():
                if isinstance(loser, TaskResult) and loser is not winner:
                    await discard(context, loser)

    return run


async def _first_success(rivals: list[asyncio.Task[TaskResult]]) -> TaskResult:
    running = set(rivals)
    while True:
        first = next(iter((await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[0]))
        running.remove(first)
        if not (running and isinstance(first.exception(), TaskFailed)):
            return first.result()

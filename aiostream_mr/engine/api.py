"""Runs a job from start to finish."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from aiostream_mr.engine.announcer import Announcer
from aiostream_mr.engine.capacity import Slots, budget_for
from aiostream_mr.engine.dispatcher import Dispatcher
from aiostream_mr.engine.ordered_output import to_stdout
from aiostream_mr.engine.phases import Phases
from aiostream_mr.engine.site import Site, new_job_id
from aiostream_mr.engine.threads import offload, task_group
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Event, JobStarted, Notice, Result, Timings, nested
from aiostream_mr.job import Job
from aiostream_mr.process.machine import require_child_statuses


async def run(job: Job, *, on_event: Callable[[Event], object] | None = None) -> Result:
    """Run a job. Raises a JobError if it fails, and then leaves no output, file or process."""
    require_child_statuses()
    if job.replay:
        job = replace(job, retries=0, speculate=False)
    announcer = Announcer(on_event)
    site = Site(job, new_job_id(), budget_for(job))
    try:
        async with task_group() as group:
            listening = group.create_task(_fail_with_callback(announcer))
            result = await _run_at(site, announcer)
            listening.cancel()
        return result
    except BaseException:
        site.has_killed = True  # Even a finished task may have left a daemon.
        raise
    finally:
        await offload(site.close)


async def _fail_with_callback(announcer: Announcer) -> None:
    raise await asyncio.shield(announcer.failure)


async def _run_at(site: Site, announcer: Announcer) -> Result:
    await offload(partial(site.open, to_stdout))
    plan = await offload(partial(site.dialect.plan, site.budget.workers))
    if site.overwrite:
        await offload(partial(site.overwrite.spare_inputs, plan))
    site.scratch.notice = announcer.notice
    announcer.tell(JobStarted(site.job_id, announcer.now))
    if site.job.resume and not site.replay:
        await offload(partial(site.open_keeper, plan, announcer.notice))
    dispatcher = Dispatcher(site, announcer, Slots(site.budget.workers))
    phases = Phases(site, dispatcher, announcer)
    began = announcer.now
    await phases.map(plan)
    mapped = announcer.now
    replays_map = site.replay and site.replay.task.phase == "map"
    if replays_map and not phases.map_tasks:
        raise SettingsError(f"--replay {site.replay}: this input has no such task")
    if not site.tasks.is_map_only and not replays_map:
        await phases.reduce()
    reduced = announcer.now
    store = site.store
    if skipped := dispatcher.bad_records.count:
        path = await offload(partial(dispatcher.bad_records.save, site.job_id))
        announcer.tell(Notice(f"bad records skipped: {skipped}; they are in {path}", announcer.now))
    parts = await offload(site.commit)
    return Result(
        parts=parts,
        counters=nested(dispatcher.counters),
        timings=Timings(mapped - began, reduced - mapped, announcer.now),
        map_tasks=phases.map_tasks,
        reduce_tasks=phases.reduce_tasks,
        spills=store.spill_count,
        spilled_bytes=store.spilled_bytes,
        extra_merges=store.merge_count,
    )

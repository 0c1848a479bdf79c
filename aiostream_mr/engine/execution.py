"""Runs one job, in this process, from start to finish."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from aiostream_mr.engine.announcer import Announcer
from aiostream_mr.engine.capacity import capacity_for
from aiostream_mr.engine.channel import SourceError
from aiostream_mr.engine.dispatcher import Dispatcher
from aiostream_mr.engine.meter import Meter
from aiostream_mr.engine.ordered_output import Consumer
from aiostream_mr.engine.phases import Phases
from aiostream_mr.engine.site import Site, new_job_id
from aiostream_mr.engine.slots import Slots
from aiostream_mr.engine.threads import offload, wind_up
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Event, JobStarted, Notice, Result, Timings, nested
from aiostream_mr.input.contents import Planning
from aiostream_mr.job import Job
from aiostream_mr.process.machine import require_child_statuses


async def execute(
    job: Job, consumer: Consumer, on_event: Callable[[Event], object] | None
) -> Result:
    """The consumer gets the output of a job that has no output folder."""
    require_child_statuses()
    if job.replay:
        job = replace(job, retries=0, speculate=False)
    announcer = Announcer(on_event)
    site = await _site_for(job)
    # In a task of its own, the job's task groups cannot disturb the caller's cancellation.
    running = asyncio.create_task(_open_and_run(site, announcer, consumer))
    try:
        ends: list[asyncio.Future[Any]] = [running, announcer.failure]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if announcer.failure.done():
            raise announcer.failure.result()
        return running.result()
    except BaseException as error:
        site.has_killed = True  # Even a finished task may have left a daemon.
        if isinstance(error, SourceError) and error.__cause__:
            raise error.__cause__ from None
        raise
    finally:
        try:
            await wind_up(running)
        finally:
            await offload(site.close)


async def _site_for(job: Job) -> Site:
    if job.cluster is None or job.replay:
        return Site(job, new_job_id(), *capacity_for(job))
    try:
        # A layer above this one, found by name. Importing Dask would hold up the loop.
        cluster = await offload(partial(import_module, "aiostream_mr.cluster.site"))
    except ImportError as error:
        extra = "pip install 'aiostream-mr[cluster]'"
        raise SettingsError(f"--cluster needs the cluster extra ({error}): {extra}") from None
    site: Site = cluster.ClusterSite(job, new_job_id())
    return site


async def _open_and_run(site: Site, announcer: Announcer, consumer: Consumer) -> Result:
    await offload(partial(site.open, consumer))
    is_live = site.job.output is None or not site.job.reads_files
    with closing(Slots(site.cores, site.budget.workers, is_live)) as slots:
        return await _run_at(site, announcer, slots)


async def _run_at(site: Site, announcer: Announcer, slots: Slots) -> Result:
    stop, counters = threading.Event(), Counter[tuple[str, str]]()
    notices: list[str] = []
    planning = Planning(site.workers, stop, notices.append, counters, site.scratch.new_path)
    plan = await offload(partial(site.plan, planning), stop.set)
    if site.overwrite:
        files = [file for item in plan for file in item.files]
        await offload(partial(site.overwrite.spare_inputs, files))
    site.scratch.notice = announcer.notice
    announcer.tell(JobStarted(site.job_id, announcer.now))
    for text in notices:
        announcer.tell(Notice(text, announcer.now))
    if site.job.resume and not site.replay:
        await offload(partial(site.open_keeper, plan, announcer.notice))
    dispatcher = Dispatcher(site, announcer, slots)
    dispatcher.counters.update(counters)
    meter = Meter(dispatcher, site.store, announcer)
    phases = Phases(site, dispatcher, meter, announcer)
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

"""Runs one job in this process, with the features that it asks for around the engine's steps."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from aiostream_mr.engine.capacity import capacity_for
from aiostream_mr.engine.context import JobContext, new_job_id, open_context
from aiostream_mr.engine.event_sink import EventSink
from aiostream_mr.engine.scheduler import Strategy, run_job
from aiostream_mr.engine.tasks import TaskRunner, run_task
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Event, Result
from aiostream_mr.flow.flow import Sink
from aiostream_mr.flow.steps import alongside, offload
from aiostream_mr.job import Job
from aiostream_mr.lines.protocol import protocol_for
from aiostream_mr.output.choice import open_output
from aiostream_mr.recovery.replay import Replay, ReplayOutput, labelling, replaying
from aiostream_mr.recovery.retry import retrying
from aiostream_mr.recovery.speculate import speculating

if TYPE_CHECKING:
    from aiostream_mr.recovery.resume.roles import Step


async def execute(
    job: Job,
    consumer: Sink | None,
    on_event: Callable[[Event], object] | None,
    is_step: bool = False,
    step: "Step | None" = None,
) -> Result:
    """A job with no output folder writes to the consumer, or else to stdout.

    A chain that keeps work says in `step` where the job stands.
    """
    events = EventSink(on_event)
    async with AsyncExitStack() as cleanup:
        if job.replay:
            context, strategy = await _for_replay(job, consumer, events, cleanup)
        else:
            context, strategy, run_once = await _open_local_or_cluster(
                job, consumer, events, cleanup
            )
            strategy = _with_recovery(context.job, strategy, run_once)
            if job.keeps_work:
                from aiostream_mr.recovery.resume.checkpoints import resuming

                strategy = await cleanup.enter_async_context(resuming(strategy, context, step))
        if not is_step:  # A step's input may be gone by the time of a replay.
            strategy = labelling(strategy)
        async with alongside(events.raise_on_failure()):
            result = await run_job(context, strategy)
    events.raise_any_failure()
    return result


async def _open_local_or_cluster(
    job: Job, consumer: Sink | None, events: EventSink, cleanup: AsyncExitStack
) -> tuple[JobContext, Strategy, TaskRunner]:
    """Return the job's context, its steps, and what makes one attempt: here, or on a cluster."""
    if job.cluster is None:
        output = partial(open_output, consumer)
        local = open_context(job, new_job_id(), capacity_for(job), events, protocol_for, output)
        return await cleanup.enter_async_context(local), Strategy(), run_task
    try:
        await offload(partial(import_module, "distributed"))  # It would hold up the loop.
    except ImportError as error:
        extra = "pip install 'aiostream-mr[cluster]'"
        raise SettingsError(f"--cluster needs the cluster extra ({error}): {extra}") from None
    from aiostream_mr.cluster.client import on_cluster

    cluster = await cleanup.enter_async_context(on_cluster(job, events))
    return cluster.context, cluster.strategy, cluster.run_task


def _with_recovery(job: Job, strategy: Strategy, run_once: TaskRunner) -> Strategy:
    strategy = strategy._replace(run_task=speculating(retrying(run_once)))
    if job.skip_bad_records or job.overwrite:  # An old output's skipped records go with it.
        from aiostream_mr.recovery.skip import Skipper

        strategy = Skipper(strategy, run_once, job.skip_bad_records).strategy
    return strategy


async def _for_replay(
    job: Job, consumer: Sink | None, events: EventSink, cleanup: AsyncExitStack
) -> tuple[JobContext, Strategy]:
    strategy = replaying(Strategy(), Replay.parse(job.replay or ""))
    local = open_context(
        job,
        new_job_id(),
        capacity_for(job),
        events,
        protocol_for,
        lambda job, scratch, style: ReplayOutput(consumer, scratch, holds_back=False),
    )
    return await cleanup.enter_async_context(local), strategy

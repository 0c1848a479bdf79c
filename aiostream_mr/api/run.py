"""The way in for every front end."""

from collections.abc import Callable, Sequence

from aiostream_mr.api.execute import execute
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Event, Result
from aiostream_mr.flow.flow import Sink
from aiostream_mr.flow.iterables import SourceError
from aiostream_mr.flow.pool import POOL
from aiostream_mr.flow.steps import in_own_task
from aiostream_mr.job import Job
from aiostream_mr.machine import require_child_statuses
from aiostream_mr.references import ROLES, is_function


async def run(
    job: Job | Sequence[Job],
    *,
    on_event: Callable[[Event], object] | None = None,
    isolated: bool = False,
) -> Result:
    """Run a job, or a chain of jobs in which each reads the output of the one before.

    A failure raises a JobError. After one, or a cancellation, no output, file or process is left.
    on_event is called on this loop. `isolated` runs the engine in a child process.
    """
    return await run_into(None, job, on_event, isolated)


def steps_of(job: Job | Sequence[Job]) -> Sequence[Job]:
    steps = [job] if isinstance(job, Job) else job
    if not (isinstance(steps, Sequence) and steps and all(isinstance(s, Job) for s in steps)):
        raise SettingsError("give a Job, or a list of one or more Jobs")
    return steps


async def run_into(
    consumer: Sink | None,
    job: Job | Sequence[Job],
    on_event: Callable[[Event], object] | None,
    isolated: bool,
) -> Result:
    steps = steps_of(job)
    if any(is_function(getattr(step, role)) for step in steps for role in ROLES):
        from aiostream_mr.api.functions import with_functions_ready

        steps = with_functions_ready(steps)
        job = steps[0] if isinstance(job, Job) else steps
    if not isolated:
        require_child_statuses()
    if isolated:
        from aiostream_mr.api.isolated.host import run_isolated

        work = run_isolated(job, consumer, on_event)
    elif isinstance(job, Job):
        work = execute(job, consumer, on_event)
    else:
        from aiostream_mr.api.chain import run_chain

        work = run_chain(job, consumer, on_event)
    try:
        with POOL:
            return await in_own_task(work)
    except SourceError as error:
        raise error.__cause__ or error from None

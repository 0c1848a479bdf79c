"""The way in for every door."""

from collections.abc import Callable, Sequence

from aiostream_mr.engine.execution import execute
from aiostream_mr.engine.ordered_output import Consumer, to_stdout
from aiostream_mr.events import Event, Result
from aiostream_mr.job import Job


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
    return await run_into(to_stdout, job, on_event, isolated)


async def run_into(
    consumer: Consumer,
    job: Job | Sequence[Job],
    on_event: Callable[[Event], object] | None,
    isolated: bool,
) -> Result:
    if isolated:
        from aiostream_mr.engine.isolated import run_isolated

        return await run_isolated(consumer, job, on_event)
    if not isinstance(job, Job):
        from aiostream_mr.engine.chain import run_chain

        return await run_chain(job, consumer, on_event)
    return await execute(job, consumer, on_event)

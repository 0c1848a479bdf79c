"""Runs a failed task again."""

from aiostream_mr.engine.attempt import TaskResult, TaskSpec
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.tasks import TaskRunner
from aiostream_mr.errors import TaskFailed
from aiostream_mr.events import TaskRetried
from aiostream_mr.job import in_phase


def retrying(run_task: TaskRunner) -> TaskRunner:
    async def run(context: JobContext, spec: TaskSpec) -> TaskResult:
        events = context.events
        for _ in range(in_phase(context.job.retries, spec.task.phase)):
            try:
                return await run_task(context, spec)
            except TaskFailed as error:
                events.tell(TaskRetried(spec.task, error.attempt, error.failure.reason, events.now))
        return await run_task(context, spec)

    return run

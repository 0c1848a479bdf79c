"""The two tasks. A map task turns a split into runs, and a reduce task turns slices into a part."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain
from typing import TypeAlias

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.attempt import Attempt, TaskResult, TaskSpec, attempt_name
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.variables import attempt_id, task_variables
from aiostream_mr.errors import ProgramError, RecordError, TaskFailed
from aiostream_mr.events import TaskStarted
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.steps import offload
from aiostream_mr.input.pieces import Split
from aiostream_mr.process.orphans import JOB_VARIABLE
from aiostream_mr.process.supervision import SLOT_VARIABLE, Supervision
from aiostream_mr.shuffle.limit import LimitedSorter
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.order.ordering import Ordering
from aiostream_mr.shuffle.runs import Run, Slice
from aiostream_mr.shuffle.sorter import Sorter

TaskRunner: TypeAlias = Callable[[JobContext, TaskSpec], Awaitable[TaskResult]]


async def run_task(context: JobContext, spec: TaskSpec) -> TaskResult:
    """Make one attempt, on this machine. Raises TaskFailed if a program fails."""
    async with attempt_at(context, spec) as attempt:
        await context.output.begin(attempt.name)
        runs: list[Run] = []
        if isinstance(spec.source, Split):
            runs = await _map(context, attempt, spec.source)
        else:
            await _reduce(context, attempt, spec.source)
        await context.output.finish(attempt.name, attempt.stop)
        return attempt.result(runs)


async def _map(context: JobContext, attempt: Attempt, split: Split) -> list[Run]:
    protocol = context.protocol
    records = (await protocol.map(attempt, split)).through(attempt.count_out)
    if context.job.reducers == 0:
        await _write_part(context, attempt, records)
        return []
    ordering, memory = protocol.combiner_ordering, attempt.memory_bytes
    runs = await _sort(context, attempt, records, ordering or protocol.ordering, memory)
    if not (ordering and runs):
        return runs
    try:
        merged = _merged(context, attempt, list(map(Slice.of, runs)), ordering, memory // 2)
        attempt.bytes_out = 0
        records = protocol.combine(attempt, merged).through(attempt.count_out)
        # Sorting again keeps the result right even if the combiner changes keys.
        return await _sort(context, attempt, records, protocol.ordering, memory // 2)
    finally:
        await offload(partial(context.store.discard, *runs))


async def _reduce(context: JobContext, attempt: Attempt, slices: list[Slice]) -> None:
    protocol, memory = context.protocol, attempt.memory_bytes
    encoders = min(protocol.part_style.encoders, attempt.spec.memory_shares)
    memory = max(memory - encoders * protocol.part_style.encoder_bytes, memory // 2)
    merged = _merged(context, attempt, slices, protocol.ordering, memory)
    records = protocol.reduce(attempt, merged.through(attempt.count_in))
    if header := attempt.spec.header:
        records = records.through(partial(chain, [memoryview(header)]))
    await _write_part(context, attempt, records.through(attempt.count_out))


async def _sort(
    context: JobContext, attempt: Attempt, records: Flow[Blocks], ordering: Ordering, memory: int
) -> list[Run]:
    kind = LimitedSorter if ordering.limit else Sorter
    sorter = kind(context.store, ordering, memory, attempt.stop, attempt.spec.place)
    try:
        await records.into(Sink(sorter.add))  # This runs the program that makes the records.
        return await offload(sorter.finish, attempt.stop.set)
    except BaseException:
        await offload(sorter.discard)
        raise


def _merged(
    context: JobContext, attempt: Attempt, slices: list[Slice], ordering: Ordering, memory: int
) -> Flow[Blocks]:
    return attempt.flow(ordering.read(Merge(context.store, memory, attempt.stop), slices))


async def _write_part(context: JobContext, attempt: Attempt, records: Flow[Blocks]) -> None:
    part = context.protocol.part(attempt, records)
    if attempt.spec.on_part:
        part = part.through(partial(attempt.spec.on_part, attempt.name)).through(attempt.owned)
    await context.output.write(attempt.name, attempt.task, part)


async def discard(context: JobContext, result: TaskResult) -> None:
    """Undo an attempt that succeeded but is not wanted."""
    await offload(partial(context.store.discard, *result.runs))
    await offload(partial(context.output.reject, result.name))


@asynccontextmanager
async def attempt_at(context: JobContext, spec: TaskSpec) -> AsyncIterator[Attempt]:
    """Wait for a slot and announce an attempt. If that fails, undo it and name the task."""
    events, progress, task = context.events, context.progress, spec.task
    async with context.slots.taken() as slot:
        number = progress.next_attempt(task) if spec.attempt is None else spec.attempt
        name = attempt_name(task, number)
        supervision = supervision_for(context, spec, number, name, slot.number)
        attempt = Attempt(spec, number, name, slot, supervision, context.budget)
        if not spec.is_silent:
            events.tell(TaskStarted(task, number, slot.number, spec.describe(), events.now))
        try:
            with context.scratch.errors(), attempt.cleanup, progress.showing(attempt):
                yield attempt
        except BaseException as error:
            context.watchdog.needs_sweep = True
            await offload(partial(context.output.reject, name))
            if isinstance(error, ProgramError):
                full_id = attempt_id(context.job_id, task, number)
                raise TaskFailed(str(task), full_id, spec.describe(), error) from None
            if isinstance(error, RecordError):
                raise RecordError(f"task {task}, on {spec.describe()}: {error}") from None
            raise


def supervision_for(
    context: JobContext, spec: TaskSpec, number: int, name: str, slot: int
) -> Supervision:
    job, protocol, task = context.job, context.protocol, spec.task
    split = spec.source if isinstance(spec.source, Split) else None
    env = {
        **context.inherited,
        "PWD": context.workspace.folder,
        **protocol.environment(task.phase),
        **spec.variables,
        **task_variables(context.job_id, task, number, split, context.output.side_folder(name)),
        **job.env,
        SLOT_VARIABLE: str(slot),
        JOB_VARIABLE: context.watchdog.name,
    }
    return Supervision(
        folder=context.workspace.folder,
        env=env,
        watchdog=context.watchdog,
        on_stderr=(lambda _: None) if spec.is_silent else context.events.stderr_of(task, number),
        pipe_bytes=context.pipe_bytes,
        buffer_bytes=context.store.pipe_buffer_bytes,
        ok_statuses={0, *job.ok_exit_codes, *protocol.ok_statuses},
        timeout=job.timeout,
        reporter_prefix=protocol.reporter_prefix,
    )

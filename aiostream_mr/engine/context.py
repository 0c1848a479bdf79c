"""All that one job holds on one machine, from its watchdog to its runs."""

import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, closing, contextmanager
from typing import NamedTuple, TypeAlias

from aiostream_mr import machine
from aiostream_mr.engine.capacity import Capacity
from aiostream_mr.engine.event_sink import EventSink
from aiostream_mr.engine.progress import ProgressTracker
from aiostream_mr.engine.protocol import RecordProtocol
from aiostream_mr.engine.slots import Slots
from aiostream_mr.engine.variables import inherited_variables
from aiostream_mr.flow.steps import offloaded
from aiostream_mr.job import Job
from aiostream_mr.output.base import Output, PartStyle
from aiostream_mr.process.orphans import sweep
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.runs import RunStore
from aiostream_mr.storage.scratch import Scratch, remove_abandoned
from aiostream_mr.workspace.folder import Workspace, make_workspace

DATA_PIPES_PER_TASK = 2

ProtocolMaker: TypeAlias = Callable[[Job, Workspace], RecordProtocol]
OutputOpener: TypeAlias = Callable[[Job, Scratch, PartStyle], AbstractContextManager[Output]]


class JobContext(NamedTuple):
    # Settings
    job: Job
    job_id: str
    protocol: RecordProtocol
    inherited: Mapping[str, str]  # The variables of this process that tasks get.
    pipe_bytes: int
    # Resources
    budget: MemoryBudget
    slots: Slots
    store: RunStore
    scratch: Scratch
    workspace: Workspace
    watchdog: Watchdog
    output: Output
    # State
    events: EventSink
    progress: ProgressTracker


def new_job_id() -> str:
    return f"job_{int.from_bytes(os.urandom(6)) + 10**15}_0001"


@asynccontextmanager
async def open_context(
    job: Job,
    job_id: str,
    capacity: Capacity,
    events: EventSink,
    make_protocol: ProtocolMaker,
    open_output: OutputOpener,
    suffix: str = "",
) -> AsyncIterator[JobContext]:
    """On leaving, no process, scratch file or uncommitted output of the job is left.

    The suffix tells its folders from those of other machines that run the same job.
    """
    budget, is_live = capacity.budget, job.output is None or not job.reads_files
    slots = Slots(capacity.cores, budget.workers, is_live)

    @contextmanager
    def resources() -> Iterator[JobContext]:
        with (
            Watchdog(f"aiomr-{job_id}{suffix}") as watchdog,
            closing(Scratch(job.tmp_path, watchdog, events.notice)) as scratch,
            # Kept runs are links to plain spills.
            closing(RunStore(budget, scratch.new_spill_path, not job.keeps_work)) as store,
        ):
            remove_abandoned(scratch.parent)
            inherited = inherited_variables()
            with scratch.errors():
                workspace = make_workspace(job, {**inherited, **job.env}, scratch.new_path)
            protocol = make_protocol(job, workspace)
            with open_output(job, scratch, protocol.part_style) as output:
                scratch.require_usable()
                try:
                    yield JobContext(
                        job=job,
                        job_id=job_id,
                        protocol=protocol,
                        inherited=inherited,
                        pipe_bytes=machine.pipe_bytes(DATA_PIPES_PER_TASK * budget.workers),
                        budget=budget,
                        slots=slots,
                        store=store,
                        scratch=scratch,
                        workspace=workspace,
                        watchdog=watchdog,
                        output=output,
                        events=events,
                        progress=ProgressTracker(events, store),
                    )
                finally:
                    # Killing a group misses children that made sessions of their own.
                    if watchdog.needs_sweep or not output.is_published:
                        sweep(watchdog.name)
                    if protocol.keeps_new_files:
                        workspace.bring_back_new_files()

    async with offloaded(resources) as context, context.protocol.running():
        yield context

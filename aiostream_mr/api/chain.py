"""Runs several jobs as one, each reading the parts of the one before."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from aiostream_mr.api.chain_input import reading
from aiostream_mr.api.execute import execute
from aiostream_mr.engine.capacity import capacity_for
from aiostream_mr.engine.context import JobContext, new_job_id, open_context
from aiostream_mr.engine.event_sink import EventSink
from aiostream_mr.errors import JobError, SettingsError
from aiostream_mr.events import SKIPPED_STEP, Event, Notice, Result, Timings, flat, nested
from aiostream_mr.flow.flow import Sink
from aiostream_mr.flow.steps import offload, offloaded
from aiostream_mr.job import Job, source_of
from aiostream_mr.lines.protocol import protocol_for
from aiostream_mr.output.choice import open_output
from aiostream_mr.output.overwrite import Overwrite
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.storage.files import InputFile
from aiostream_mr.storage.globs import is_glob
from aiostream_mr.storage.scratch import Scratch
from aiostream_mr.urls import is_remote

if TYPE_CHECKING:
    from aiostream_mr.recovery.resume.roles import Roles, Step
    from aiostream_mr.recovery.resume.steps import KeptSteps


async def run_chain(
    jobs: Sequence[Job], consumer: Sink | None, on_event: Callable[[Event], object] | None
) -> Result:
    """The consumer gets the output of a last step that has no output folder."""
    if len(jobs) == 1:
        return _total([await execute(jobs[0], consumer, on_event)])
    numbers, results = range(1, len(jobs) + 1), list[Result]()

    def notice(text: str) -> None:
        if on_event:
            on_event(Notice(text, 0.0))

    async with offloaded(Chain(jobs).opened) as chain:
        for number in numbers:
            with _blaming(number):
                await chain.check(number)
        for number in numbers:
            with _blaming(number):
                job, result = await chain.begin(number, notice)
                if result is None:
                    result = await execute(job, consumer, on_event, True, chain.step(number))
                else:
                    notice(f"{SKIPPED_STEP} {number}, which is unchanged")
                results.append(await chain.end(number, result))
    return _total(results)


class Chain:
    """What the steps share."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._resumes = any(job.resume for job in jobs)
        cache = next((job.resolve(job.cache) for job in jobs if job.cache is not None), None)
        self._jobs = {
            number: replace(job, resume=self._resumes, cache=job.cache or cache)
            for number, job in enumerate(jobs, 1)
        }
        self._roles: Roles | None = None  # Of every step's files, if work is kept.
        for number, job in self._jobs.items():
            if job.input_format == "bson" and jobs[-1].writes_bson:  # As it would be in one job.
                self._jobs[number] = replace(job, input_format="bson:typed")
        self._scratches: dict[int, Scratch] = {}
        self._outputs: dict[int, str] = {}  # The real paths of those that the steps name.
        self._checked: list[tuple[Job, Sequence[InputFile]]] = []
        self._kept: KeptSteps | None = None
        self._parts: list[Path] = []  # Of the step that ended last.
        self._folder = ""  # Where those are.

    @contextmanager
    def opened(self) -> Iterator["Chain"]:
        with Watchdog(f"aiomr-{new_job_id()}") as self._watchdog, ExitStack() as cleanup:
            for number, job in self._jobs.items():
                with _blaming(number):
                    scratch = Scratch(job.tmp_path, self._watchdog, suffix=f"-{number}")
                self._scratches[number] = cleanup.enter_context(closing(scratch))
            if self._resumes:
                from aiostream_mr.recovery.resume.steps import KeptSteps

                self._kept = KeptSteps(self._jobs[1], job, scratch)
                cleanup.callback(self._kept.state.close)
            yield self

    async def check(self, number: int) -> None:
        """Raise whatever a step can be known to raise before any has run."""
        if self._jobs[number].replay:
            raise SettingsError("--replay runs a task of one job, so it cannot be used in a chain")
        await self._check_output(number)
        job = self._jobs[number]
        if number > 1:
            if job.protocol and job.inputs is not None:
                raise SettingsError("only the first step of a chain can be a Hadoop job")
            job = reading(self._without_future_files(job), os.devnull, [])
        async with _trial(job) as context:
            self._checked.append((job, await offload(context.protocol.input_files)))
            if job.keeps_work:
                from aiostream_mr.recovery.resume.survey import roles_in

                roles = await offload(partial(roles_in, context))
                self._roles = roles.joined(self._roles or roles)
        for reader, inputs in self._checked if job.overwrite and number in self._outputs else ():
            replacing = replace(reader, output=job.resolve(job.output or ""))
            await offload(partial(_protect, replacing, inputs))

    def step(self, number: int) -> "Step | None":
        if not self._roles:
            return None
        from aiostream_mr.recovery.resume.roles import Step

        return Step(self._jobs[1], self._jobs[len(self._jobs)], number, self._roles, self._parts)

    async def begin(self, number: int, notice: Callable[[str], None]) -> tuple[Job, Result | None]:
        """Return the job to run for a step, and its result if an earlier run left that."""
        job, kept, scratch = self._jobs[number], self._kept, self._scratches[number]
        if number > 1:
            job = reading(job, self._folder, self._parts)
        if number == len(self._jobs):
            return job, None
        if is_private := job.output is None:
            with scratch.errors():
                output = kept.output_of(number) if kept else await offload(scratch.new_path)
            job = replace(job, output=output, overwrite=False)
        self._folder = self._outputs.get(number) or os.fspath(job.output or "")
        if not (kept and self._roles):
            return job, None
        async with _trial(replace(job, output=None, partition_by=None)) as context:
            reasons: list[str] = []
            result = await kept.recall(number, job, context, self._roles, reasons.append)
        for reason in reasons:
            notice(f"step {number}: {reason}")
        if is_private and not result:
            await offload(partial(remove_tree, self._folder))
        return job, result

    async def end(self, number: int, result: Result) -> Result:
        """Return the result as the caller should see it."""
        self._parts, kept = result.parts, self._kept
        if kept and number == len(self._jobs):
            self._watchdog.watch_path(kept.state.path)
            await offload(kept.state.remove)
        elif kept:
            await kept.keep(number, self._folder, result)
        if number > 1:
            await offload(self._scratches[number - 1].close)
        return result if self._jobs[number].output is not None else result._replace(parts=[])

    def _without_future_files(self, job: Job) -> Job:
        """Leave out what may be in the output of an earlier step, and so not exist yet."""

        def may_be_future(path: str | os.PathLike[str]) -> bool:
            if is_remote(path):
                return False
            real = Path(os.path.realpath(job.resolve(path)))
            is_pattern = is_glob(os.fspath(path))
            return any(
                is_pattern or real.is_relative_to(output) for output in self._outputs.values()
            )

        files = [file for file in job.files if not may_be_future(source_of(file))]
        if not job.reads_files:
            return replace(job, files=files)
        inputs = [pattern for pattern in job.input_patterns if not may_be_future(pattern)]
        return replace(job, files=files, inputs=inputs or None)

    async def _check_output(self, number: int) -> None:
        job, is_last = self._jobs[number], number == len(self._jobs)
        if job.has_remote_output and not is_last:
            raise SettingsError("only the last step of a chain can have a remote output")
        if job.writes_bson and not is_last:
            raise SettingsError("only the last step of a chain can write BSON")
        if job.output is None or job.has_remote_output:
            return
        real = os.path.realpath(job.resolve(job.output))
        for other, theirs in self._outputs.items():
            if os.path.commonpath([real, theirs]) in (real, theirs):
                name = os.fspath(job.output)
                raise SettingsError(f"its output {name} overlaps that of step {other}")
        self._outputs[number] = real
        if self._kept and not is_last and await self._kept.wrote(number, real):
            self._jobs[number] = replace(job, overwrite=True)


def _trial(job: Job) -> AbstractAsyncContextManager[JobContext]:
    """Open all that a job needs, and run nothing."""
    output, quiet = partial(open_output, None), EventSink(None)
    return open_context(job, new_job_id(), capacity_for(job), quiet, protocol_for, output)


def _protect(job: Job, inputs: Sequence[InputFile]) -> None:
    Overwrite(job, is_file=os.path.isfile(job.output or "")).protect_inputs(inputs)


@contextmanager
def _blaming(number: int) -> Iterator[None]:
    try:
        yield
    except JobError as error:
        error.step = number
        raise


def _total(steps: list[Result]) -> Result:
    counters: Counter[tuple[str, str]] = Counter()
    for step in steps:
        counters.update(flat(step.counters))
    return steps[-1]._replace(
        counters=nested(counters),
        timings=Timings(*map(sum, zip(*(step.timings for step in steps), strict=True))),
        map_tasks=sum(step.map_tasks for step in steps),
        reduce_tasks=sum(step.reduce_tasks for step in steps),
        spills=sum(step.spills for step in steps),
        spilled_bytes=sum(step.spilled_bytes for step in steps),
        extra_merges=sum(step.extra_merges for step in steps),
        steps=steps,
    )

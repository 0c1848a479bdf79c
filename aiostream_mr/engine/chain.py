"""Runs several jobs as one, each reading the parts of the one before."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from aiostream_mr.engine.chain_input import reading
from aiostream_mr.engine.dialect import Dialect
from aiostream_mr.engine.execution import execute
from aiostream_mr.engine.lines import LineDialect
from aiostream_mr.engine.ordered_output import Consumer
from aiostream_mr.engine.output import FolderOutput
from aiostream_mr.engine.overwrite import Overwrite
from aiostream_mr.engine.scratch import Scratch
from aiostream_mr.engine.site import new_job_id
from aiostream_mr.engine.threads import offload
from aiostream_mr.engine.variables import inherited_variables
from aiostream_mr.engine.workspace import Workspace, make_workspace
from aiostream_mr.errors import JobError, SettingsError, TaskFailed
from aiostream_mr.events import Event, Notice, Result, Timings, flat, nested
from aiostream_mr.job import Job, source_of
from aiostream_mr.process.machine import require_child_statuses
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.storage.files import InputFile
from aiostream_mr.storage.globs import is_glob
from aiostream_mr.urls import is_remote

if TYPE_CHECKING:
    from aiostream_mr.engine.resume.steps import KeptSteps


async def run_chain(
    jobs: Sequence[Job], consumer: Consumer, on_event: Callable[[Event], object] | None
) -> Result:
    """The consumer gets the output of a last step that has no output folder."""
    if not (isinstance(jobs, Sequence) and jobs and all(isinstance(job, Job) for job in jobs)):
        raise SettingsError("give a Job, or a list of one or more Jobs")
    if len(jobs) == 1:
        return _total([await execute(jobs[0], consumer, on_event)])
    require_child_statuses()
    chain, results = Chain(jobs), list[Result]()
    try:
        await offload(chain.open)
        for number in range(1, len(jobs) + 1):
            with _blaming(number):
                job, result = await offload(partial(chain.begin, number))
                if result is None:
                    result = await execute(job, consumer, on_event)
                elif on_event:
                    on_event(Notice(f"resuming: skipped step {number}, which is unchanged", 0.0))
                results.append(await offload(partial(chain.end, number, result)))
    finally:
        await offload(chain.close)
    return _total(results)


class Chain:
    """What the steps share. Every method blocks. Call `close` even if `open` fails."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._resumes = any(job.resume for job in jobs)
        self._jobs = {n: replace(job, resume=self._resumes) for n, job in enumerate(jobs, 1)}
        self._name = new_job_id()
        self._cleanup = ExitStack()
        self._scratches: dict[int, Scratch] = {}
        self._outputs: dict[int, str] = {}  # The real paths of those that the steps name.
        self._checked: list[tuple[Job, Sequence[InputFile]]] = []
        self._kept: KeptSteps | None = None
        self._parts: list[Path] = []  # Of the step that ended last.
        self._folder = ""  # Where those are.

    def open(self) -> None:
        """Raise whatever a step can be known to raise before any has run."""
        self._watchdog = self._cleanup.enter_context(Watchdog(f"AIOMR_JOB={self._name}"))
        for number, job in self._jobs.items():
            with _blaming(number):
                scratch = Scratch(job.tmp_path, f"aiomr-{self._name}-{number}", self._watchdog)
            self._scratches[number] = scratch
            self._cleanup.callback(scratch.remove)
        if self._resumes:
            from aiostream_mr.engine.resume.steps import KeptSteps

            last = len(self._jobs)
            self._kept = KeptSteps(self._jobs[1], self._jobs[last], self._scratches[last])
            self._cleanup.callback(self._kept.state.close)
        for number in self._jobs:
            with _blaming(number):
                self._check_settings(number)
                self._check_output(number)

    def begin(self, number: int) -> tuple[Job, Result | None]:
        """Return the job to run for a step, and its result if an earlier run left that."""
        job, kept = self._jobs[number], self._kept
        if number > 1:
            job = reading(job, self._folder, self._parts)
        if number == len(self._jobs):
            return job, None
        is_private = job.output is None
        if is_private:
            output = kept.output_of(number) if kept else self._new_path(number)
            job = replace(job, output=output, overwrite=False)
        self._folder = self._outputs.get(number) or os.fspath(job.output or "")
        if not kept:
            return job, None
        result = kept.recall(number, job, *self._prepare(number, job))
        if is_private and not result:
            remove_tree(self._folder)
        return job, result

    def end(self, number: int, result: Result) -> Result:
        """Return the result as the caller should see it."""
        self._parts, is_last = result.parts, number == len(self._jobs)
        if number > 1:
            self._scratches[number - 1].remove()
        if self._kept and is_last:
            self._watchdog.watch_path(self._kept.state.path)
            self._kept.state.remove()
        elif self._kept:
            self._kept.keep(number, self._folder, result)
        is_named = self._jobs[number].output is not None
        return result if is_named else result._replace(parts=[])

    def close(self) -> None:
        self._cleanup.close()

    def _new_path(self, number: int) -> str:
        with self._scratches[number].errors():
            return self._scratches[number].new_path()

    def _prepare(self, number: int, job: Job) -> tuple[Dialect, Workspace]:
        env = {**inherited_variables(), **job.env}
        with self._scratches[number].errors():
            workspace = make_workspace(job, env, partial(self._new_path, number))
        return (job.dialect or LineDialect)(job, workspace), workspace

    def _check_settings(self, number: int) -> None:
        job = self._jobs[number]
        if job.replay:
            raise SettingsError("--replay runs a task of one job, so it cannot be used in a chain")
        if number > 1:
            if job.dialect:
                raise SettingsError("only the first step of a chain can be a Hadoop job")
            job = reading(self._without_future_files(job), os.devnull, [])
        dialect, workspace = self._prepare(number, job)
        self._checked.append((job, dialect.input_files()))
        if self._kept:
            self._kept.introduce(number, job, dialect, workspace)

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

    def _check_output(self, number: int) -> None:
        job = self._jobs[number]
        if job.output is None:
            return
        if job.has_remote_output:
            if number < len(self._jobs):
                raise SettingsError("only the last step of a chain can have a remote output")
            from aiostream_mr.engine.remote_output import RemoteOutput

            RemoteOutput(os.fspath(job.output), self._name, "").require_absent()
            return
        name, path = os.fspath(job.output), job.resolve(job.output)
        real = os.path.realpath(path)
        for other, theirs in self._outputs.items():
            if os.path.commonpath([real, theirs]) in (real, theirs):
                raise SettingsError(f"its output {name} overlaps that of step {other}")
        self._outputs[number] = real
        if self._kept and number < len(self._jobs) and self._kept.wrote(number, real):
            job = self._jobs[number] = replace(job, overwrite=True)
        overwrite = None
        for reader, inputs in self._checked if job.overwrite else ():
            overwrite = Overwrite(replace(reader, output=path))
            overwrite.spare_inputs(inputs)
        FolderOutput(path, name, f"aiomr-{self._name}", self._watchdog, overwrite).close()


@contextmanager
def _blaming(number: int) -> Iterator[None]:
    try:
        yield
    except JobError as error:
        error.step = number
        if isinstance(error, TaskFailed):
            error.replay = ""  # The task's input may be gone.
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

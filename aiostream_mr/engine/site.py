"""All that one job holds on one machine, from its watchdog to its runs."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Protocol

from aiostream_mr.engine.attempt import Attempt, Work
from aiostream_mr.engine.dialect import Dialect
from aiostream_mr.engine.lines import LineDialect
from aiostream_mr.engine.ordered_output import Consumer, OrderedOutput, ReplayOutput
from aiostream_mr.engine.output import FolderOutput, Output
from aiostream_mr.engine.overwrite import Overwrite
from aiostream_mr.engine.replay import Replay
from aiostream_mr.engine.scratch import Scratch
from aiostream_mr.engine.slots import Cores
from aiostream_mr.engine.tasks import Tasks
from aiostream_mr.engine.variables import (
    OUTPUT_VARIABLE,
    file_uri,
    inherited_variables,
    task_variables,
)
from aiostream_mr.engine.workspace import make_workspace
from aiostream_mr.input.contents import Planning
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.job import Job
from aiostream_mr.process import machine
from aiostream_mr.process.orphans import sweep
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.partition import MapOutput, Runs
from aiostream_mr.shuffle.runs import Run, RunStore

if TYPE_CHECKING:
    from aiostream_mr.engine.remote_output import RemoteOutput
    from aiostream_mr.engine.resume.keeper import Keeper

PIPES_PER_TASK = 3


def new_job_id() -> str:
    return f"job_{int.from_bytes(os.urandom(6)) + 10**15}_0001"


class Performer(Protocol):
    """Makes a job's attempts: `Tasks` on this machine, or a cluster's workers. Methods block."""

    def perform(self, attempt: Attempt, memory_bytes: int) -> None: ...

    def accept(self, attempt: Attempt) -> None: ...

    def discard(self, attempt: Attempt) -> None: ...


class Site:
    """`open` and `close` block. Call `close` even if `open` fails."""

    def __init__(
        self, job: Job, job_id: str, budget: MemoryBudget, cores: Cores | None = None
    ) -> None:
        self.job, self.job_id, self.budget = job, job_id, budget
        self.cores = cores or Cores(budget.workers)
        self.name = f"aiomr-{job_id}"  # Of its scratch and staging folders.
        self.job_variables: dict[str, str] = {}
        self._cleanup = ExitStack()
        self.has_killed = False
        self.keeper: Keeper | None = None
        self.replay = None if job.replay is None else Replay.parse(job.replay)

    @property
    def workers(self) -> int:
        """How many the input is cut for."""
        return self.replay.workers if self.replay else self.budget.workers

    @property
    def _marker(self) -> str:
        """Found in the environment of every process that this site's tasks start."""
        return f"AIOMR_JOB={self.name}"

    def open(self, consumer: Consumer) -> None:
        job = self.job
        replaces = job.overwrite and job.output is not None and not self.replay
        self.overwrite = Overwrite(job) if replaces else None
        self._watchdog = self._cleanup.enter_context(Watchdog(self._marker))
        self.scratch = Scratch(job.tmp_path, self.name, self._watchdog)
        self._cleanup.callback(self.scratch.remove)
        self.store = RunStore(self.budget, self.scratch.new_spill_path)
        self._cleanup.callback(self.store.close)
        self._inherited = inherited_variables()
        with self.scratch.errors():
            self._open_workspace()
        self.dialect: Dialect = (job.dialect or LineDialect)(self.job, self._workspace)
        self.output = self._open_output(consumer)
        self.tasks = Tasks(self.dialect, self.store, self.scratch, self.output, job.reducers == 0)
        self.performer: Performer = self.tasks
        self._pipe_bytes = machine.pipe_bytes(PIPES_PER_TASK * self.budget.workers)

    def _open_workspace(self) -> None:
        env = {**self._inherited, **self.job.env}
        self._workspace = make_workspace(self.job, env, self.scratch.new_path)

    def plan(self, planning: Planning) -> list[Split | Stream]:
        return self.dialect.plan(planning)

    def map_output(self, runs: Sequence[Run], stop: Event) -> MapOutput:
        return Runs(runs, self.dialect.ordering, self.dialect.key_of)

    def open_keeper(self, plan: list[Split | Stream], notice: Callable[[str], None]) -> None:
        from aiostream_mr.engine.resume.fingerprint import fingerprints
        from aiostream_mr.engine.resume.keeper import Keeper
        from aiostream_mr.engine.resume.state import State, state_path

        state = State(state_path(self.job, self.scratch))
        self._cleanup.callback(state.close)
        by_phase = fingerprints(self.job, self.dialect, self._workspace, notice)
        self.keeper = Keeper(state, by_phase, self.tasks, self.job_variables)
        self.keeper.drop_other_inputs(plan)

    def _open_output(self, consumer: Consumer) -> Output:
        if self.replay:
            return ReplayOutput(consumer, self.scratch.new_path, False, self.replay.task.number)
        if self.job.output is None:
            return OrderedOutput(consumer, self.scratch.new_path, self.job.may_repeat_tasks, 0)
        output: FolderOutput | RemoteOutput
        if self.job.has_remote_output:
            output = self._remote_output()
            self._cleanup.callback(output.close)
            output.claim()
        else:
            path, typed = self.job.resolve(self.job.output), os.fspath(self.job.output)
            output = FolderOutput(path, typed, self.name, self._watchdog, self.overwrite)
            self._cleanup.callback(output.close)
        is_url = self.job.has_remote_output
        self.job_variables[OUTPUT_VARIABLE] = output.path if is_url else file_uri(output.path)
        return output

    def _remote_output(self) -> "RemoteOutput":
        from aiostream_mr.engine.remote_output import RemoteOutput

        assert self.job.output is not None
        with self.scratch.errors():
            return RemoteOutput(os.fspath(self.job.output), self.job_id, self.scratch.new_path())

    def new_attempt(
        self,
        work: Work,
        number: int,
        slot: int,
        on_stderr: Callable[[bytes], None],
        suffix: str = "",
    ) -> Attempt:
        name = f"{work.task}.{number}{suffix}"
        side_folder = self.output.side_folder(name)
        env = {
            **self._inherited,
            "PWD": self._workspace.folder,
            **self.dialect.environment(work.task.phase),
            **self.job_variables,
            **task_variables(self.job_id, work, number, side_folder),
            **self.job.env,
            "AIOMR_SLOT": str(slot),
            "AIOMR_JOB": self.name,
        }
        supervision = Supervision(
            folder=self._workspace.folder,
            env=env,
            stop=Event(),
            watchdog=self._watchdog,
            on_stderr=on_stderr,
            pipe_bytes=self._pipe_bytes,
            block_bytes=self.store.block_bytes,
            ok_statuses={0, *self.job.ok_exit_codes, *self.dialect.ok_statuses},
            timeout=self.job.timeout,
            reporter_prefix=self.dialect.reporter_prefix,
        )
        return Attempt(work, number, name, supervision, self.budget)

    def commit(self) -> list[Path] | list[str]:
        """Publish the output. No later run would remove the kept work that is then useless."""
        if self.keeper:
            self._watchdog.watch_path(self.keeper.state.path)
        parts = self.output.commit(self.dialect.part_suffix, self.dialect.marks_success)
        if self.keeper:
            self.keeper.state.remove()
        return parts

    def close(self) -> None:
        if self.has_killed:  # Killing a group misses children that made groups of their own.
            sweep(self._marker)
        self._cleanup.close()

"""Labels that name a task's input exactly, and a job that runs such a task alone."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from aiostream_mr.engine.attempt import TaskResult, TaskSpec
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.scheduler import Plan, Strategy, plan_input
from aiostream_mr.errors import SettingsError, TaskFailed
from aiostream_mr.events import Task
from aiostream_mr.flow.steps import offload
from aiostream_mr.output.ordered import OrderedOutput
from aiostream_mr.shuffle.partition import Runs
from aiostream_mr.shuffle.runs import Run

LABEL = (
    r"(map|reduce)-(\d{1,9})/([1-9]\d{0,5})(?:\.(\d{1,9})\.(\d{1,9}))?"
    r"(?::((?:[0-9a-f]{2})*)-((?:[0-9a-f]{2})*))?"
)


class Replay(NamedTuple):
    task: Task
    workers: int  # The splits depend on it.
    place: tuple[int, int]
    # Partitions are cut from samples that differ from run to run, so their keys are spelt out.
    low: bytes = b""
    high: bytes = b""

    def __str__(self) -> str:
        label = f"{self.task}/{self.workers}"
        if self.place != (self.task.number, 0):
            label += f".{self.place[0]}.{self.place[1]}"
        return label + (f":{self.low.hex()}-{self.high.hex()}" if self.low or self.high else "")

    @classmethod
    def parse(cls, label: str) -> "Replay":
        if not (match := re.fullmatch(LABEL, label)):
            raise SettingsError(f"--replay takes a task as a failure names it, not {label!r}")
        task = Task("map" if match[1] == "map" else "reduce", int(match[2]))
        place = int(match[4] or task.number), int(match[5] or 0)
        low, high = (bytes.fromhex(digits or "") for digits in match.group(6, 7))
        return cls(task, int(match[3]), place, low, high)


def labelling(strategy: Strategy) -> Strategy:
    """Give a task's failure the label that replays it."""

    async def run_task(context: JobContext, spec: TaskSpec) -> TaskResult | None:
        try:
            return await strategy.run_task(context, spec)
        except TaskFailed as error:
            label = Replay(spec.task, context.budget.workers, spec.place, *spec.keys)
            raise error.with_details(replay=context.job.replay or str(label)) from None

    return strategy._replace(run_task=run_task)


def replaying(strategy: Strategy, replay: Replay) -> Strategy:
    """Leave out every other task, except the map tasks that a reducer needs."""
    is_map, has_run = replay.task.phase == "map", False

    async def plan(context: JobContext) -> Plan:
        whole = await plan_input(context, replay.workers)
        kept = {index: item for index, item in whole.items.items() if index == replay.place[0]}
        return whole._replace(items=kept) if is_map else whole

    async def run_task(context: JobContext, spec: TaskSpec) -> TaskResult | None:
        nonlocal has_run
        if is_map and spec.place != replay.place:
            return None
        has_run = True
        return await strategy.run_task(context, spec._replace(task=replay.task) if is_map else spec)

    async def partition(context: JobContext, runs: list[Run], cuts: object) -> list[TaskSpec]:
        if is_map:
            return []
        keys, output = (replay.low, replay.high), Runs(runs, context.protocol.ordering)
        slices = await offload(lambda: output.between(*keys))
        return [
            TaskSpec(
                replay.task, slices, replay.place, keys=keys, memory_shares=context.budget.workers
            )
        ]

    async def commit(context: JobContext) -> list[Path] | list[str]:
        if is_map and not has_run:
            raise SettingsError(f"--replay {replay}: this input has no such task")
        return await strategy.commit(context)

    return Strategy(plan, run_task, partition, commit)


class ReplayOutput(OrderedOutput):
    """Has one part, and somewhere to write side files, which are then dropped."""

    def may_flow(self, task: Task) -> bool:
        return True

    def side_folder(self, attempt: str) -> str:
        os.mkdir(folder := self.scratch.new_path())
        return folder

    async def accept(
        self, attempt: str, task: Task, place: tuple[int, int], has_part: bool
    ) -> None:
        """The part has gone through already."""

"""Runs a step of a pipeline on the engine, so that it gives the bytes that the tools would."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from aiostream_mr.blocks import Blocks, Feed, in_memory
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.protocol import Recipe, RecordProtocol
from aiostream_mr.errors import ProgramError
from aiostream_mr.events import Phase
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.formats.lines import coalesced
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.job import Job
from aiostream_mr.lines.parts import in_small_parts
from aiostream_mr.output.base import PartStyle
from aiostream_mr.pipeline.files import described
from aiostream_mr.pipeline.inputs import line_end, plan_step, read_pieces
from aiostream_mr.pipeline.orders import LF_TO_NUL, NUL_TO_LF, ordering_of, translated
from aiostream_mr.pipeline.step import Inexact, Step
from aiostream_mr.process.program import run_program
from aiostream_mr.process.shell.command import Command
from aiostream_mr.shuffle.order.ordering import Place, PlainOrdering
from aiostream_mr.storage.files import InputFile
from aiostream_mr.workspace.folder import Workspace

if TYPE_CHECKING:
    from aiostream_mr.pipeline.tools import Linewise


def job_for(step: Step, **settings: Any) -> Job:
    """StepProtocol runs the tools. The job's mapper and reducer only label them in reports."""
    return Job(
        mapper=_text_of(step.mappers) or None,
        reducer=_text_of(step.reducers) or None,
        reducers="auto" if step.sorting else 0,
        protocol=partial(StepProtocol, step),
        **settings,
    )


def _text_of(tools: Sequence["Linewise"]) -> str:
    return " | ".join(" ".join([*tool.variables, shlex.join(tool.words)]) for tool in tools)


class StepProtocol(RecordProtocol):
    reporter_prefix = b"\0"  # So that no line of a tool's stderr is taken for a counter.
    part_style = PartStyle(marks_success=False, is_durable=False)

    def __init__(self, step: Step, job: Job, workspace: Workspace) -> None:
        self._step, self._job, self._workspace = step, job, workspace
        if step.writes_file:
            self.part_style = PartStyle(one_file="always")
        elif job.output is None and step.sorting and not step.reducers:
            self.part_style = in_small_parts(job)
        self.ordering = ordering_of(step, step.sorting) if step.sorting else PlainOrdering()
        self._mappers, self._reducers = self._commands(step.mappers), self._commands(step.reducers)
        self._ends_in_nul, self._last_item = line_end(step) != b"\n", 0

    def _commands(self, tools: Sequence["Linewise"]) -> list[tuple[Command, Sequence["Linewise"]]]:
        """Join the tools by pipes, except where we must see what passes between two."""
        groups: list[list[Linewise]] = []
        for before, tool in zip([None, *tools], tools, strict=False):
            if not before or before.squeezes_newlines or before.is_vouched != tool.is_vouched:
                groups.append([])
            groups[-1].append(tool)
        return [(self._workspace.command(_text_of(group), "stage"), group) for group in groups]

    def input_files(self) -> Sequence[InputFile]:
        return list(map(described, self._job.input_patterns))

    def plan(self, planning: Planning) -> list[Split | Stream]:
        plan = plan_step(self._step, self.input_files(), planning.workers, planning.stop)
        self._last_item = len(plan) - 1
        return plan

    def read(self, attempt: Attempt, split: Split) -> Flow[Feed]:
        place = attempt.spec.place
        feed = read_pieces(
            self._step, split, not any(place), place[0] == self._last_item, attempt.stop
        )
        feed = coalesced(feed) if len(split.pieces) > 1 else feed
        return attempt.flow(attempt.count_in(feed))

    async def map(self, attempt: Attempt, split: Split) -> Flow[Blocks]:
        feed = self.read(attempt, split)
        for command, tools in self._mappers:
            feed = _piped(attempt, command, feed, any(tool.may_differ for tool in tools))
            if tools[-1].squeezes_newlines:
                feed = feed.through(in_memory).through(partial(self._squeezed, attempt.spec.place))
        lines = feed.through(in_memory)
        if self._ends_in_nul:
            lines = lines.through(partial(translated, NUL_TO_LF))
        return lines.through(attempt.whole_lines) if self._step.sorting else lines

    def _squeezed(self, place: Place, blocks: Blocks) -> Blocks:
        """Drop a first LF, which `tr -s` would have merged with the last of the split before."""
        is_start = True
        for block in blocks:
            if block and is_start:
                is_start = False
                if any(place) and block[0] == ord("\n") and not (block := block[1:]):
                    continue
            yield block
        if is_start and not any(place) and self._step.may_restart:
            raise Inexact  # A later split holds the first line.

    def reduce(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        for command, _ in self._reducers:
            records = attempt.pipe(command, records)
        return records

    def encode(self, records: Blocks) -> Blocks:
        return translated(LF_TO_NUL, records) if self._ends_in_nul else records

    def combine(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        return records

    def recipe(self, phase: Phase) -> Recipe:
        return Recipe([], self._step)


def _piped(attempt: Attempt, command: Command, feed: Flow[Feed], may_differ: bool) -> Flow[Blocks]:
    """A tool that may differ on a part of the input complains when it does."""
    if not may_differ:
        return attempt.pipe(command, feed)
    complaints: list[bytes] = []

    supervision = replace(attempt.supervision, on_stderr=complaints.append)

    async def run(stages: Callable[[Blocks], Feed], sink: Sink) -> None:
        try:
            await run_program(command, feed, supervision, stages, sink)
        except ProgramError:
            if not complaints:
                raise
        if complaints:
            raise Inexact

    return Flow(run)

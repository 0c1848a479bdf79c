"""How lines pass from the input through a job's programs to its parts."""

import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from aiostream_mr.blocks import Blocks, Feed, in_memory
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.protocol import Recipe, RecordProtocol
from aiostream_mr.events import FINDINGS, Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.codecs.registry import codec_named, plain_name
from aiostream_mr.formats.csv_rows import folded, unfolded
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.headers import Headers, without_echo
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.input.sizes import Sizing
from aiostream_mr.input.splits import Planner, readable_files
from aiostream_mr.input.text import read_split
from aiostream_mr.job import Job, Program
from aiostream_mr.lines.order import JobOrder
from aiostream_mr.lines.parts import part_style
from aiostream_mr.output.base import OneFile
from aiostream_mr.process.shell.command import Command
from aiostream_mr.references import ROLES, is_function
from aiostream_mr.shuffle.order.missing_fields import check_field_exists, last_needed, watched
from aiostream_mr.shuffle.order.ordering import Fields, Ordering
from aiostream_mr.storage.files import ITERABLE, InputFile
from aiostream_mr.workspace.folder import Workspace

if TYPE_CHECKING:
    from aiostream_mr.aggregate.aggregation import Aggregation
    from aiostream_mr.lines.function_stage import Function
    from aiostream_mr.process.workers import WorkerPool

MANY_FILES = 64


def is_csv_by_name(job: Job, files: Sequence[InputFile]) -> bool:
    """Tell whether a job sorts the rows of CSV files, though it has not named the format."""
    # With no separator named, a function's key is the whole line.
    wants_lines = job.separator is None and any(map(is_function, (job.combiner, job.reducer)))
    cuts_its_own_way = job.record_delimiter or job.record_start or job.record_lines
    if job.input_format != "text" or job.mapper or wants_lines or cuts_its_own_way:
        return False
    is_named = all(plain_name(file.path).endswith(".csv") for file in files)
    return bool(files) and is_named and len(job.field_separator) == 1


class LineProtocol(RecordProtocol):
    keeps_new_files = True
    one_file: OneFile = "by name"

    def __init__(self, job: Job, workspace: Workspace) -> None:
        self._job, self._headers = job, Headers()
        self._order = JobOrder(job)
        self._needed_field = last_needed(self._order.order.keys, job.grouping_fields)
        self._programs: dict[str, Program] = {}  # By role, as --resume should see them.
        self._pool: WorkerPool | None = None  # For functions.
        self._stages = {
            role: self._prepare(stage, role, workspace)
            for role in ROLES
            if (stage := getattr(job, role)) is not None
        }
        self.part_style = part_style(job, self.one_file, lambda: self._fields, self._shown_header)
        self._compress = None if self.part_style.compress else job.compress  # The output may do it.
        self.may_add_reducers = job.reducer is None and not self._compress
        self.options = ReadOptions.of(job, workspace.folder)
        if job.header and job.mapper and not is_function(job.mapper):
            from aiostream_mr.lines.header_echo import HeaderEchoes

            self._echoes = HeaderEchoes()

    def _prepare(self, program: Program, role: str, workspace: Workspace) -> "Command | Function":
        if isinstance(program, str) and is_function(program):
            from aiostream_mr.lines.function_stage import Function
            from aiostream_mr.process.workers import WorkerPool

            self._pool = self._pool or WorkerPool()
            function = Function(self._job, role, workspace, self._pool)
            self._programs[role] = function.as_script
            return function
        self._programs[role] = program
        return workspace.command(program, role)

    def running(self) -> AbstractAsyncContextManager[object]:
        return self._pool or super().running()

    def _piped(self, role: str, attempt: Attempt, source: Flow[Feed]) -> Flow[Blocks]:
        stage, split = self._stages[role], attempt.spec.source
        if isinstance(stage, Command):
            return attempt.pipe(stage, source)
        header = split.pieces[0].header.text if isinstance(split, Split) else b""
        header = header if role == "mapper" else header or self._headers.first
        return stage.output_of(attempt, source, self._fields, header)

    @property
    def _fields(self) -> Fields:
        """The separator of CSV from a pipe is known only once its first task has begun."""
        job, options = self._job, self.options
        if options.sorts_csv:
            return Fields(options.separator or self._headers.separator or b",", is_csv=True)
        # A mapper's output is taken for CSV only if the job names both the format and a separator.
        is_csv = options.input_format == "csv" and job.separator is not None and options.has_fields
        return Fields(job.field_separator, is_csv and job.field_separator != b"\t")

    @cached_property
    def _aggregation(self) -> "Aggregation | None":
        if self._job.aggregate is None:
            return None
        from aiostream_mr.aggregate.aggregation import Aggregation

        return Aggregation(self._job, self._fields)

    @cached_property
    def ordering(self) -> Ordering:  # type: ignore[override]
        return self._order.for_reducers(self._fields, self._aggregation)

    @cached_property
    def combiner_ordering(self) -> Ordering | None:  # type: ignore[override]
        return self._order.of_all_lines(self._fields) if "combiner" in self._stages else None

    def input_files(self) -> Sequence[InputFile]:
        job = self._job
        return (
            [ITERABLE]
            if job.data is not None
            else find_inputs(job.input_patterns, os.fspath(job.folder))
        )

    def plan(self, planning: Planning) -> list[Split | Stream]:
        job = self._job
        # A shuffle goes by places in splits, which must not change with the number of workers.
        is_steady = job.keeps_work or (job.shuffle and job.seed is not None)
        is_one_wave = job.pack_files and not (is_steady or isinstance(job.split_bytes, int))
        sizing = Sizing(job.split_bytes, job.pack_files, is_steady, is_one_wave)
        inputs = self._inputs(sizing, planning)
        # No program can tell which files share a task.
        may_pack = not (job.mapper or job.combiner or job.header or job.reducers == 0 or is_steady)
        if may_pack and self.options.input_format == "text" and len(inputs) > MANY_FILES:
            sizing = sizing._replace(packs=job.split_bytes == "auto" or job.pack_files)
        return Planner(sizing, self._headers, planning).plan(inputs)

    def _inputs(self, sizing: Sizing, planning: Planning) -> list[tuple[InputFile, ReadOptions]]:
        job = self._job
        files = readable_files(
            self.input_files(), self.options, sizing, job.skip_bad_files, planning
        )
        if is_csv_by_name(job, files):
            self.options = self.options._replace(input_format="csv")
        return [(file, self.options) for file in files]

    def settled(self, job: Job) -> Job:
        job = replace(job, seed=self._order.order.seed)
        if not self.options.sorts_csv:
            return job
        return replace(job, input_format="csv", separator=self._fields.separator)

    def check_findings(self, findings: Sequence[str]) -> None:
        check_field_exists(findings, self._fields, self._needed_field)

    def output_header(self) -> bytes:
        return b"" if self.part_style.by_value else self._shown_header()

    def _shown_header(self) -> bytes:
        header = self._headers.first if self.options.shows_header else b""
        return self._aggregation.header(header) if header and self._aggregation else header

    def recipe(self, phase: Phase) -> Recipe:
        job = self._job
        roles = ("reducer",) if phase == "reduce" else ("mapper", "combiner")
        programs = [self._programs[role] for role in roles if role in self._programs]
        # A function, unlike a command, is told how lines divide into keys and values.
        stages = filter(None, map(self._stages.get, roles))
        functions = [stage.recipe for stage in stages if not isinstance(stage, Command)]
        fields = (self._fields, job.key_fields, job.group_fields, functions) if functions else None
        encoding = self._compress, job.writes_bson
        if phase == "reduce":
            return Recipe(programs, (job.reducers, self._order.group_keys, encoding, fields))
        order = self._order.for_resume, self._fields, self._needed_field
        result = encoding if job.reducers == 0 else order
        return Recipe(programs, (self.options.for_resume(), result, fields))

    def key_of(self, record: bytes) -> bytes:
        fields = self._aggregation.fields if self._aggregation else self._fields
        key = fields.leading(record, self._job.grouping_fields)
        return key.rstrip(b"\x1f") if self._pool else key  # That marks a typed key.

    def read(self, attempt: Attempt, split: Split) -> Flow[Feed]:
        if split.options.input_format in ("text", "csv"):
            lines: Flow[Feed] = attempt.flow(attempt.count_in(read_split(split, attempt.stop)))
        else:
            from aiostream_mr.lines.formatted import read_formatted

            lines = read_formatted(attempt, split)
        if selection := attempt.spec.selection:
            header_lines = split.pieces[0].header.text.count(b"\n")
            return lines.through(lambda feed: selection.of(in_memory(feed), header_lines))
        return lines

    async def map(self, attempt: Attempt, split: Split) -> Flow[Blocks]:
        lines, piece = self.read(attempt, split), split.pieces[0]
        if "mapper" not in self._stages:
            output = lines.through(in_memory)
        else:
            output, mapper = self._piped("mapper", attempt, lines), self._stages["mapper"]
            if (
                isinstance(mapper, Command)
                and piece.header.is_repeat
                and (echo := await self._echoes.of(mapper, piece, attempt))
            ):
                output = output.through(attempt.whole_lines).through(partial(without_echo, echo))
        if self._job.reducers == 0:
            return output
        output = output.through(partial(self._for_sorter, attempt))
        if not (aggregation := self._aggregation):
            return output
        attempt.memory_bytes //= 2
        return output.through(
            partial(aggregation.partials, attempt.memory_bytes, attempt.spec.place)
        )

    def _for_sorter(self, attempt: Attempt, blocks: Blocks) -> Blocks:
        fields = self._fields
        lines = attempt.whole_lines(folded(blocks, fields.separator) if fields.is_csv else blocks)
        if self._needed_field == 1:
            return lines

        def note(finding: str) -> None:
            attempt.own_counters[FINDINGS, finding] = 1

        return watched(lines, fields, self._needed_field, note)

    def combine(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        rows = records.through(unfolded) if self._fields.is_csv else records
        return self._piped("combiner", attempt, rows).through(partial(self._for_sorter, attempt))

    def reduce(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        rows = records.through(unfolded) if self._fields.is_csv else records
        reducer = self._stages.get("reducer")
        if self._pool:  # A mapper's model may take much memory.
            self._pool.dismiss(unless=getattr(reducer, "command", None))
        return self._piped("reducer", attempt, rows) if reducer else rows

    def part(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        if self.part_style.is_bson:
            from aiostream_mr.lines.formatted import json_as_bson

            records = json_as_bson(attempt, records)
        return super().part(attempt, records)

    def encode(self, records: Blocks) -> Blocks:
        return codec_named(self._compress).encode(records) if self._compress else records


def protocol_for(job: Job, workspace: Workspace) -> RecordProtocol:
    protocol: RecordProtocol = (job.protocol or LineProtocol)(job, workspace)
    return protocol

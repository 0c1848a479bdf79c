"""The dialect of `aiomr run`: records are lines, and programs see them unchanged."""

import os
from collections.abc import Sequence

from aiostream_mr.blocks import Blocks, Feed, in_memory
from aiostream_mr.engine.attempt import Attempt, Source
from aiostream_mr.engine.dialect import Dialect, Recipe
from aiostream_mr.engine.workspace import Workspace
from aiostream_mr.errors import InputError
from aiostream_mr.events import Phase
from aiostream_mr.formats.codecs import codec_named
from aiostream_mr.input.chunks import Chunk
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.pieces import Split, Stream, TextOptions
from aiostream_mr.input.splits import plan_splits
from aiostream_mr.input.text import is_named_bson, read_split
from aiostream_mr.job import Job, Program, Stage
from aiostream_mr.process.command import Command
from aiostream_mr.references import PREFIX as FUNCTION_PREFIX
from aiostream_mr.shuffle.ordering import Ordering, line_ordering
from aiostream_mr.shuffle.sort_keys import (
    SortKey,
    keep_groups_adjacent,
    keep_groups_together,
    parse_sort,
)
from aiostream_mr.storage.files import ITERABLE, InputFile


def _sort_keys(job: Job) -> tuple[list[SortKey], int]:
    """Return the keys, and how many of them decide the group."""
    keys = [SortKey.of_fields(1, job.key_fields)] if job.sort is None else parse_sort(job.sort)
    group_keys = 1
    groups_matter = job.reducer is not None or job.group_fields is not None
    group_fields = job.group_fields or job.key_fields
    if str(job.reducer).startswith(FUNCTION_PREFIX):
        keys, group_keys = keep_groups_adjacent(keys, group_fields)
    elif job.reducers not in (0, 1) and groups_matter:
        keys, group_keys = keep_groups_together(keys, group_fields)
    return list(keys), group_keys


def ordering_of(job: Job) -> Ordering:
    keys, group_keys = _sort_keys(job)
    return line_ordering(keys, os.fsencode(job.separator), group_keys)


def text_options_of(job: Job) -> TextOptions:
    delimiter = os.fsencode(job.record_delimiter) if job.record_delimiter else None
    return TextOptions(delimiter, job.encoding, job.header, bool(job.mapper), str(job.input_format))


def data_files(files: Sequence[InputFile], options: TextOptions) -> Sequence[InputFile]:
    """Return the files that hold records, or refuse them."""
    if options.input_format != "text":
        from aiostream_mr.input.formats.lines import line_format

        return line_format(options.input_format).data_files(files)
    if not options.delimiter and (dump := next(filter(is_named_bson, files), None)):
        raise InputError(dump.name, "is BSON, not text; add --input-format bson")
    return files


class LineDialect(Dialect):
    def __init__(self, job: Job, workspace: Workspace) -> None:
        self._programs: dict[str, Program] = {}  # By role, as --resume should see them.

        def command(program: Stage | None, role: str) -> Command | None:
            if program is None:
                return None
            assert not callable(program)  # A Job keeps only a function's name.
            if isinstance(program, str) and program.startswith(FUNCTION_PREFIX):
                from aiostream_mr.engine.function_stage import Function

                function = Function(program, role, workspace)
                self._programs[role] = function.as_script()
                return function.command(job)
            self._programs[role] = program
            return workspace.command(program, role)

        self._job, self.ordering = job, ordering_of(job)
        self._patterns, self._folder = job.input_patterns, os.fspath(job.folder)
        self._split_bytes, self._pack = job.split_bytes, job.pack_files
        self._is_map_only = job.reducers == 0
        self.mapper = command(job.mapper, "mapper")
        self.combiner = command(job.combiner, "combiner")
        self.reducer = command(job.reducer, "reducer")
        self.combiner_ordering = self.ordering if self.combiner else None
        self._codec = None if job.compress is None else codec_named(job.compress)
        self.part_suffix = self._codec.suffix if self._codec else ""
        self.text_options = text_options_of(job)

    def plan(self, workers: int) -> list[Split | Stream]:
        files = (
            [ITERABLE] if self._job.data is not None else find_inputs(self._patterns, self._folder)
        )
        return plan_splits(
            data_files(files, self.text_options),
            self.text_options,
            workers=workers,
            split_bytes=self._split_bytes,
            pack=self._pack,
            steady=self._job.resume,
        )

    def recipe(self, phase: Phase) -> Recipe:
        job = self._job
        keys, group_keys = _sort_keys(job)
        roles = ("reducer",) if phase == "reduce" else ("mapper", "combiner")
        programs = [self._programs[role] for role in roles if role in self._programs]
        # A function, unlike a command, is told how lines divide into keys and values.
        stages = [getattr(job, role) for role in roles]
        is_told = any(str(stage).startswith(FUNCTION_PREFIX) for stage in stages)
        fields = (job.separator, job.key_fields, job.group_fields) if is_told else None
        if phase == "reduce":
            settings = job.reducers, group_keys, job.compress, fields
            return Recipe(programs, settings)
        result = job.compress if self._is_map_only else (keys, os.fsencode(job.separator))
        return Recipe(programs, (self.text_options, result, fields))

    def key_of(self, record: bytes) -> bytes:
        separator, fields = os.fsencode(self._job.separator), self._job.group_fields
        return separator.join(record.split(separator)[: fields or self._job.key_fields])

    def read(self, attempt: Attempt, source: Source) -> Feed:
        options = self.text_options
        if options.input_format != "text":
            from aiostream_mr.engine.formatted import read_formatted

            feed = read_formatted(attempt, source, options.input_format)
        elif isinstance(source, Chunk):
            feed = attempt.count_in(source.read(attempt.stop))
        else:
            feed = attempt.count_in(read_split(source, options, attempt.stop))
        if attempt.selection:
            return attempt.selection.of(in_memory(feed), options.header and options.keep_header)
        return feed

    def map(self, attempt: Attempt, source: Source) -> Blocks:
        feed = self.read(attempt, source)
        output = attempt.pipe(self.mapper, feed) if self.mapper else in_memory(feed)
        return output if self._is_map_only else attempt.whole_lines(output)

    def combine(self, attempt: Attempt, records: Blocks) -> Blocks:
        assert self.combiner is not None
        return attempt.whole_lines(attempt.pipe(self.combiner, records))

    def reduce(self, attempt: Attempt, records: Blocks) -> Blocks:
        return attempt.pipe(self.reducer, records) if self.reducer else records

    def encode(self, attempt: Attempt, records: Blocks) -> Blocks:
        return self._codec.encode(records) if self._codec else records

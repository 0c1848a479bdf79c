"""The dialect of `aiomr run`: records are lines, and programs see them unchanged."""

import os

from aiostream_mr.blocks import Blocks, Feed, in_memory
from aiostream_mr.engine.attempt import Attempt, Source
from aiostream_mr.engine.dialect import Dialect, Recipe
from aiostream_mr.engine.workspace import Workspace
from aiostream_mr.events import Phase
from aiostream_mr.formats.codecs import codec_named
from aiostream_mr.formats.fanout import Chunk
from aiostream_mr.formats.inputs import find_inputs
from aiostream_mr.formats.pieces import Split, Stream, TextOptions
from aiostream_mr.formats.splits import plan_splits
from aiostream_mr.formats.text import read_split
from aiostream_mr.job import Job, Program
from aiostream_mr.process.command import Command
from aiostream_mr.shuffle.ordering import Ordering, line_ordering
from aiostream_mr.shuffle.sort_keys import SortKey, keep_groups_together, parse_sort


def _sort_keys(job: Job) -> tuple[list[SortKey], int]:
    """Return the keys, and how many of them decide the group."""
    keys = [SortKey.of_fields(1, job.key_fields)] if job.sort is None else parse_sort(job.sort)
    group_keys = 1
    groups_matter = job.reducer is not None or job.group_fields is not None
    if job.reducers not in (0, 1) and groups_matter:
        keys, group_keys = keep_groups_together(keys, job.group_fields or job.key_fields)
    return list(keys), group_keys


def ordering_of(job: Job) -> Ordering:
    keys, group_keys = _sort_keys(job)
    return line_ordering(keys, os.fsencode(job.separator), group_keys)


class LineDialect(Dialect):
    def __init__(self, job: Job, workspace: Workspace) -> None:
        def command(program: Program | None, role: str) -> Command | None:
            return None if program is None else workspace.command(program, role)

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
        delimiter = os.fsencode(job.record_delimiter) if job.record_delimiter else None
        self.text_options = TextOptions(delimiter, job.encoding, job.header, bool(self.mapper))

    def plan(self, workers: int) -> list[Split | Stream]:
        files = find_inputs(self._patterns, self._folder)
        return plan_splits(
            files,
            self.text_options,
            workers=workers,
            split_bytes=self._split_bytes,
            pack=self._pack,
            steady=self._job.resume,
        )

    def recipe(self, phase: Phase) -> Recipe:
        job = self._job
        keys, group_keys = _sort_keys(job)
        if phase == "reduce":
            settings = job.reducers, group_keys, job.compress
            return Recipe([job.reducer] if job.reducer else [], settings)
        result = job.compress if self._is_map_only else (keys, os.fsencode(job.separator))
        programs = [program for program in (job.mapper, job.combiner) if program]
        return Recipe(programs, (self.text_options, result))

    def read(self, attempt: Attempt, source: Source) -> Feed:
        options = self.text_options
        if isinstance(source, Chunk):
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

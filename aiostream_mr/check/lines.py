"""Checking a job in the spelling of `aiomr run`."""

import os
import sys
import threading
from collections.abc import Hashable
from contextlib import closing
from dataclasses import replace
from functools import partial

from aiostream_mr.blocks import Feed, in_memory
from aiostream_mr.check.sample import Records
from aiostream_mr.check.variation import Subject, Trial, Varied
from aiostream_mr.engine.attempt import Attempt, Source
from aiostream_mr.engine.lines import LineDialect, data_files, text_options_of
from aiostream_mr.engine.workspace import Workspace
from aiostream_mr.formats.codecs import codec_for
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.pieces import Piece, Split
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.splits import kept_whole_as_csv
from aiostream_mr.input.text import open_records, read_header
from aiostream_mr.job import Job
from aiostream_mr.shuffle.sort_keys import parse_sort
from aiostream_mr.storage.files import InputFile

FIXES = {
    "splits": "add --header if files start with one, or keep files whole with --split-size none",
    "packing": "leave out --pack-files",
    "order": "ask for the order that it needs, such as --sort='-k1,1 -k2,2n'",
    "reducers": "use --reducers 1, or --group-fields if keys that start alike must meet",
}


class VariedLines(Varied, LineDialect):
    def __init__(self, trial: Trial, job: Job, workspace: Workspace) -> None:
        super().__init__(job, workspace)
        self.trial = trial

    def read(self, attempt: Attempt, source: Source) -> Feed:
        assert isinstance(source, Split)
        for piece in source.pieces:
            yield from self.trial.subject.sample.read(piece)


class LineSubject(Subject):
    def __init__(self, job: Job) -> None:
        self.job, self.fixes, self.packs_files = job, FIXES, job.pack_files
        self.has_combiner, self.has_reducer = job.combiner is not None, job.reducer is not None
        self._options = text_options_of(job)
        self._separator = os.fsencode(job.separator)
        self._key_fields = max(job.key_fields, job.group_fields or 0)
        self._sort_keys = [] if job.sort is None else parse_sort(job.sort)

    def take_sample(self, most_records: int, stop: threading.Event) -> None:
        def read(file: InputFile) -> Records:
            with closing(read_raw(Piece(file, 0, None), stop)) as raw:
                records = open_records(raw, file.name, codec_for(file.path), options, stop)
                yield read_header(records, file.name, options) if options.header else b""
                while not records.at_end():
                    yield b"".join(map(bytes, in_memory(records.take(1))))

        def read_formatted(file: InputFile) -> Records:
            from aiostream_mr.input.formats.lines import line_format

            yield b""
            kind = line_format(options.input_format)
            lines = kind.as_lines(kind.stretches([Piece(file, 0, None)], stop), None)
            for block in whole_lines(in_memory(lines), lambda: None):
                yield from self.records_in(bytes(block))

        options = self._options
        files = find_inputs(self.job.input_patterns, os.fspath(self.job.folder))
        reader = read if options.input_format == "text" else read_formatted
        files = list(data_files(files, options))  # This also refuses a malformed format.
        name, _, count = options.input_format.partition(":")
        self.lines_per_map = int(count) if name == "nline" else 0
        self._sample_from(files, reader, most_records)

    def may_cut(self, file: InputFile) -> bool:
        if self.lines_per_map:
            return False
        size, large = self.job.split_bytes, file._replace(size=sys.maxsize)
        return size is not None and not kept_whole_as_csv([large], self._options, size)

    def varied(self, trial: Trial) -> Job:
        return replace(
            self.job,
            combiner=self.job.combiner if trial.variation.combinings else None,
            reducers=trial.variation.reducers,
            compress=None,
            dialect=partial(VariedLines, trial),
        )

    def records_in(self, data: bytes) -> list[bytes]:
        return [line + b"\n" for line in data.split(b"\n")[:-1]]

    def key_of(self, record: bytes) -> bytes:
        return self._separator.join(record[:-1].split(self._separator)[: self._key_fields])

    def rank_of(self, record: bytes) -> Hashable:
        fields = record[:-1].split(self._separator)
        sorted_by = (
            fields[key.first_field - 1 : key.last_field or None] for key in self._sort_keys
        )
        return self.key_of(record), *map(tuple, sorted_by)

    def shown(self, record: bytes, is_input: bool = False) -> bytes:
        return record.removesuffix(b"\n")

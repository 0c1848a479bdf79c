"""Checking a job that was given with the flags of `aiomr run`."""

import os
from collections.abc import Hashable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from aiostream_mr.blocks import MIB, Feed, in_memory
from aiostream_mr.check.sample import Records
from aiostream_mr.check.variation import Subject, Trial, Varied
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.errors import SettingsError
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.input.cutting.boundaries import Boundaries
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.formats.base import Stretch
from aiostream_mr.input.formats.registry import input_format
from aiostream_mr.input.headers import Headers
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.records import TextRecords
from aiostream_mr.input.sizes import Sizing
from aiostream_mr.input.splits import readable_files
from aiostream_mr.input.stream_text import opened_files
from aiostream_mr.job import Job
from aiostream_mr.lines.protocol import LineProtocol, is_csv_by_name
from aiostream_mr.references import is_function
from aiostream_mr.shuffle.order.ordering import Fields
from aiostream_mr.shuffle.order.sort_keys import parse_sort
from aiostream_mr.storage.files import InputFile
from aiostream_mr.workspace.folder import Workspace

LONGEST_RECORD_BYTES = 16 * MIB
FIXES = {
    "splits": "keep files whole with --split-size none. To share them out, try --header, "
    "--record-start or --record-lines, whichever describes them, and check again",
    "packing": "leave out --pack-files",
    "order": "ask for the order that it needs, such as --sort='-k1,1 -k2,2n'",
    "reducers": "use --reducers 1, or --group-fields if keys that start alike must meet",
}


class VariedLines(Varied, LineProtocol):
    def __init__(self, trial: Trial, job: Job, workspace: Workspace) -> None:
        super().__init__(job, workspace)
        self.trial = trial

    def read(self, attempt: Attempt, split: Split) -> Flow[Feed]:
        sample = self.trial.subject.sample
        return attempt.flow(block for piece in split.pieces for block in sample.read(piece))


class LineSubject(Subject):
    def __init__(self, job: Job) -> None:
        self.job, self.fixes, self.packs_files = job, FIXES, job.pack_files
        self.has_combiner, self.has_reducer = job.combiner is not None, job.reducer is not None
        # A function's second pass would get what the first wrote for another reader.
        is_typed = is_function(job.mapper), is_function(job.reducer)
        self.can_combine_twice = not is_function(job.combiner) or is_typed[0] == is_typed[1]
        self._options = ReadOptions.of(job, os.fspath(job.folder))
        self._fields = Fields(job.field_separator)
        self._headers, self._whole = Headers(), set[InputFile]()
        self._key_fields = max(job.key_fields, job.group_fields or 0)
        self._sort_keys = [] if job.sort is None else parse_sort(job.sort).keys

    def take_sample(self, most_records: int, planning: Planning) -> None:
        job = self.job
        if self._options.input_format == "raw":
            raise SettingsError("--input-format raw has no records, so it cannot be sampled")
        found = find_inputs(job.input_patterns, os.fspath(job.folder))
        files = readable_files(found, self._options, Sizing(), job.skip_bad_files, planning)
        if is_csv_by_name(job, files):
            self._options = self._options._replace(input_format="csv")
        name, _, count = self._options.input_format.partition(":")
        self.lines_per_map = int(count) if name == "nline" else 0
        self._sample_from(files, partial(self._read, planning), most_records)
        if self._options.sorts_csv:
            separator = self._options.separator or self._headers.separator or b","
            self.job = replace(job, input_format="csv", separator=separator)
            self._fields = Fields(separator)

    def _read(self, planning: Planning, file: InputFile) -> Records:
        """Of a tar, the first member stands for all."""
        stream = Stream(file, self._options, headers=self._headers)
        with (
            closing(read_raw(Piece(file), planning.stop)) as raw,
            closing(opened_files(stream, raw, planning)) as members,
        ):
            records, split = next(members)
            yield split.pieces[0].header.text
            if split.options.input_format in ("text", "csv") and isinstance(records, TextRecords):
                yield from self._text_records(file, records)
                return
            stretches = iter([Stretch(file, 0, records.rest())])
            reader = input_format(split.options.input_format, None, split.options.wraps_longs)
            lines = reader.as_lines(stretches)
            for block in whole_lines(in_memory(lines), lambda: None):
                yield from self.records_in(bytes(block))

    def _text_records(self, file: InputFile, text: TextRecords) -> Iterator[bytes]:
        """Yield what lies between the places where the job might cut the file."""
        layout = text.settle()
        if layout.stays_whole:
            self._whole.add(file)
        if layout.is_line_by_line:
            layout = layout._replace(gap=b"")  # It is only a preference.
        boundaries = Boundaries(layout)
        while not text.at_end():
            record = bytearray()
            for block in in_memory(text.reader.take(1, boundaries)):
                record += block
                if len(record) > LONGEST_RECORD_BYTES:
                    yield bytes(record[: record.rfind(b"\n") + 1] or record + b"\n")
                    return
            yield bytes(record)

    def may_cut(self, file: InputFile) -> bool:
        return not (self.lines_per_map or self.job.split_bytes is None or file in self._whole)

    def varied(self, trial: Trial) -> Job:
        return replace(
            self.job,
            combiner=self.job.combiner if trial.variation.combinings else None,
            reducers=trial.variation.reducers,
            output_format="text",
            compress=None,
            partition_by=None,
            protocol=partial(VariedLines, trial),
        )

    def records_in(self, data: bytes) -> list[bytes]:
        return [line + b"\n" for line in data.split(b"\n")[:-1]]

    def key_of(self, record: bytes) -> bytes:
        return self._fields.leading(record[:-1], self._key_fields)

    def rank_of(self, record: bytes) -> Hashable:
        fields = record[:-1].split(self._fields.separator or None)
        sorted_by = (
            fields[key.first_field - 1 : key.last_field or None] for key in self._sort_keys
        )
        return self.key_of(record), *map(tuple, sorted_by)

    def shown(self, record: bytes, is_input: bool = False) -> bytes:
        return record.removesuffix(b"\n")

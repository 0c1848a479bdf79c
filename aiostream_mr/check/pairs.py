"""Checking a job that was given with Hadoop Streaming's options."""

import threading
from dataclasses import replace
from functools import partial

from aiostream_mr.check.sample import Records, Sample
from aiostream_mr.check.variation import Subject, Trial, Varied
from aiostream_mr.formats.codecs.registry import codec_for
from aiostream_mr.formats.pairs import Pairs, Types
from aiostream_mr.hadoop.settings import Builtin, Settings, refuse_java
from aiostream_mr.hadoop.streaming import job_input
from aiostream_mr.hadoop.streaming.protocol import HadoopProtocol
from aiostream_mr.input.formats.base import InputFormat
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.planning import Planning
from aiostream_mr.job import Job
from aiostream_mr.storage.files import InputFile
from aiostream_mr.workspace.folder import Workspace

LENGTH_BYTES = 4
MIN_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
FIXES = {
    "splits": f"keep files whole with -D {MIN_SPLIT}={2**63 - 1}",
    "packing": "leave out -inputformat CombineTextInputFormat",
    "order": "move what it needs in order into the key (-D stream.num.map.output.key.fields=2), "
    "and partition with KeyFieldBasedPartitioner",
    "reducers": "use -numReduceTasks 1, or KeyFieldBasedPartitioner if keys that start alike "
    "must meet",
}


class SampledInput(InputFormat):
    """An input format whose files end where the sample does."""

    def __init__(self, sample: Sample, real: InputFormat) -> None:
        self._sample, self._real = sample, real

    def types(self, file: InputFile) -> Types:
        return self._real.types(file)

    def read(self, piece: Piece, stop: threading.Event, whole: object = None) -> Pairs:
        return Pairs(self._sample.read(piece), self.types(piece.file))


class VariedPairs(Varied, HadoopProtocol):
    def __init__(self, trial: Trial, settings: Settings, job: Job, workspace: Workspace) -> None:
        super().__init__(settings, job, workspace)
        self.trial = trial
        self.reader = SampledInput(trial.subject.sample, self.reader)
        if not self.can_combine_twice:
            trial.subject.can_combine_twice = False


class PairSubject(Subject):
    def __init__(self, job: Job, settings: Settings) -> None:
        refuse_java(settings, "`aiomr check`")
        self.job, self._settings, self.fixes = job, settings, FIXES
        self.has_combiner = settings.combiner is not None
        self.has_reducer = settings.reducer not in (None, Builtin("IdentityReducer"))
        self.packs_files = settings.input_format == "CombineTextInputFormat"
        if settings.input_format == "NLineInputFormat":
            name = "mapreduce.input.lineinputformat.linespermap"
            self.lines_per_map = max(1, settings.properties.int(name, 1))

    def take_sample(self, most_records: int, planning: Planning) -> None:
        def read(file: InputFile) -> Records:
            yield b""
            for block in reader.read(Piece(file), planning.stop).blocks:
                yield from self.records_in(bytes(block))

        reader = job_input.format_of(self._settings)
        self._sample_from(job_input.data_files(self._settings), read, most_records)

    def may_cut(self, file: InputFile) -> bool:
        is_below_minimum = self._settings.properties.int(MIN_SPLIT, 0) >= (file.size or 1)
        return not (self.lines_per_map or codec_for(file.path) or is_below_minimum)

    def varied(self, trial: Trial) -> Job:
        settings = self._settings._replace(
            input_files=list(self.sample.excerpts),
            combiner=self._settings.combiner if trial.variation.combinings else None,
            reducers=trial.variation.reducers,
            output_format="TextOutputFormat",
            codec=None,
        )
        protocol = partial(VariedPairs, trial, settings)
        return replace(self.job, reducers=settings.reducers, protocol=protocol)

    def records_in(self, data: bytes) -> list[bytes]:
        records, start = [], 0
        while start < len(data):
            end = _item_end(data, _item_end(data, start))
            records.append(data[start:end])
            start = end
        return records

    def key_of(self, record: bytes) -> bytes:
        return record[LENGTH_BYTES : _item_end(record, 0)]

    def shown(self, record: bytes, is_input: bool = False) -> bytes:
        key, value = self.key_of(record), record[_item_end(record, 0) + LENGTH_BYTES :]
        has_key = not is_input or self._settings.input_format == "KeyValueTextInputFormat"
        return key + b"\t" + value if has_key else value


def _item_end(data: bytes, at: int) -> int:
    return at + LENGTH_BYTES + int.from_bytes(data[at : at + LENGTH_BYTES])

"""The protocol of Hadoop's front end: records are typed pairs, and parts hold Hadoop's bytes."""

from collections.abc import Mapping
from itertools import chain
from typing import Protocol

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.protocol import Recipe, RecordProtocol
from aiostream_mr.events import Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.pairs import Pairs, Types, Writable
from aiostream_mr.formats.text_pairs import to_lines, to_text_file
from aiostream_mr.hadoop.builtin.stages import builtin_stage
from aiostream_mr.hadoop.classes import BSON_FORMAT, MONGO_FORMAT
from aiostream_mr.hadoop.property_names import COMPRESS
from aiostream_mr.hadoop.settings import Builtin, Settings
from aiostream_mr.hadoop.streaming import job_input
from aiostream_mr.hadoop.streaming.framework_counters import (
    GROUP,
    counted,
    counted_groups,
    counted_lines,
    start_counters,
)
from aiostream_mr.hadoop.streaming.ordering import PairOrdering
from aiostream_mr.hadoop.streaming.program import StreamingProgram
from aiostream_mr.input.formats.dumps import require_pymongo
from aiostream_mr.input.formats.text import TextInput
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.job import Job, Program
from aiostream_mr.output.base import PartStyle
from aiostream_mr.process.shell.command import Command
from aiostream_mr.storage.files import InputFile
from aiostream_mr.workspace.folder import Workspace

ANY_STATUS = range(-128, 256)


class Step(Protocol):
    """A mapper, combiner or reducer."""

    @property
    def types(self) -> Types: ...

    def __call__(self, attempt: Attempt, pairs: Flow[Pairs]) -> Flow[Pairs]: ...


class HadoopProtocol(RecordProtocol):
    skipped_counter = GROUP, "Map skipped records"

    def __init__(self, settings: Settings, job: Job, workspace: Workspace) -> None:
        self._settings, self._workspace = settings, workspace
        self._job = job
        self._properties = properties = settings.properties
        self.reader = job_input.format_of(settings)
        self._is_plain_text = (
            settings.input_format in ("TextInputFormat", BSON_FORMAT)
            and settings.input_reader is None
        )
        self._connect_steps()
        self._codec = None
        if settings.codec:
            from aiostream_mr.formats.codecs.hadoop_classes import HADOOP_CODECS

            self._codec = HADOOP_CODECS[settings.codec]
        has_suffix = settings.output_format != "SequenceFileOutputFormat"
        self.part_style = PartStyle(
            self._codec.suffix if self._codec and has_suffix else "",
            not settings.lazy_output and settings.output_format != "NullOutputFormat",
            properties.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", True),
            self._codec.encoder_bytes if self._codec else 0,
            is_bson=settings.output_format == MONGO_FORMAT and not job.replay,
        )
        if self.part_style.is_bson:
            require_pymongo()
        self.reporter_prefix = properties.bytes("stream.stderr.reporter.prefix") or b"reporter:"
        if not properties.flag("stream.non.zero.exit.is.failure", True):
            self.ok_statuses = ANY_STATUS
        self._exported = properties.exported()

    def _connect_steps(self) -> None:
        settings = self._settings
        mapper = settings.mapper or Builtin("IdentityMapper")
        if isinstance(mapper, Builtin):
            self._mapper = self._new_step(mapper, "mapper", self._input_types())
        else:
            self._mapper = self._new_program(self._workspace.command(mapper, "mapper"), "map")
        self._combiner = self._new_combiner()
        self._shuffled_types = self._part_types = (self._combiner or self._mapper).types
        self.ordering = self._new_ordering(self._shuffled_types, max(1, settings.reducers))
        if self._combiner:
            self.combiner_ordering = self._new_ordering(self._mapper.types, 1)
        if settings.reducers:
            program = settings.reducer or Builtin("IdentityReducer")
            self._reducer = self._new_step(program, "reducer", self._shuffled_types)
            self._part_types = self._reducer.types

    def _input_types(self) -> Types:
        return job_input.common_types(self._settings, self.reader)

    @property
    def can_combine_twice(self) -> bool:
        """Whether the combiner could read its own output."""
        return self._shuffled_types == self._mapper.types

    def _new_step(self, program: Builtin | Program, role: str, types: Types) -> Step:
        phase: Phase = "map" if role == "mapper" else "reduce"
        if not isinstance(program, Builtin):
            return self._new_program(self._workspace.command(program, role), phase)
        get, has_keys = self._properties.get, not self._is_plain_text
        return builtin_stage(program.name, phase, get, types, input_has_keys=has_keys)

    def _new_program(self, command: Command, phase: Phase) -> Step:
        program = StreamingProgram.of(command, self._properties, phase)
        if phase == "reduce":
            return program
        ignores_key = self._properties.flag("stream.map.input.ignoreKey", self._is_plain_text)
        return program._replace(sends_key=not ignores_key, null=b"(null)")

    def _new_combiner(self) -> Step | None:
        settings, mapper = self._settings, self._mapper
        if not settings.combiner or not settings.reducers:
            return None
        combiner = self._new_step(settings.combiner, "combiner", mapper.types)
        if (
            isinstance(combiner, StreamingProgram)
            and isinstance(mapper, StreamingProgram)
            and combiner.output_separator == mapper.output_separator
        ):
            # Hadoop would cut these keys at the reducer's field count, and so unsort them.
            return combiner._replace(key_fields=mapper.key_fields)
        return combiner

    def _new_ordering(self, types: Types, reducers: int) -> PairOrdering:
        get = self._properties.get
        options = get("mapreduce.partition.keypartitioner.options") or ""
        if fields := self._properties.int("num.key.fields.for.partition", 0):
            options = f"-k1,{fields}"
        comparator_options = get("mapreduce.partition.keycomparator.options") or ""
        return PairOrdering(
            types,
            reducers=reducers,
            partitioner=self._settings.partitioner,
            partition_options=options,
            comparator_options=comparator_options if self._settings.comparator else None,
            separator=self._properties.bytes("mapreduce.map.output.key.field.separator") or b"\t",
        )

    def input_files(self) -> list[InputFile]:
        return job_input.data_files(self._settings)

    def plan(self, planning: Planning) -> list[Split | Stream]:
        return job_input.plan_splits(self._settings, self.reader, self._job, planning)

    def recipe(self, phase: Phase) -> Recipe:
        from aiostream_mr.hadoop.streaming.recipe import recipe_of

        return recipe_of(self._settings, phase)

    def key_of(self, record: bytes) -> bytes:
        key, kind = record[4 : 4 + int.from_bytes(record[:4])], self._shuffled_types.key
        if kind in (Writable.INT, Writable.LONG, Writable.VINT, Writable.VLONG):
            return b"%d" % int.from_bytes(key, signed=True)
        return key

    def environment(self, phase: Phase) -> Mapping[str, str]:
        return {**self._exported, **self._settings.phase_env.get(phase, {})}

    async def map(self, attempt: Attempt, split: Split) -> Flow[Blocks]:
        output = self._mapped(attempt, split)
        if not self._settings.reducers:
            return _blocks(counted(attempt, output, "Map output records"))
        start_counters(attempt, "Combine input records", "Combine output records")
        return _blocks(counted(attempt, output, "Map output records", "Map output bytes"))

    def _mapped(self, attempt: Attempt, split: Split) -> Flow[Pairs]:
        reader, mapper = self.reader, self._mapper
        if (
            isinstance(mapper, StreamingProgram)
            and (mapper.input_protocol, mapper.sends_key) == ("text", False)
            and isinstance(reader, TextInput)
            and reader.values_are_lines
            and not attempt.spec.selection
        ):
            lines = (block for piece in split.pieces for block in reader.lines(piece, attempt.stop))
            feed = counted_lines(attempt, attempt.count_in(lines), "Map input records")
            return mapper.run(attempt, attempt.flow(feed))
        return mapper(attempt, counted(attempt, self._read(attempt, split), "Map input records"))

    def read(self, attempt: Attempt, split: Split) -> Flow[Blocks]:
        return _blocks(self._read(attempt, split))

    def _read(self, attempt: Attempt, split: Split) -> Flow[Pairs]:
        def selected(pairs: Pairs) -> Pairs:
            def as_lines(skipped: Blocks) -> Blocks:
                key = not self._is_plain_text
                return to_lines(Pairs(skipped, pairs.types), b"\t", key=key, raw_bytes=False)

            blocks, selection = attempt.count_in(pairs.blocks), attempt.spec.selection
            return Pairs(
                selection.of(blocks, as_lines=as_lines) if selection else blocks, pairs.types
            )

        return self._input(attempt, split).through(selected)

    def _input(self, attempt: Attempt, split: Split) -> Flow[Pairs]:
        if self._settings.input_format == BSON_FORMAT:
            from aiostream_mr.input.formats.bson import BsonInput, as_values, stretch_of
            from aiostream_mr.lines.formatted import bson_as_json

            if isinstance(self.reader, BsonInput):
                stretches = [stretch_of(each, attempt.stop) for each in split.pieces]
                lines = bson_as_json(attempt, stretches, self.reader.wraps_longs)
                return lines.through(attempt.whole_lines).through(as_values)
        first, *others = (
            self.reader.read(piece, attempt.stop, attempt.whole_lines) for piece in split.pieces
        )
        blocks = (block for pairs in (first, *others) for block in pairs.blocks)
        return attempt.flow(Pairs(blocks, first.types))

    def combine(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        assert self._combiner is not None
        pairs = records.through(lambda blocks: Pairs(blocks, self._mapper.types))
        output = self._combiner(attempt, counted(attempt, pairs, "Combine input records"))
        return _blocks(counted(attempt, output, "Combine output records"))

    def reduce(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        types = self._shuffled_types
        pairs = records.through(lambda blocks: Pairs(counted_groups(attempt, blocks), types))
        output = self._reducer(attempt, pairs)
        if not attempt.spec.source:
            # Hadoop drops what a reducer with no records writes, and real jobs rely on that.
            output = output.through(lambda given: given._replace(blocks=_dropped(given.blocks)))
        return _blocks(counted(attempt, output, "Reduce output records"))

    def part(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        if not self.part_style.is_bson:
            return super().part(attempt, records)
        from aiostream_mr.lines.formatted import json_as_bson

        return json_as_bson(attempt, super().part(attempt, records))

    def encode(self, records: Blocks) -> Blocks:
        if self._settings.output_format == "NullOutputFormat":
            yield from _dropped(records)
        elif not self._settings.lazy_output:
            yield from self._encoded(records)
        else:  # A lazy part has no bytes at all, not even a header, unless it has a record.
            for block in records:
                yield from self._encoded(chain([block], records)) if block else [block]

    def _encoded(self, records: Blocks) -> Blocks:
        settings = self._settings
        pairs = Pairs(records, self._part_types)
        if settings.output_format == "SequenceFileOutputFormat":
            from aiostream_mr.formats.sequence.writer import write_pairs

            kind = (self._properties.get(f"{COMPRESS}.type") or "").upper()
            codec = None if kind == "NONE" else self._codec
            return write_pairs(pairs, codec, by_block=kind == "BLOCK")
        separator = self._properties.bytes("mapreduce.output.textoutputformat.separator") or b"\t"
        lines = to_text_file(pairs, separator)
        return self._codec.encode(lines) if self._codec else lines


def _blocks(pairs: Flow[Pairs]) -> Flow[Blocks]:
    return pairs.through(lambda given: given.blocks)


def _dropped(blocks: Blocks) -> Blocks:
    """Read every block, and pass on only NOTHING_YET, which the pump needs to see."""
    return (block for block in blocks if not block)

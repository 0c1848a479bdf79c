"""The dialect of Hadoop's door: records are typed pairs, and parts hold Hadoop's bytes."""

from collections import deque
from collections.abc import Mapping
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.dialect import Dialect, Recipe
from aiostream_mr.engine.workspace import Workspace
from aiostream_mr.events import Phase
from aiostream_mr.formats.pairs import Pairs, Types, Writable
from aiostream_mr.formats.text_pairs import to_lines, to_text_file
from aiostream_mr.hadoop import job_input
from aiostream_mr.hadoop.classes import BSON_FORMAT
from aiostream_mr.hadoop.framework_counters import (
    GROUP,
    counted,
    counted_groups,
    counted_lines,
    start_counters,
)
from aiostream_mr.hadoop.ordering import PairOrdering
from aiostream_mr.hadoop.settings import Builtin, Settings
from aiostream_mr.hadoop.streaming_program import StreamingProgram
from aiostream_mr.input.contents import Planning
from aiostream_mr.input.formats.pairs import TextInput
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.job import Job, Program
from aiostream_mr.storage.files import InputFile

if TYPE_CHECKING:
    from aiostream_mr.hadoop.builtin import Stage

ANY_STATUS = range(-128, 256)


class Step(Protocol):
    """A mapper, combiner or reducer."""

    @property
    def types(self) -> Types: ...

    def __call__(self, attempt: Attempt, pairs: Pairs) -> Pairs: ...


class BuiltinStep(NamedTuple):
    stage: "Stage"

    @property
    def types(self) -> Types:
        return self.stage.types

    def __call__(self, attempt: Attempt, pairs: Pairs) -> Pairs:
        return Pairs(self.stage(pairs.blocks), self.types)


class HadoopDialect(Dialect):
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
        self._mapper = self._new_mapper()
        self._combiner = self._new_combiner()
        self._shuffled_types = self._part_types = (self._combiner or self._mapper).types
        self.ordering = self._new_ordering(self._shuffled_types, max(1, settings.reducers))
        if self._combiner:
            self.combiner_ordering = self._new_ordering(self._mapper.types, 1)
        if settings.reducers:
            program = settings.reducer or Builtin("IdentityReducer")
            self._reducer = self._new_step(program, "reducer", self._shuffled_types)
            self._part_types = self._reducer.types
        self._codec = None
        if settings.codec:
            from aiostream_mr.formats.hadoop_codecs import HADOOP_CODECS

            self._codec = HADOOP_CODECS[settings.codec]
            if settings.output_format != "SequenceFileOutputFormat":
                self.part_suffix = self._codec.suffix
        self.marks_success = properties.flag(
            "mapreduce.fileoutputcommitter.marksuccessfuljobs", True
        )
        self.reporter_prefix = properties.bytes("stream.stderr.reporter.prefix") or b"reporter:"
        if not properties.flag("stream.non.zero.exit.is.failure", True):
            self.ok_statuses = ANY_STATUS
        self._exported = properties.exported()

    @property
    def can_combine_twice(self) -> bool:
        """Whether the combiner could read its own output."""
        return self._shuffled_types == self._mapper.types

    def _new_step(self, program: Builtin | Program, role: str, types: Types) -> Step:
        phase: Phase = "map" if role == "mapper" else "reduce"
        if not isinstance(program, Builtin):
            return StreamingProgram.of(
                self._workspace.command(program, role), self._properties, phase
            )
        from aiostream_mr.hadoop.builtin import builtin_stage

        has_keys = not self._is_plain_text
        get = self._properties.get
        return BuiltinStep(builtin_stage(program.name, phase, get, types, input_has_keys=has_keys))

    def _new_mapper(self) -> Step:
        program = self._settings.mapper or Builtin("IdentityMapper")
        if isinstance(program, Builtin):
            return self._new_step(
                program, "mapper", job_input.common_types(self._settings, self.reader)
            )
        mapper = StreamingProgram.of(
            self._workspace.command(program, "mapper"), self._properties, "map"
        )
        ignores_key = self._properties.flag("stream.map.input.ignoreKey", self._is_plain_text)
        return mapper._replace(sends_key=not ignores_key, null=b"(null)")

    def _new_combiner(self) -> Step | None:
        settings, mapper = self._settings, self._mapper
        if (
            not settings.combiner
            or not settings.reducers
            or settings.reducer == Builtin("aggregate")
        ):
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

    def _new_ordering(self, types: Types, reducers: int, partitioner: str = "") -> PairOrdering:
        get = self._properties.get
        options = get("mapreduce.partition.keypartitioner.options") or ""
        if fields := self._properties.int("num.key.fields.for.partition", 0):
            options = f"-k1,{fields}"
        comparator_options = get("mapreduce.partition.keycomparator.options") or ""
        return PairOrdering(
            types,
            reducers=reducers,
            partitioner=partitioner or self._settings.partitioner,
            partition_options=options,
            comparator_options=comparator_options if self._settings.comparator else None,
            separator=self._properties.bytes("mapreduce.map.output.key.field.separator") or b"\t",
        )

    def input_files(self) -> list[InputFile]:
        return job_input.data_files(self._settings)

    def plan(self, planning: Planning) -> list[Split | Stream]:
        return job_input.plan_splits(self._settings, self.reader, self._job, planning)

    def recipe(self, phase: Phase) -> Recipe:
        from aiostream_mr.hadoop.recipe import recipe_of

        return recipe_of(self._settings, phase)

    def key_of(self, record: bytes) -> bytes:
        key, kind = record[4 : 4 + int.from_bytes(record[:4])], self._shuffled_types.key
        if kind in (Writable.INT, Writable.LONG, Writable.VINT, Writable.VLONG):
            return b"%d" % int.from_bytes(key, signed=True)
        return key

    def environment(self, phase: Phase) -> Mapping[str, str]:
        return {**self._exported, **self._settings.phase_env.get(phase, {})}

    def map(self, attempt: Attempt, source: Split) -> Blocks:
        output = self._mapped(attempt, source)
        if not self._settings.reducers:
            return counted(attempt, output, "Map output records").blocks
        start_counters(attempt, "Combine input records", "Combine output records")
        return counted(attempt, output, "Map output records", "Map output bytes").blocks

    def _mapped(self, attempt: Attempt, split: Split) -> Pairs:
        reader, mapper = self.reader, self._mapper
        if (
            isinstance(mapper, StreamingProgram)
            and (mapper.input_protocol, mapper.sends_key) == ("text", False)
            and isinstance(reader, TextInput)
            and reader.values_are_lines
            and not attempt.selection
        ):
            lines = (block for piece in split.pieces for block in reader.lines(piece, attempt.stop))
            feed = counted_lines(attempt, attempt.count_in(lines), "Map input records")
            return mapper.run(attempt, feed)
        return mapper(attempt, counted(attempt, self._read(attempt, split), "Map input records"))

    def read(self, attempt: Attempt, source: Split) -> Blocks:
        return self._read(attempt, source).blocks

    def _read(self, attempt: Attempt, split: Split) -> Pairs:
        reader = self.reader
        if self._settings.input_format == BSON_FORMAT:
            from aiostream_mr.engine.formatted import with_worker

            reader = with_worker(reader, attempt)
        first, *others = (
            reader.read(piece, attempt.stop, attempt.whole_lines) for piece in split.pieces
        )
        blocks = attempt.count_in(block for pairs in (first, *others) for block in pairs.blocks)

        def as_lines(skipped: Blocks) -> Blocks:
            return to_lines(
                Pairs(skipped, first.types), b"\t", key=not self._is_plain_text, raw_bytes=False
            )

        if attempt.selection:
            blocks = attempt.selection.of(blocks, as_lines=as_lines)
        return Pairs(blocks, first.types)

    def combine(self, attempt: Attempt, records: Blocks) -> Blocks:
        assert self._combiner is not None
        pairs = counted(attempt, Pairs(records, self._mapper.types), "Combine input records")
        return counted(attempt, self._combiner(attempt, pairs), "Combine output records").blocks

    def reduce(self, attempt: Attempt, records: Blocks) -> Blocks:
        output = self._reducer(
            attempt, Pairs(counted_groups(attempt, records), self._shuffled_types)
        )
        if not attempt.work.source:
            # Hadoop drops what a reducer with no records writes, and real jobs rely on that.
            output = output._replace(blocks=(block for block in output.blocks if False))
        return counted(attempt, output, "Reduce output records").blocks

    def encode(self, attempt: Attempt, records: Blocks) -> Blocks | None:
        settings = self._settings
        if settings.output_format == "NullOutputFormat":
            deque(records, maxlen=0)
            return None
        if settings.lazy_output:
            if (first := next(records, None)) is None:
                return None
            records = chain([first], records)
        pairs = Pairs(records, self._part_types)
        if settings.output_format == "SequenceFileOutputFormat":
            from aiostream_mr.formats.sequence_writer import write_pairs

            kind = (
                self._properties.get("mapreduce.output.fileoutputformat.compress.type") or ""
            ).upper()
            codec = None if kind == "NONE" else self._codec
            return write_pairs(pairs, codec, by_block=bool(codec) and kind == "BLOCK")
        separator = self._properties.bytes("mapreduce.output.textoutputformat.separator") or b"\t"
        lines = to_text_file(pairs, separator)
        return self._codec.encode(lines) if self._codec else lines

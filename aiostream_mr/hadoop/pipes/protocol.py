"""Hadoop's protocol, with a Pipes binary as the mapper, the reducer or both."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.capacity import budget_for
from aiostream_mr.engine.variables import input_uri
from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.events import Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.pairs import Pairs, Types, Writable
from aiostream_mr.hadoop.pipes import downlink
from aiostream_mr.hadoop.pipes.lingering import Lingering
from aiostream_mr.hadoop.pipes.names import JAVA_READER, JAVA_WRITER, job_conf, task_conf
from aiostream_mr.hadoop.pipes.session import run_binary
from aiostream_mr.hadoop.pipes.uplink import WIDTHS, Shape, Uplink
from aiostream_mr.hadoop.settings import EXPLICIT, Builtin, Settings
from aiostream_mr.hadoop.streaming.numbered import NumberedProtocol
from aiostream_mr.input.pieces import Split
from aiostream_mr.job import Job
from aiostream_mr.process.shell.command import Command
from aiostream_mr.workspace.folder import Workspace


class Binary(NamedTuple):
    command: Command
    conf: Mapping[str, str]
    shape: Shape
    reducers: int
    pipes_output: bool
    lingering: Lingering

    @property
    def types(self) -> Types:
        return self.shape.types

    def __call__(self, attempt: Attempt, pairs: Flow[Pairs] | None) -> Flow[Pairs]:
        """A mapper that is given no pairs reads its split itself."""
        conf, source = task_conf(self.conf, attempt.supervision.env), attempt.spec.source
        if isinstance(source, Split):
            file, start, length, *_ = source.pieces[0]
            length = length or file.size or 0
            split = downlink.file_split(input_uri(file), start, length)
            nothing: Flow[Pairs | None] = attempt.flow(None)
            given = pairs or nothing
            messages = given.through(partial(downlink.map_task, conf, split, self.reducers))
            if pairs is None:
                attempt.bytes_in = length
        else:
            assert pairs is not None
            messages = pairs.through(partial(downlink.reduce_task, conf, self.pipes_output))
        uplink = Uplink(self.shape, attempt.supervision)
        output: Flow[Blocks] = Flow(
            partial(run_binary, self.command, messages, uplink, attempt, self.lingering)
        )
        return output.through(lambda blocks: Pairs(blocks, self.types, uplink.tally))


class PipesProtocol(NumberedProtocol):
    def __init__(self, settings: Settings, job: Job, workspace: Workspace) -> None:
        self._lingering = Lingering(budget_for(job).workers)
        self.extra_tasks = self._lingering.limit
        # Any record may come with a partition number, so each is given one for the shuffle.
        if (
            not isinstance(settings.mapper, Builtin)
            and settings.reducers > 1
            and settings.partitioner == "HashPartitioner"
        ):
            settings = settings._replace(partitioner=EXPLICIT)
        super().__init__(settings, job, workspace)

    def _new_program(self, command: Command, phase: Phase) -> Binary:
        properties, reducers = self._properties, self._settings.reducers
        is_shuffled = phase == "map" and reducers > 0
        shape = Shape(Types(*(self._type_of(item, is_shuffled) for item in ("key", "value"))))
        if is_shuffled and reducers > 1:
            shape = Shape(shape.types, reducers if self._numbers_keys else 0, False)
        return Binary(
            command,
            job_conf(properties),
            shape,
            reducers,
            properties.flag(JAVA_WRITER),
            self._lingering,
        )

    def _type_of(self, item: str, is_shuffled: bool) -> Writable:
        name = f"mapreduce.map.output.{item}.class"
        if not is_shuffled or not self._properties.is_set(name):
            name = f"mapreduce.job.output.{item}.class"
        given = (self._properties.get(name) or "").strip()
        for kind in WIDTHS:
            if kind.java_class == given:
                return kind
        choices = ", ".join(kind.java_class for kind in WIDTHS)
        raise SettingsError(f"{name} is {given}, but a Pipes program can emit only {choices}")

    def _mapped(self, attempt: Attempt, split: Split) -> Flow[Pairs]:
        if isinstance(self._mapper, Binary) and not self._properties.flag(JAVA_READER):
            if split.spool:
                raise InputError(
                    split.files[0].name, "is a pipe, but the program reads its own split"
                )
            return self._mapper(attempt, None)
        return super()._mapped(attempt, split)

"""Hadoop's protocol, with Java classes in any of its six roles."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.protocol import Recipe
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import PHASES, Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.flow.steps import offload
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types, Writable
from aiostream_mr.formats.text_pairs import KEYS_ONLY
from aiostream_mr.hadoop.java import environment, splits
from aiostream_mr.hadoop.java.call import Jvms
from aiostream_mr.hadoop.java.compiling import compiled_bridge
from aiostream_mr.hadoop.java.installation import find_java, hadoop_class_path
from aiostream_mr.hadoop.java.jvm import java_options, launcher
from aiostream_mr.hadoop.java.step import JavaStep
from aiostream_mr.hadoop.java.survey import survey
from aiostream_mr.hadoop.java.writables import (
    ITEMS,
    STANDARD,
    declared,
    names_of,
    output_classes,
    standard_types,
)
from aiostream_mr.hadoop.settings import EXPLICIT, JAVA, Builtin, Settings
from aiostream_mr.hadoop.streaming.framework_counters import counted
from aiostream_mr.hadoop.streaming.numbered import NumberedProtocol
from aiostream_mr.hadoop.streaming.protocol import Step
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.job import Job, Program
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.process.workers import WorkerPool
from aiostream_mr.workspace.folder import Workspace


class JavaProtocol(NumberedProtocol):
    def __init__(
        self, settings: Settings, libjars: list[str], job: Job, workspace: Workspace
    ) -> None:
        self._names, self._libjars = settings.java_classes, libjars
        try:
            self._java, self._hadoop = find_java(), hadoop_class_path(os.fspath(job.folder))
        except SettingsError as error:
            role, name = next(iter(self._names.items()))
            raise SettingsError(f"the {role} class {name} is not built in, and {error}") from None
        self._pool, self._jvms = WorkerPool(), dict[str, Jvms]()
        self.prepare = self._prepare
        if settings.partitioner == JAVA:  # With one reducer, Hadoop never calls it.
            is_called = settings.reducers > 1
            settings = settings._replace(partitioner=EXPLICIT if is_called else "HashPartitioner")
        if settings.input_format == JAVA and job.skip_bad_files:
            raise SettingsError(f"--skip-bad-files cannot judge for {self._names['inputformat']}")
        super().__init__(settings, job, workspace)
        if settings.output_format == JAVA:  # Its files are side files.
            self.part_style = self.part_style._replace(keeps_empty=False)

    def running(self) -> AbstractAsyncContextManager[object]:
        return self._pool

    # Before the job

    async def _prepare(self, supervision: Supervision, new_path: Callable[[], str]) -> None:
        scratch = await offload(new_path)
        await offload(partial(os.mkdir, scratch))
        bridge = await compiled_bridge(self._java, self._hadoop, supervision, scratch)
        self._jvms.update({phase: self._new_jvms(phase, bridge, scratch) for phase in PHASES})
        self._survey = await survey(self._jvms["map"], self._names, supervision)
        await offload(super()._connect_steps)
        if self._numbers_keys and self.combiner_ordering:
            self.combiner_ordering = self.ordering
        # Each class may ask for the types on either side of it.
        types = declared("mapreduce.job.output", self._output_classes(), ".class")
        if self._settings.reducers:
            types |= declared("mapreduce.map.output", names_of(self._mapper.types), ".class")
        for phase, jvms in self._jvms.items():
            self._jvms[phase] = jvms._replace(conf={**jvms.conf, **types})

    def _connect_steps(self) -> None:
        """Do nothing yet: `_prepare` connects them, once a JVM has told the classes' types."""

    def _new_jvms(self, phase: Phase, bridge: str, scratch: str) -> Jvms:
        properties, workspace, env = self._properties, self._workspace, self._settings.phase_env
        # What a killed JVM leaves in its temporary folder then goes with the job's.
        options = [f"-Djava.io.tmpdir={scratch}", *java_options(properties, phase)]
        label = "jvm" if env["map"] == env["reduce"] else phase
        argv = (
            *launcher(label, self._java, options, {**workspace.env, **env[phase]}),
            *("-cp", os.pathsep.join([bridge, *self._hadoop]), "aiomr.Bridge"),
            *self._libjars,
            *environment.shipped_classes(self._job, workspace.folder),
        )
        conf = environment.job_conf(self._job, properties, workspace.folder)
        libraries = workspace.folder if workspace.shipped else None
        are_reused = properties.int("mapreduce.job.jvm.numtasks", -1) != 1
        return Jvms(self._pool, argv, conf, libraries, are_reused)

    def _class_for(self, role: str) -> Mapping[str, str]:
        return {role: self._names[role]} if role in self._names else {}

    def _step(self, role: str, given: Types, types: Types) -> JavaStep:
        parameters = {**declared("in", names_of(given)), **declared("out", names_of(types))}
        lazy = str(self._settings.lazy_output).lower()
        return JavaStep(self._jvms, self._class_for(role), {**parameters, "lazy": lazy}, types)

    def _new_step(self, program: Builtin | Program, role: str, types: Types) -> Step:
        if program != Builtin(JAVA):
            return super()._new_step(program, role, types)
        settings, owner = self._settings, f"the {role} {self._names[role]}"
        if role == "combiner":
            return self._step(role, types, types).joined({}, numbered=str(self._numbers_keys))
        if role == "mapper" and settings.reducers:
            to_command = not isinstance(settings.reducer, Builtin | None)
            names = output_classes(self._properties, self._survey.emitted[role], True, to_command)
            step = self._step(role, types, standard_types(names, owner))
            return step.joined(self._class_for("partitioner")) if self._numbers_keys else step
        if settings.output_format not in (JAVA, "TextOutputFormat", "NullOutputFormat"):
            return self._step(role, types, standard_types(self._output_classes(), owner))
        # These formats take any type, and Hadoop's users seldom name it.
        separator = self._properties.get("mapreduce.output.textoutputformat.separator") or "\t"
        step = self._step(role, types, KEYS_ONLY)
        return step.joined(self._class_for("outputformat"), separator=separator)

    def _output_classes(self) -> list[str]:
        role = "reducer" if self._settings.reducers else "mapper"
        if role not in self._names:
            return names_of(self._part_types)
        return output_classes(self._properties, self._survey.emitted[role], False, False)

    def _input_types(self) -> Types:
        if self._settings.input_format != JAVA:
            return super()._input_types()
        names = self._survey.emitted["inputformat"]
        if not self._survey.splits or ("mapper" in self._names and not self._job.skip_bad_records):
            return TEXTS  # No record will leave the JVM.
        if not isinstance(self._settings.mapper, Builtin | None) and self._sends_text():
            return Types(*(STANDARD.get(name, Writable.TEXT) for name in names))
        return standard_types(names, f"the input format {self._names['inputformat']}")

    def _sends_text(self) -> bool:
        return (self._properties.get("stream.map.input") or "").lower().endswith("text")

    def plan(self, planning: Planning) -> list[Split | Stream]:
        if self._settings.input_format != JAVA:
            return super().plan(planning)
        types = self._input_types()
        # As in Hadoop, a command that reads text gets the string of any other type.
        exact = zip(ITEMS, self._survey.emitted["inputformat"], strict=True)
        parameters = {f"out.{item}": name for item, name in exact if name in STANDARD}
        self._reading = JavaStep(self._jvms, self._class_for("inputformat"), parameters, types)
        return [*splits.planned(self._survey.splits, self._job)]

    def _runs_java(self, phase: Phase) -> bool:
        last = {"reducer", "outputformat"} if self._settings.reducers else set()
        return bool(self._names.keys() & last if phase == "reduce" else self._names.keys() - last)

    def recipe(self, phase: Phase) -> Recipe:
        recipe = super().recipe(phase)
        if not self._runs_java(phase):
            return recipe
        # A class may read any shipped file, and names its files by its task's number.
        program = [self._java, "$mapreduce_task_partition"]
        facts = (
            sorted(self._names.items()),
            java_options(self._properties, phase),
            sorted(self._properties.under("mapreduce.output.").items()),
            list(environment.file_stamps([self._java, *self._hadoop, *self._libjars])),
        )
        return Recipe([*recipe.programs, program], (recipe.settings, facts))

    # In a task

    async def map(self, attempt: Attempt, split: Split) -> Flow[Blocks]:
        output = await super().map(attempt, split)
        return output if self._settings.reducers else self._written(attempt, output, "mapper")

    def _mapped(self, attempt: Attempt, split: Split) -> Flow[Pairs]:
        mapper = self._mapper
        if self._settings.input_format != JAVA:
            pairs = super()._mapped(attempt, split)
        elif isinstance(mapper, JavaStep) and not attempt.spec.selection:
            attempt.bytes_in = self._survey.splits[attempt.spec.place[0]].length
            pairs = self._on_split(mapper, attempt, split)
        else:
            records = counted(attempt, self._read(attempt, split), "Map input records")
            pairs = mapper(attempt, records)
        if not self._numbers_keys or isinstance(mapper, JavaStep):
            return pairs
        return self._step("partitioner", mapper.types, mapper.types)(attempt, pairs)

    def _input(self, attempt: Attempt, split: Split) -> Flow[Pairs]:
        if self._settings.input_format != JAVA:
            return super()._input(attempt, split)
        return self._on_split(self._reading, attempt, split)

    def _on_split(self, step: JavaStep, attempt: Attempt, split: Split) -> Flow[Pairs]:
        if splits.is_opaque(split):
            env = attempt.supervision.env
            attempt.supervision.env = {name: env[name] for name in env if "map_input_" not in name}
        packed = self._survey.splits[attempt.spec.place[0]].packed
        return step.joined(self._class_for("inputformat"), split=packed)(attempt, None)

    def reduce(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        wanted = Command("reducer", "", self._jvms["reduce"].argv)
        self._pool.dismiss(unless=wanted if self._runs_java("reduce") else None)
        return self._written(attempt, super().reduce(attempt, records), "reducer")

    def _written(self, attempt: Attempt, records: Flow[Blocks], role: str) -> Flow[Blocks]:
        """Hand the records to the output format, unless a class in the same JVM has."""
        if self._settings.output_format != JAVA or role in self._names:
            return records
        types = self._part_types
        pairs = records.through(lambda blocks: Pairs(blocks, types))
        written = self._step("outputformat", types, types)(attempt, pairs)
        return written.through(lambda nothing: nothing.blocks)

"""From Hadoop Streaming's command line to a Job."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote_plus, unquote_plus

from aiostream_mr.engine.variables import file_uri
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import PHASES, Phase
from aiostream_mr.hadoop import classes
from aiostream_mr.hadoop.advice import warnings_about
from aiostream_mr.hadoop.class_path import ClassLookup
from aiostream_mr.hadoop.commands import Commands
from aiostream_mr.hadoop.mongo import is_mongo_format, with_collection
from aiostream_mr.hadoop.options import Options
from aiostream_mr.hadoop.paths import Locate, find_input_files, keeping_urls, local_path
from aiostream_mr.hadoop.properties import Properties, read_conf_files, temporary_folder
from aiostream_mr.hadoop.property_names import (
    CLASS_PROPERTIES,
    COMMAND_PROPERTIES,
    COMPRESS,
    INPUT_DIR,
    STREAMS,
)
from aiostream_mr.hadoop.settings import JAVA, Builtin, Settings, Step
from aiostream_mr.hadoop.shipping import cache_for, libjars_of
from aiostream_mr.hadoop.streaming.protocol import HadoopProtocol
from aiostream_mr.job import MAX_REDUCERS, Job, Program, require_count
from aiostream_mr.storage.globs import split_at_commas
from aiostream_mr.urls import bare, is_remote, redacted

REDUCERS = "mapreduce.job.reduces"
# Their URLs may hold credentials, which tasks must not find in their environment.
_SHIPPING_PROPERTIES = (
    *("tmpfiles", "tmparchives", "tmpjars"),
    *("mapreduce.job.cache.files", "mapreduce.job.cache.archives"),
)
# The combiners that can read keys which come behind their partition's number.
_KEEP_PARTITIONS = [Builtin(name) for name in (JAVA, "IdentityReducer", "LongSumReducer")]
_OPTION_PROPERTIES = {
    "numReduceTasks": [REDUCERS],
    "io": STREAMS,
    "mapdebug": ["mapreduce.map.debug.script"],
    "reducedebug": ["mapreduce.reduce.debug.script"],
    **{role: CLASS_PROPERTIES[role][:1] for role in ("inputformat", "outputformat", "partitioner")},
}


class Translation(NamedTuple):
    job: Job
    settings: Settings
    warnings: list[str]
    own_words: list[str]  # Flags of `aiomr run`, which the caller applies to the job.
    background: bool
    verbose: bool
    debug_commands: Mapping[Phase, Program]  # To run when a task of that phase fails.


def translate(
    words: Sequence[str] | Options, folder: str, *, locate: Locate = local_path
) -> Translation:
    """Raise InputError if the input is not there, and SettingsError for all else."""
    options = words if isinstance(words, Options) else Options(words)
    output, folder = options.first("output"), os.path.abspath(folder)
    if output is None and is_mongo_format(options.first("outputformat")):
        options.add("output", output := "unused")
    if output is None or not options.has("input"):
        missing = " and ".join(f"-{name}" for name in ("input", "output") if not options.has(name))
        raise SettingsError(f"{missing} must be given {options.see_help}")
    properties = Properties(
        read_conf_files(os.path.join(folder, locate(path, "file")) for path in options.all("conf")),
        options.assignments("D"),
        options.assignments("jobconf"),
        _set_by_options(options),
    )
    has_hdfs, locate = locate is not local_path, keeping_urls(locate)
    output, properties = with_collection(properties.expand(output, "-output"), properties)
    output = locate(output, "output")
    texts = (properties.expand(text, "-input") for text in options.all("input"))
    patterns = [locate(path, "input") for text in texts for path in split_at_commas(text)]
    uris = (
        bare(path) if is_remote(path) else file_uri(os.path.normpath(os.path.join(folder, path)))
        for path in patterns
    )
    properties = properties.overridden({INPUT_DIR: ",".join(uris)})

    env = _job_env(options, properties)
    cache = cache_for(options, properties, folder, locate)
    libjars = libjars_of(options, properties, folder, locate)
    lists = {name: properties.get(name) or "" for name in _SHIPPING_PROPERTIES}
    properties = properties.overridden(
        {name: redacted(text) for name, text in lists.items() if "://" in text}
    )
    lookup = ClassLookup(cache, libjars, folder)
    commands = Commands(cache, folder, env.get("PATH", os.environ.get("PATH", os.defpath)), lookup)
    settings = _settings(properties, commands, patterns, options.has("lazyOutput"))
    job = Job(
        inputs=patterns,
        output=output,
        reducers=settings.reducers,
        env=env,
        files=cache.files,
        folder=folder,
        protocol=partial(HadoopProtocol, settings),
        tmp_dir=_scratch_folder(properties),
        **_fault_settings(properties),
    )
    if settings.java_classes:
        from aiostream_mr.hadoop.java.translate import with_java

        job = with_java(job, settings, libjars)
    return Translation(
        job,
        settings,
        warnings_about(options, settings, has_hdfs=has_hdfs),
        own_words=options.own_words,
        background=options.has("background"),
        verbose=options.has("verbose") or options.has("debug"),
        debug_commands={
            phase: commands.program(f"-{phase}debug", text)
            for phase in PHASES
            if (text := properties.get(f"mapreduce.{phase}.debug.script"))
        },
    )


def _set_by_options(options: Options) -> dict[str, str]:
    values: dict[str, str] = {}
    for option, names in _OPTION_PROPERTIES.items():
        if text := options.first(option):
            values.update(dict.fromkeys(names, text))
    for role, name in COMMAND_PROPERTIES.items():
        text = options.first(role)
        if role == "reducer" and text == "NONE":
            values[REDUCERS] = "0"
        elif text is not None:
            values[name] = quote_plus(os.fsencode(text or " "))  # An empty one would be unset.
    if reader := options.first("inputreader"):
        values["stream.recordreader.class"], *arguments = reader.split(",")
        for name, _, value in (argument.partition("=") for argument in arguments):
            values[f"stream.recordreader.{name}"] = value
    return values


def _settings(
    properties: Properties, commands: Commands, patterns: list[str], lazy_output: bool
) -> Settings:
    reducers = properties.int(REDUCERS)
    require_count(f"-numReduceTasks ({REDUCERS})", reducers, 0, MAX_REDUCERS)
    reducer = _step("reducer", properties, commands) if reducers else None
    takes_combiner = reducers and reducer != Builtin("aggregate")
    combiner = _step("combiner", properties, commands) if takes_combiner else None
    named = partial(_class, properties=properties, lookup=commands.lookup)
    partitioner = named("partitioner") or "HashPartitioner"
    if partitioner == JAVA and reducers > 1 and combiner not in _KEEP_PARTITIONS:
        combiner = None  # Hadoop never promises to run one.
    reader = properties.under("stream.recordreader.") if named("inputreader") else None
    input_format = "KeyValueTextInputFormat" if reader else named("inputformat")
    output_format = named("outputformat") or "TextOutputFormat"
    is_multiple = output_format == "MultipleTextOutputFormat"  # It opens parts on first use.
    codec = properties.get(f"{COMPRESS}.codec") if properties.flag(COMPRESS) else None
    return Settings(
        properties=properties,
        mapper=_step("mapper", properties, commands),
        combiner=combiner,
        reducer=reducer,
        reducers=reducers,
        input_format=input_format or "TextInputFormat",
        input_reader=reader and {name: reader[name] for name in reader if name != "class"},
        output_format="TextOutputFormat" if is_multiple else output_format,
        partitioner=partitioner,
        comparator=named("comparator"),
        codec=classes.resolve("codec", codec) if codec and output_format != JAVA else None,
        lazy_output=lazy_output or is_multiple,
        phase_env={phase: _phase_env(phase, properties) for phase in PHASES},
        input_files=[]
        if input_format == JAVA
        else find_input_files(patterns, commands.folder, properties),
        java_classes=commands.lookup.java_classes,
    )


def _class(role: str, properties: Properties, lookup: ClassLookup) -> str | None:
    name = next(filter(None, map(properties.get, CLASS_PROPERTIES[role])), None)
    return name and lookup.resolve(role, name)


def _step(role: str, properties: Properties, commands: Commands) -> Step:
    if encoded := properties.get(COMMAND_PROPERTIES[role]):
        return commands.step(role, unquote_plus(encoded, errors="surrogateescape"))
    name = _class(role, properties, commands.lookup)
    return Builtin(name) if name else None


def _job_env(options: Options, properties: Properties) -> dict[str, str]:
    given = options.assignments("cmdenv")
    return {
        "HADOOP_ROOT_LOGGER": "",
        **{name: properties.expand(value, f"-cmdenv {name}") for name, value in given.items()},
        "TMPDIR": temporary_folder(),
    }


def _phase_env(phase: Phase, properties: Properties) -> dict[str, str]:
    """Read `A=1,B=$A:2` lists, and the properties that each set one variable."""
    name = f"mapreduce.{phase}.env"
    listed = properties.get(name) or properties.get("mapred.child.env") or ""
    pairs = (entry.partition("=") for entry in re.split(r",\s*(?=\w+=)", listed.strip()))
    given = {variable: value for variable, equals, value in pairs if equals and variable}
    env: dict[str, str] = {}

    def value_of(reference: re.Match[str]) -> str:
        variable = reference[1] or reference[2]
        return env.get(variable, os.environ.get(variable, ""))

    for variable, value in {**given, **properties.under(f"{name}.")}.items():
        env[variable] = re.sub(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}", value_of, value)
    return env


def _scratch_folder(properties: Properties) -> str | None:
    folders = (properties.get("mapreduce.cluster.local.dir") or "").split(",")
    return properties.get("stream.tmpdir") or folders[0].strip() or None


def _fault_settings(properties: Properties) -> dict[str, Any]:
    """As in local Hadoop, nothing is retried or timed unless the job says so."""

    def given(name: str) -> int:
        return max(0, properties.int(name)) if properties.is_set(name) else 0

    def speculates(name: str) -> bool:
        return properties.is_set(name) and properties.flag(name)

    return {
        "retries": {p: max(0, given(f"mapreduce.{p}.maxattempts") - 1) for p in PHASES},
        "speculate": {p: speculates(f"mapreduce.{p}.speculative") for p in PHASES},
        "timeout": given("mapreduce.task.timeout") / 1000 or None,
        "skip_bad_records": given("mapreduce.map.skip.maxrecords"),
    }

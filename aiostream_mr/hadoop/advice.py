"""Warnings about settings that will not do what their author hoped."""

import re
from collections.abc import Iterator

from aiostream_mr.hadoop.classes import BSON_FORMAT, MONGO, MONGO_FORMAT
from aiostream_mr.hadoop.key_specs import ignored_words
from aiostream_mr.hadoop.options import Options
from aiostream_mr.hadoop.properties import current_name
from aiostream_mr.hadoop.property_names import (
    CLASS_PROPERTIES,
    COMMAND_PROPERTIES,
    COMPARATOR,
    COMPRESS,
    CURRENT_NAMES,
    DEFAULTS,
)
from aiostream_mr.hadoop.settings import JAVA, Builtin, Settings

_KNOWN = {
    *DEFAULTS,
    *CURRENT_NAMES,
    *CURRENT_NAMES.values(),
    *COMMAND_PROPERTIES.values(),
    *(name for names in CLASS_PROPERTIES.values() for name in names),
    "aggregate.max.num.unique.values",
    "fs.local.block.size",
    "mapred.child.env",
    "num.key.fields.for.partition",
    "stream.map.input.ignoreKey",
    "stream.minRecWrittenToEnableSkip_",
    "stream.tmpdir",
    "textinputformat.record.delimiter",
}
_KEY_OPTIONS = (
    "mapreduce.partition.keycomparator.options",
    "mapreduce.partition.keypartitioner.options",
)
# Cluster tuning, and families whose members the user names.
_QUIET = (
    r"^(dfs|yarn|fs|hadoop|ipc|io)\.|^stream\.(recordreader|shipped)\.|\.env\.|\.per\.(node|rack)"
    r"|memory|java\.opts|vcores|speculative|shuffle|tracker|\.skip\.|\.log\.|\.capacity|\.limit\."
    r"|\.max$|\.task\.(id|profile)|\.(queue|acl|user)"
)


def warnings_about(options: Options, settings: Settings, *, has_hdfs: bool) -> list[str]:
    """has_hdfs says that the shim stands in for HDFS."""
    warnings = list(_about_options(options, settings, has_hdfs))
    typed = {current_name(n): n for flag in ("D", "jobconf") for n in options.assignments(flag)}
    unmet = {} if settings.java_classes else _unmet_needs(settings)  # A class may read any.
    for name, value in settings.properties.items():
        shown = typed.get(name, name)
        if name in unmet:
            warnings.append(f"{shown} has no effect {unmet[name]}")
        elif name.endswith(("separator", "delimiter")) and re.search(r"\\[tnr0ux]", value):
            warnings.append(
                f"{shown} has no escapes, so its backslash is taken literally; "
                f"in bash, write $'{value}'"
            )
        elif name in _KEY_OPTIONS and (words := " ".join(ignored_words(value))):
            warnings.append(f"{shown} takes only -k, -n and -r, so it ignores {words}")
        elif meant := _likely_meant(name):
            warnings.append(f"{shown} is not a Hadoop property; did you mean {meant}?")
    return warnings


def _about_options(options: Options, settings: Settings, has_hdfs: bool) -> Iterator[str]:
    for flag in ("D", "jobconf", "cmdenv"):
        for text in options.all(flag):
            if not text.partition("=")[0].strip() or "=" not in text:
                yield f"-{flag} {text} is ignored, since it does not look like NAME=VALUE"
    if "TMPDIR" in options.assignments("cmdenv"):
        yield "-cmdenv TMPDIR is ignored, as in Hadoop; set TMPDIR for aiomr itself"
    if options.has("combiner") and settings.reducers == 0:
        yield "-combiner is ignored, since the job has no reducers"
    elif options.has("combiner") and settings.partitioner == JAVA and not settings.combiner:
        yield "-combiner is not run, since it would lose the partitions that the Java class chose"
    scheme = (options.first("fs") or "local").partition(":")[0]
    if scheme not in ("local", "file") and not (has_hdfs and scheme == "hdfs"):
        yield f"-fs {options.first('fs')} is ignored; paths are on this machine"


def _unmet_needs(settings: Settings) -> dict[str, str]:
    """Return the properties that this job never reads, each with what would change that."""
    unmet = {}

    def need(is_met: object, fix: str, *names: str) -> None:
        if not is_met:
            unmet.update(dict.fromkeys(names, fix))

    steps = (settings.mapper, settings.combiner, settings.reducer)
    by_fields = settings.partitioner == "KeyFieldBasedPartitioner"
    partitioner = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
    comparator = f"-D {COMPARATOR}=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
    need(settings.comparator, f"without {comparator}", "mapreduce.partition.keycomparator.options")
    need(
        by_fields,
        f"without {partitioner}",
        "mapreduce.partition.keypartitioner.options",
        "num.key.fields.for.partition",
    )
    need(
        by_fields or settings.comparator,
        "without a key-field partitioner or comparator; "
        "stream.map.output.field.separator is what cuts the key from the value",
        "mapreduce.map.output.key.field.separator",
    )
    need(settings.codec, f"without -D {COMPRESS}=true", f"{COMPRESS}.codec", f"{COMPRESS}.type")
    for input_format, name in (
        ("NLineInputFormat", "mapreduce.input.lineinputformat.linespermap"),
        ("KeyValueTextInputFormat", "mapreduce.input.keyvaluelinerecordreader.key.value.separator"),
    ):
        need(settings.input_format == input_format, f"without -inputformat {input_format}", name)
    need(
        Builtin("RegexMapper") in steps,
        "without -mapper org.apache.hadoop.mapred.lib.RegexMapper",
        "mapreduce.mapper.regex",
    )
    need(
        Builtin("FieldSelectionMapReduce") in steps,
        "unless the mapper or reducer is org.apache.hadoop.mapred.lib.FieldSelectionMapReduce",
        *(name for name in DEFAULTS if name.startswith("mapreduce.fieldsel.")),
    )
    unmet["mapreduce.job.output.group.comparator.class"] = (
        f"on a streaming job; to bring keys to one reducer, use {partitioner}"
    )
    unmet["mapreduce.input.linerecordreader.line.maxlength"] = (
        "here, where no line is skipped; filter long lines in the mapper"
    )
    writer = f"-outputformat {MONGO}mapred.{MONGO_FORMAT}"
    need(settings.output_format == MONGO_FORMAT, f"without {writer}", "mongo.output.uri")
    for end in ("input", "output"):
        unmet[f"mongo.job.{end}.format"] = (
            "in Hadoop Streaming; mongodump's files are read with "
            f"-inputformat {MONGO}mapred.{BSON_FORMAT}, and a collection is written with {writer}"
        )
    return unmet


def _likely_meant(name: str) -> str | None:
    if name in _KNOWN or "." not in name or re.search(_QUIET, name):
        return None
    from difflib import get_close_matches

    candidates = {known.lower(): known for known in _KNOWN if not re.search(_QUIET, known)}
    matches = get_close_matches(name.lower(), candidates, 1, 0.9)
    return current_name(candidates[matches[0]]) if matches else None

"""The properties of Pipes, and the configuration that a task is sent."""

from collections.abc import Mapping

from aiostream_mr.engine.variables import (
    MAPS_VARIABLE,
    OLD_NAMES,
    OUTPUT_VARIABLE,
    REDUCES_VARIABLE,
)
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.property_names import CURRENT_NAMES, DEFAULTS

EXECUTABLE = "mapreduce.pipes.executable"
INTERPRETER = "mapreduce.pipes.executable.interpretor"
JAVA_READER = "mapreduce.pipes.isjavarecordreader"
JAVA_WRITER = "mapreduce.pipes.isjavarecordwriter"
JAVA_MAPPER = "mapreduce.pipes.isjavamapper"
JAVA_REDUCER = "mapreduce.pipes.isjavareducer"

_TASK_VARIABLES = (
    *OLD_NAMES,
    *OLD_NAMES.values(),
    MAPS_VARIABLE,
    REDUCES_VARIABLE,
    OUTPUT_VARIABLE,
)
_FLAG_HINTS = {
    "RecordReader not defined": (
        f"It has no reader of its own, so add -D {JAVA_READER}=true, "
        f"and unless it has a writer of its own, -D {JAVA_WRITER}=true"
    ),
    "RecordWriter not defined": f"It has no writer of its own, so add -D {JAVA_WRITER}=true",
    "RecordReader defined when not needed": (
        f"It has a reader of its own, so give -D {JAVA_READER}=false and no -inputformat"
    ),
    "RecordWriter defined when not needed": (
        f"It has a writer of its own, so give -D {JAVA_WRITER}=false and no -writer"
    ),
}


def flag_hint(stderr: str) -> str:
    """Return what to change if the binary says that a flag disagrees with it."""
    return next((hint for complaint, hint in _FLAG_HINTS.items() if complaint in stderr), "")


def job_conf(properties: Properties) -> dict[str, str]:
    flags = dict.fromkeys((JAVA_READER, JAVA_WRITER, JAVA_MAPPER, JAVA_REDUCER), "false")
    return {**DEFAULTS, **flags, **dict(properties.items())}


def task_conf(conf: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """Add the task's own properties, and old names too, since asking for a missing one throws."""
    own = {name.replace("_", "."): env[name] for name in _TASK_VARIABLES if name in env}
    current = {**conf, **own}
    return current | {old: current[new] for old, new in CURRENT_NAMES.items() if new in current}

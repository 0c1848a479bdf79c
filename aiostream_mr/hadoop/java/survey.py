"""Asks a JVM about the job's classes and splits, before the job starts."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from aiostream_mr.errors import InputError, ProgramError, SettingsError
from aiostream_mr.flow.flow import Sink
from aiostream_mr.hadoop import classes
from aiostream_mr.hadoop.java.call import Call, Jvms
from aiostream_mr.hadoop.property_names import INPUT_DIR
from aiostream_mr.process.supervision import Supervision

_APIS = {
    "mapper": "Mapper",
    "combiner": "Reducer",
    "reducer": "Reducer",
    "partitioner": "Partitioner",
    "inputformat": "InputFormat",
    "outputformat": "OutputFormat",
}
_VERDICTS = {
    "new": "is written for the new org.apache.hadoop.mapreduce API. Like Hadoop Streaming, aiomr "
    "needs one that implements org.apache.hadoop.mapred.{}",
    "other": "does not implement org.apache.hadoop.mapred.{}",
    "abstract": "is abstract. Name a subclass",
}


class JavaSplit(NamedTuple):
    packed: str  # For the bridge.
    path: str  # Empty unless it is a FileSplit.
    start: int
    length: int


class Survey(NamedTuple):
    # By role, the key and value classes that it emits. One that is not known is "?".
    emitted: Mapping[str, list[str]]
    splits: list[JavaSplit]


async def survey(jvms: Jvms, names: Mapping[str, str], supervision: Supervision) -> Survey:
    async def ask(roles: Mapping[str, str], parameters: Mapping[str, str]) -> list[list[str]]:
        call = Call(jvms, roles, parameters, supervision)
        try:
            await call.output_for(None).into(Sink())
        except ProgramError as error:
            if "InvalidInputException" in error.problem:
                raise InputError(jvms.conf[INPUT_DIR], error.problem.split(": ", 1)[-1]) from None
            lines = f"the class {error.command} {error.problem}", error.hint, error.stderr_tail
            raise SettingsError("\n".join(filter(None, lines))) from None
        return call.facts

    apis = {f"api.{role}": _APIS[role] for role in names}
    verdicts = await ask(names, {"call": "describe", "roles": ",".join(names), **apis})
    emitted = {}
    for (role, name), (text,) in zip(names.items(), verdicts, strict=True):
        verdict, *types = text.split()
        if verdict == "missing":
            problem = "it is not in -libjars, a shipped jar or class file, or HADOOP_CLASSPATH"
            raise classes.unknown(classes.family_of(role), name, problem)
        if verdict != "fit":
            raise SettingsError(
                f"the {role} class {name} {_VERDICTS[verdict].format(_APIS[role])}."
            )
        emitted[role] = types or ["?", "?"]
    splits = []
    if formats := {role: name for role, name in names.items() if role.endswith("format")}:
        # The output's format refuses a folder that exists, which is for us to judge.
        unused = f"file:/{os.urandom(16).hex()}"
        if facts := await ask(formats, {"call": "plan", "unused": unused}):
            emitted["inputformat"], *rows = facts
            splits = [
                JavaSplit(packed, path, int(start), int(size)) for packed, path, start, size in rows
            ]
    # Hadoop numbers the largest first.
    return Survey(emitted, sorted(splits, key=lambda split: -split.length))

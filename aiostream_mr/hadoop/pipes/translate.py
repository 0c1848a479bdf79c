"""From the command line of Hadoop Pipes to a Job, by way of Streaming's."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from aiostream_mr.errors import SettingsError
from aiostream_mr.formats.pairs import Writable
from aiostream_mr.hadoop import translate as streaming
from aiostream_mr.hadoop.options import MOST_VALUES, OWN_FLAGS, Options
from aiostream_mr.hadoop.paths import Locate, keeping_urls, local_path
from aiostream_mr.hadoop.pipes import names
from aiostream_mr.hadoop.pipes.protocol import PipesProtocol
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.settings import Builtin, Settings, refuse_java
from aiostream_mr.job import Shipped
from aiostream_mr.urls import bare, is_remote, redacted

_LAZY = "-lazyOutput"
SEE_HELP = "(see `aiomr pipes -help`)"
# The property that each of Pipes' own options sets, and the flag that it turns on.
_PROPERTIES = {
    "program": (names.EXECUTABLE, None),
    "map": ("mapred.mapper.class", names.JAVA_MAPPER),
    "reduce": ("mapred.reducer.class", names.JAVA_REDUCER),
    "jar": ("mapreduce.job.jar", None),
}
_ONE_VALUE = (
    "input output partitioner D conf files archives libjars fs jt tokenCacheFile cmdenv jobconf "
    "reduces inputformat writer lazyOutput"
)
_MOST_VALUES = {
    **{name: MOST_VALUES[name] for name in (*OWN_FLAGS, "verbose")},
    **dict.fromkeys((*_PROPERTIES, *_ONE_VALUE.split()), 1),
}


def translate(
    words: Sequence[str], folder: str, *, locate: Locate = local_path
) -> streaming.Translation:
    """Raise InputError if the input is not there, and SettingsError for all else."""
    translation = streaming.translate(_streaming_options(words), folder, locate=locate)
    job, settings = translation.job, translation.settings
    classes = (f"mapreduce.job.output.{item}.class" for item in ("key", "value"))
    unset = (name for name in classes if not settings.properties.is_set(name))
    properties = settings.properties.overridden(dict.fromkeys(unset, Writable.TEXT.java_class))
    _refuse_conflicts(settings)

    mapper, reducer = settings.mapper or Builtin("IdentityMapper"), settings.reducer
    runs_map = not properties.flag(names.JAVA_MAPPER)
    runs_reduce = settings.reducers > 0 and not properties.flag(names.JAVA_REDUCER)
    program, files = _program(properties, folder, locate) if runs_map or runs_reduce else ([], [])
    shown = redacted(properties.get(names.EXECUTABLE) or "")
    is_last = runs_reduce or (runs_map and not settings.reducers)
    settings = settings._replace(
        properties=properties.overridden({names.EXECUTABLE: shown}),
        mapper=program if runs_map else mapper,
        reducer=program if runs_reduce else reducer,
        # A binary that writes for itself gets no part, but any record that it does send is kept.
        lazy_output=settings.lazy_output or (is_last and not properties.flag(names.JAVA_WRITER)),
    )
    job = replace(job, files=[*job.files, *files], protocol=partial(PipesProtocol, settings))
    return translation._replace(job=job, settings=settings)


def _streaming_options(words: Sequence[str]) -> Options:
    options = Options(words, "pipes", _MOST_VALUES)
    for option, (name, flag) in _PROPERTIES.items():
        for value in options.pop(option):  # These come last, so they beat -D.
            options.add("D", f"{name}={value}", *([f"{flag}=true"] if flag else []))
    for option, flag in ("inputformat", names.JAVA_READER), ("writer", names.JAVA_WRITER):
        if options.has(option):
            options.add("D", f"{flag}=true")
    options.add("numReduceTasks", *options.pop("reduces"))
    options.add("outputformat", *options.pop("writer"))
    options.add("jobconf", *(part for text in options.pop("jobconf") for part in text.split(",")))
    if any(Properties({_LAZY: text}).flag(_LAZY) for text in options.pop("lazyOutput")):
        options.add("lazyOutput")
    return options


def _refuse_conflicts(settings: Settings) -> None:
    refuse_java(settings, "`aiomr pipes`")
    if settings.combiner:
        raise SettingsError("the combiner of a Pipes job must be inside its program")
    is_packed = settings.input_format == "CombineTextInputFormat"
    if is_packed and not settings.properties.flag(names.JAVA_READER):
        raise SettingsError(f"CombineTextInputFormat needs -D {names.JAVA_READER}=true")


def _program(
    properties: Properties, folder: str, locate: Locate
) -> tuple[list[str], list[Shipped]]:
    """Return the binary's command, and what to ship for it."""
    uri, _, link = (properties.get(names.EXECUTABLE) or "").partition("#")
    if not uri:
        raise SettingsError(f"-program must be given {SEE_HELP}")
    path, interpreter = keeping_urls(locate)(uri, "cache"), properties.get(names.INTERPRETER)
    runner = [interpreter] if interpreter else []
    if is_remote(path):
        name = link or os.path.basename(bare(path))
        return [*runner, f"./{name}"], [Shipped(path, name)]
    path = os.path.abspath(os.path.join(folder, path))
    if not os.path.isfile(path):
        raise SettingsError(f"the program {uri} does not exist, or is not a file")
    files = [Shipped(path, link)] if link else []
    if not interpreter and not os.access(path, os.X_OK):
        # A shipped copy is made executable. Under the same name, the file might be used in place.
        files.append(Shipped(path, f"{os.path.basename(path)}.executable"))
        path = f"./{files[-1].name}"
    return [*runner, path], files

"""From the command line of Hadoop Pipes to a Job, by way of Streaming's."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from aiostream_mr.errors import SettingsError
from aiostream_mr.formats.pairs import Writable
from aiostream_mr.hadoop import translate as streaming
from aiostream_mr.hadoop.options import OWN_FLAGS, spellings
from aiostream_mr.hadoop.paths import Locate, local_path
from aiostream_mr.hadoop.pipes import names
from aiostream_mr.hadoop.pipes.protocol import PipesProtocol
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.settings import Builtin, Settings
from aiostream_mr.job import Shipped
from aiostream_mr.urls import bare, is_remote, redacted

SEE_HELP = "(see `aiomr pipes -help`)"
# How each option begins in Streaming's words, and the flag that it sets.
_OWN = {
    "-program": (f"-D{names.EXECUTABLE}=", None),
    "-reduces": ("--numReduceTasks=", None),
    "-inputformat": ("--inputformat=", names.JAVA_READER),
    "-writer": ("--outputformat=", names.JAVA_WRITER),
    "-map": ("-Dmapred.mapper.class=", names.JAVA_MAPPER),
    "-reduce": ("-Dmapred.reducer.class=", names.JAVA_REDUCER),
    "-jar": ("-Dmapreduce.job.jar=", None),
}
_SHARED = (
    "-input -output -partitioner -D -conf -files -archives -libjars -fs -jt -tokenCacheFile "
    "-cmdenv -verbose"
)
_TAKES_VALUE = {
    **{name: spellings()[name] for name in (*_SHARED.split(), *OWN_FLAGS)},
    **dict.fromkeys((*_OWN, "-jobconf", "-lazyOutput"), True),
}


def translate(
    words: Sequence[str], folder: str, *, locate: Locate = local_path
) -> streaming.Translation:
    """Raise InputError if the input is not there, and SettingsError for all else."""
    translation = streaming.translate(_streaming_words(words), folder, locate=locate)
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


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    waiting = list(reversed(words))
    while waiting:
        word = waiting.pop()
        if word.startswith("-D") and word != "-D":
            yield "-D", word[2:]
            continue
        name, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        name = name[1:] if name.startswith("--") and name not in OWN_FLAGS else name
        if name not in _TAKES_VALUE or (equals and not _TAKES_VALUE[name]):
            what = "unknown option" if word.startswith("-") else "unexpected argument"
            raise SettingsError(f"{what} {word} {SEE_HELP}")
        if _TAKES_VALUE[name] and not equals:
            if not waiting or waiting[-1] in _TAKES_VALUE:
                raise SettingsError(f"{word} needs a value")
            value = waiting.pop()
        yield name, value


def _streaming_words(words: Sequence[str]) -> list[str]:
    options = list(_options(words))
    if missing := [name for name in ("-input", "-output") if name not in dict(options)]:
        raise SettingsError(f"{' and '.join(missing)} must be given {SEE_HELP}")
    shared: list[str] = []
    own: list[str] = []  # These come last, so that they beat -D.
    for name, value in options:
        if name in _OWN:
            start, flag = _OWN[name]
            own += [start + value, *([f"-D{flag}=true"] if flag else [])]
        elif name == "-jobconf":
            shared += [f"--jobconf={assignment}" for assignment in value.split(",")]
        elif name == "-lazyOutput":
            shared += [name] if Properties({name: value}).flag(name) else []
        else:
            shared += [name, value] if _TAKES_VALUE[name] else [name]
    return shared + own


def _refuse_conflicts(settings: Settings) -> None:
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
    path, interpreter = locate(uri, "cache"), properties.get(names.INTERPRETER)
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

"""The shim's `hadoop`, `hdfs`, `yarn` and `mapred`."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import Any, TextIO, cast

from aiostream_mr.cli.commands import FAILED
from aiostream_mr.cli.terminal import printable, say
from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.shim.configuration import configured_default, read_generic
from aiostream_mr.hadoop.shim.fs import run_fs
from aiostream_mr.hadoop.shim.install import JAR, ROOT, VERSION
from aiostream_mr.hadoop.shim.namespace import Namespace
from aiostream_mr.version import __version__

SUBCOMMANDS = {
    "hadoop": "fs dfs jar streaming pipes dfsadmin classpath version",
    "hdfs": "dfs dfsadmin classpath version",
    "yarn": "jar classpath version",
    "mapred": "streaming pipes classpath version",
}
_STREAMING_JAR = r"(?i)(.*hadoop.*|\W*)streaming.*\.jar"


class _Console:
    def write(self, data: bytes | memoryview) -> None:
        left = memoryview(data)
        while left:
            left = left[os.write(1, left) :]

    def line(self, text: str) -> None:
        self.write(os.fsencode(f"{printable(text) if os.isatty(1) else text}\n"))

    def warn(self, text: str) -> None:
        say(text)


class _Reworded:
    """A stream whose text is changed on the way."""

    def __init__(self, stream: TextIO, reword: Callable[[str], str]) -> None:
        self._stream, self._reword = stream, reword

    def write(self, text: str) -> int:
        return self._stream.write(self._reword(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def run_program(program: str, home: str, default: str, words: list[str]) -> int:
    """default is the file system for paths with no scheme, unless words choose another."""
    try:
        while words[:1] in (["--config"], ["--loglevel"]) and len(words) > 1:
            option, value, *words = words
            default = configured_default(value) if option == "--config" else default
        known = SUBCOMMANDS.get(program, "").split()
        usage = f"usage: {program} [--config DIR] {'|'.join(known)} ..."
        if words[:1] in (["-h"], ["-help"], ["--help"]):
            print(usage)
            return 0
        if not words or words[0] not in known:
            problem = f"aiomr's shim has no `{program} {words[0]}`" if words else "no command given"
            raise SettingsError(f"{problem}\n{usage}")
        return _run_subcommand(words[0], words[1:], home, default)
    except SettingsError as error:
        say(f"{program}: {error}")
        return FAILED


def _run_subcommand(name: str, words: list[str], home: str, default: str) -> int:
    if name == "version":
        print(f"Hadoop {VERSION}\nThis is the shim of aiomr {__version__}, which needs no Java.")
    elif name == "classpath":
        print(_class_path(home))
    elif name == "dfsadmin":
        if words not in (["-safemode", action] for action in ("leave", "get", "wait")):
            asked = " ".join(["dfsadmin", *words])
            raise SettingsError(f"aiomr's shim has no `{asked}`, only -safemode leave|get|wait")
        print("Safe mode is OFF")
    elif name in ("fs", "dfs"):
        default, words = read_generic(words, default, anywhere=False)
        return run_fs(words, _namespace(home, default), _Console())
    elif name == "jar":
        if not words or not re.fullmatch(_STREAMING_JAR, os.path.basename(words[0])):
            raise SettingsError(
                f"cannot run {words[0] if words else 'a jar with no name'}: aiomr's shim "
                "runs only hadoop-streaming*.jar"
            )
        return _run_job("streaming", words[1:], home, default)
    else:
        return _run_job(name, words, home, default)
    return 0


def _class_path(home: str) -> str:
    """Return Hadoop's real jars if there are any, so that scripts can compile their classes."""
    from aiostream_mr.hadoop.java.installation import hadoop_class_path

    try:
        return os.pathsep.join(hadoop_class_path(os.getcwd()))
    except SettingsError:
        return os.path.join(home, JAR)


def _namespace(home: str, default: str) -> Namespace:
    root = os.path.join(os.path.realpath(home), ROOT)
    if not os.path.isdir(root) or os.path.islink(root):
        raise SettingsError(f"{root} must be a folder, and not a link; run `aiomr shim` again")
    return Namespace(root, default)


def _run_job(command: str, words: list[str], home: str, default: str) -> int:
    from aiostream_mr.hadoop.shim.job_paths import JobPaths

    if command == "pipes":
        from aiostream_mr.cli.commands.pipes import main
    else:
        from aiostream_mr.cli.commands.streaming import main

    default, _ = read_generic(words, default, anywhere=True)
    paths = JobPaths(_namespace(home, default), overwrites="--overwrite" in words)
    stderr = sys.stderr and cast(TextIO, _Reworded(sys.stderr, paths.as_typed))
    with redirect_stderr(stderr):
        return main(words, paths.locate)

"""From the text of `-mapper` and its kin to a class or a program."""

import os
import re
import shlex
from typing import NamedTuple

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop import classes
from aiostream_mr.hadoop.class_path import ClassLookup
from aiostream_mr.hadoop.settings import Builtin
from aiostream_mr.hadoop.shipping import DistributedCache
from aiostream_mr.job import Program
from aiostream_mr.process.shell.scripts import Finder, is_script

_WORD = re.compile(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""")
_JAVA_CLASS = r"([A-Za-z_]\w*\.)+[A-Z][\w$]{2,}"


class Word(NamedTuple):
    text: str
    is_lone_bar: bool


def split_words(command: str) -> list[Word]:
    """Split as Hadoop does: at spaces and at every quote, with no escapes and no empty words."""
    return [
        Word(text, f" {command} "[match.start() : match.end() + 2] == " | ")
        for match in _WORD.finditer(command)
        if (text := match[1] or match[2] or match[3])
    ]


class Commands(NamedTuple):
    """Reads commands for tasks that will have this cache, launch folder and PATH."""

    cache: DistributedCache
    folder: str
    path: str
    lookup: ClassLookup

    def step(self, role: str, text: str) -> Builtin | Program:
        """role is mapper, combiner or reducer."""
        family, name = classes.family_of(role), text.strip()
        if role == "reducer" and name.lower() == "aggregate":
            return Builtin("aggregate")
        is_class = classes.find(family, name) or re.fullmatch(_JAVA_CLASS, name)
        if name and not self._file_named(name) and (is_class or self.lookup.holds(name)):
            return Builtin(self.lookup.resolve(role, name))
        return self.program(role, text)

    def program(self, role: str, text: str) -> Program:
        words = split_words(text)
        if not words:
            raise SettingsError(f"{role}: the command is empty")
        stages: list[list[str]] = [[]]
        for word, following in zip(words, [*words[1:], None], strict=True):
            if word.is_lone_bar and stages[-1] and following and self._is_program(following.text):
                stages.append([])
            else:
                stages[-1].append(word.text if stages[-1] else self._as_shipped(word.text))
        return stages[0] if len(stages) == 1 else " | ".join(map(shlex.join, stages))

    def _as_shipped(self, word: str) -> str:
        path = os.path.realpath(os.path.join(self.folder, word))
        same = (file.name for file in self.cache.packaged if os.path.realpath(file.source) == path)
        return next(same, word)

    def _file_named(self, word: str) -> str | None:
        """Return the file that word will mean to a task, or the archive that should hold it."""
        word = os.path.normpath(word)
        for file in self.cache.files:
            if word == file.name or word.startswith(f"{file.name}/"):
                path = file.source if file.unpack else file.source + word[len(file.name) :]
                return path if os.path.isfile(path) else None
        path = os.path.join(self.folder, word)
        return (
            path if os.path.isfile(path) else Finder("", self.folder, self.path, ()).on_path(word)
        )

    def _is_program(self, word: str) -> bool:
        path = self._file_named(word)
        if path is None:
            return False
        is_packed = any(file.unpack and file.source == path for file in self.cache.files)
        return is_packed or os.access(path, os.X_OK) or is_script(path)

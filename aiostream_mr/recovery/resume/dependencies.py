"""Finds the files and variables that a phase's commands may read."""

import glob
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from aiostream_mr.blocks import MIB
from aiostream_mr.job import Job, Program
from aiostream_mr.recovery.resume import mentions
from aiostream_mr.workspace.folder import shipped_files

MOST_FILES = 20_000
SMALL_BYTES = MIB
SOURCE_SUFFIXES = {
    *(".py", ".pyx", ".so", ".sh", ".bash", ".zsh", ".awk", ".sed", ".jq", ".pl", ".pm", ".rb"),
    *(".js", ".mjs", ".cjs", ".ts", ".php", ".lua", ".r", ".jl", ".tcl", ".class", ".jar"),
}
ALWAYS_READ = ("LC_", "LANG", "TZ", "PYTHONPATH", "BASH_ENV", "BASH_FUNC_")
SHELL_OWNED = {"_", "SHLVL", "PWD", "OLDPWD"}
NOT_SOURCE_FOLDERS = {"PATH", "HOME", "TMPDIR"}


class TooManyFiles(Exception):
    """Its argument is the folder."""


class Dependencies:
    """`named` holds the files that commands name. `complete` adds those that they may reach."""

    def __init__(
        self, job: Job, programs: Sequence[Program], env: Mapping[str, str], workspace: str
    ) -> None:
        self._launch, self._workspace = Path(os.path.realpath(job.folder)), Path(workspace)
        self._shipped, self._env, self._given = shipped_files(job), env, set(job.env)
        self._texts: list[str] = []  # The commands, and the sources that they reach.
        self._read: set[Path] = set()
        self._source_folders: set[Path] = set()
        self._data_folders: set[Path] = set()
        self.named: set[Path] = set()
        self.installed: set[Path] = set()
        self.files: set[Path] = set()
        self.words: set[str] = set()
        self.variables: dict[str, str] = {}
        for program in programs:
            self._add_command(command_text(program))

    def complete(self, named_by_other: set[Path]) -> None:
        """Leave out nearby files that only the other phase names. Raises TooManyFiles."""
        if not self._texts:  # No program runs.
            return
        progress = None
        while progress != (progress := (len(self._read), len(self.variables))):
            self._add_variables()
            nearby = self._nearby()
            self._follow_mentions(nearby)
        self.files = self.named | self._read | (nearby - named_by_other)

    def _add_command(self, command: str) -> None:
        self._texts.append(command)
        text = mentions.expanded(mentions.without_written(command), self._env)
        words = mentions.possible_paths(text)
        paths = {path for word in words for path in self._locate(word)}
        # A command may change to a folder that it names, or read anything in it.
        folders = {path for path in paths if os.path.isdir(path) and not self._is_outer(path)}
        self._data_folders |= folders
        paths |= {folder / word for folder in folders for word in words}
        for word in words:
            if "/" not in word and (found := shutil.which(word, path=self._env.get("PATH"))):
                (paths if _is_source(Path(found)) else self.installed).add(Path(found))
        for path in paths:
            self._add_named(path)
        for module in mentions.modules_run(text):
            self._add_module(module)

    def _add_module(self, module: str) -> None:
        for root in {".", *self._env.get("PYTHONPATH", "").split(":")}:
            for ending in (".py", "/__main__.py", "/__init__.py"):
                for path in filter(os.path.isfile, self._locate(f"{root or '.'}/{module}{ending}")):
                    self._add_named(path)
                    self._source_folders.update(self._locate(root or "."))

    def _locate(self, word: str) -> list[Path]:
        """Return the paths that a word could name in a task."""
        name = os.path.normpath(os.path.expanduser(word))
        for file in self._shipped:
            if not Path(name).is_relative_to(file.name):
                continue
            if file.unpack:  # The archive stands for its members.
                self._texts.append(_text_of(self._workspace / name))
                return []
            self._source_folders.update([self._launch] if _is_source(Path(name)) else [])
            return [Path(file.source, Path(name).relative_to(file.name))]
        path = self._launch / os.path.expanduser(word)
        if glob.has_magic(word) and any(map(str.isalnum, word)):
            matches = glob.iglob(name, root_dir=self._launch)
            return [path, *(self._launch / match for match in matches)]
        return [path]

    def _is_outer(self, folder: Path) -> bool:
        """Tell a word like `.` or `/tmp`, which is seldom meant as data, from the rest."""
        real = os.path.realpath(folder)
        shared = (self._launch, self._env.get("TMPDIR", "/"), "/tmp", "/var/tmp", "/dev", "/proc")
        return any(Path(os.path.realpath(path)).is_relative_to(real) for path in shared)

    def _add_named(self, path: Path) -> None:
        real = Path(os.path.realpath(path))
        # What /dev/stdin and its like lead to here is not what they lead to in a task.
        if str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or not os.path.isfile(real):
            return
        self.named.add(real)
        if _is_source(path) or _text_of(real).startswith("#!"):
            self._source_folders |= {path.parent, real.parent}
            self._add_text(real)

    def _add_text(self, path: Path) -> None:
        if path not in self._read:
            self._read.add(path)
            self._texts.append(mentions.without_comments(_text_of(path)))

    def _add_variables(self) -> None:
        text = "\n".join(self._texts)
        self.words, written = mentions.identifiers(text), mentions.only_written(text)
        for name, value in self._env.items():
            is_read = name in self.words and name not in SHELL_OWNED
            if name in self.variables or not (
                is_read or name in self._given or name.startswith(ALWAYS_READ)
            ):
                continue
            self.variables[name] = value
            for word in () if name in written else mentions.possible_paths(value):
                for path in self._locate(word):
                    self._add_named(path)
                    if name not in NOT_SOURCE_FOLDERS and os.path.isdir(path):
                        self._source_folders.add(path)

    def _nearby(self) -> set[Path]:
        """Return the shipped files, those in named folders, and the sources beside scripts."""
        found: set[Path] = set()
        for root in {*self._data_folders, *(Path(file.source) for file in self._shipped)}:
            found |= _bounded(_files_below(root), root)
        for folder in self._source_folders:
            found |= _bounded(self._sources_in(folder), folder)
        return found

    def _sources_in(self, folder: Path, *above: Path) -> Iterator[Path]:
        for path in _entries(folder):
            if not os.path.isdir(path):
                yield from filter(_is_source, [path])
            elif os.path.exists(path / "__init__.py"):
                yield from filter(_is_source, _files_below(path))
            elif path.name in self.words and path.resolve() not in (*above, folder.resolve()):
                yield from self._sources_in(path, *above, folder.resolve())

    def _follow_mentions(self, nearby: set[Path]) -> None:
        text = "\n".join(self._texts)
        imported, reaches_all = mentions.imported_names(text), mentions.computes_imports(text)
        for path in nearby - self._read:
            is_imported = reaches_all or path.stem in imported or path.parent.name in imported
            if not _is_source(path) and path.suffix:
                if path.name in text:
                    self.named.add(path)
            elif is_imported or path.name in (text if path.suffix else self.words):
                self._add_text(path)


def command_text(program: Program) -> str:
    return program if isinstance(program, str) else shlex.join(os.fspath(word) for word in program)


def _is_source(path: Path) -> bool:
    return path.suffix.lower() in SOURCE_SUFFIXES


def _text_of(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            start = file.read(SMALL_BYTES)
    except OSError:
        return ""
    return "" if b"\0" in start else os.fsdecode(start)


def _entries(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    return [folder / name for name in names if not name.startswith(("__pycache__", ".aiomr-"))]


def _files_below(root: Path) -> Iterator[Path]:
    waiting, seen = [root], set()
    while waiting:
        if not os.path.isdir(path := waiting.pop()):
            yield path
        elif (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            waiting += _entries(path)


def _bounded(paths: Iterable[Path], folder: Path) -> set[Path]:
    found = list(islice(paths, MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise TooManyFiles(folder)
    return {Path(os.path.realpath(path)) for path in found if os.path.isfile(path)}

"""Follows a phase's commands to the scripts that they run, and to all that those name."""

import glob
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from aiostream_mr.blocks import MIB
from aiostream_mr.job import Job, Program
from aiostream_mr.recovery.resume.mentions import Mentions, mentions_in
from aiostream_mr.recovery.resume.roles import words_for_settings
from aiostream_mr.recovery.resume.tree import OURS, TooManyFiles, is_environment, is_within
from aiostream_mr.references import is_function
from aiostream_mr.storage.files import is_special, read_script
from aiostream_mr.workspace.folder import shipped_files

SHELL_SUFFIXES = (".sh", ".bash", ".zsh")
SOURCE_SUFFIXES = (
    *(*SHELL_SUFFIXES, ".py", ".awk", ".sed", ".jq", ".pl", ".pm", ".rb", ".js", ".mjs", ".cjs"),
    *(".ts", ".php", ".lua", ".r", ".R", ".jl", ".tcl"),
)
SETTINGS_SUFFIXES = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".env")
MOST_SETTINGS_BYTES = MIB // 16  # A larger one is data.
ALWAYS_READ = ("LC_", "LANG", "TZ", "PYTHON", "PERL", "RUBY", "NODE_", "AWK", "BASH_ENV", "POSIX")
MOST_TEXT_BYTES = 8 * MIB
SHELL_OWNED = {"_", "SHLVL", "PWD", "OLDPWD"}
SYSTEM_FOLDERS = (
    *("/tmp", "/var/tmp", "/dev/shm", "/var/log"),
    *("/usr/bin", "/usr/lib", "/usr/local", "/usr/share", "/etc"),
)


def outer_folders(launch: str, env: Mapping[str, str]) -> set[str]:
    """Return folders such as `..` and `/tmp`, of which a program may use a file, but not all."""
    found = {"/"}
    for path in launch, env.get("HOME", "/"), env.get("TMPDIR", "/"), *SYSTEM_FOLDERS:
        path = os.path.realpath(path)
        while path not in found:
            found.add(path)
            path = os.path.dirname(path)
    return found


def in_real_folder(path: str) -> str:
    """Resolve every link but the last."""
    if not os.path.islink(path):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def command_text(program: Program) -> str:
    return program if isinstance(program, str) else shlex.join(os.fspath(word) for word in program)


class Reach:
    """At first it knows only what the commands name. `follow` adds what their scripts do."""

    def __init__(
        self, job: Job, programs: Sequence[Program], env: Mapping[str, str], workspace: str
    ) -> None:
        self._launch, self._workspace = os.path.realpath(job.folder), workspace
        self._shipped, self._env, self._given = shipped_files(job), env, set(job.env)
        self._job, self._outer = job, outer_folders(self._launch, env)
        self._bases = {self._launch}  # Where a relative name may start.
        self._homes: set[str] = set()  # The folders of scripts.
        self._listings: dict[str, set[str]] = {}
        self._tried: set[str] = set()
        self._placed: set[str] = set()  # Words that have been tried from the launch folder.
        self._seen: set[str] = set()
        self._unread: list[tuple[str, str, bool]] = []  # Path, text, and whether it is shell.
        self.imported: set[str] = set()
        self.identifiers: set[str] = set()
        self.words: set[str] = set()
        self.named: set[str] = set()
        self.written: set[str] = set()
        self.variables: dict[str, str] = {}
        self.may_run_any_script = self._may_read_any_variable = False
        for text in map(command_text, programs):
            self._take(mentions_in(text, True, {**env, "PWD": self._launch}), is_shell=True)
            if is_function(text) and is_environment(sys.prefix):
                self._name(sys.prefix)
        self._resolve()
        self._resolve()  # From the folders that the commands name, too.
        self._run_as_modules = set(self.imported)
        self.scripts = {path for path, _, _ in self._unread if _is_script(path)}

    def follow(self, project: Iterable[str]) -> None:
        """Read scripts until they name nothing new. An import may mean any file of its name."""
        modules: dict[str, list[str]] = {}
        _index(project, modules)
        indexed, before, room = set[str](), None, MOST_TEXT_BYTES
        while before != (before := (len(self._seen), len(self.variables), len(self._bases))):
            while self._unread:
                path, text, is_shell = self._unread.pop()
                if (room := room - len(text)) < 0:
                    raise TooManyFiles(os.path.dirname(path))
                found = mentions_in(text, is_shell, self._env)
                if "Job(" in text:
                    for words in found.paths, found.outside_paths:
                        words -= words_for_settings(self._job, path, words)
                self._take(found, is_shell)
            self._add_variables()
            self._resolve()
            roots = self._homes | self._bases.difference(SYSTEM_FOLDERS)
            for base in roots - indexed:
                _index((f"{base}/{name}" for name in self._listing(base)), modules)
                indexed.add(base)
            for name in self.imported:
                for path in modules.get(name, ()):
                    if path not in self._seen and self._may_be_imported(path):
                        self._name(path)
            for base in [base for base in roots if not is_within(base, self._launch)]:
                for name in self.imported & self._listing(base):  # Packages outside the project.
                    if glob.glob(f"{glob.escape(base)}/{name}/*.py"):
                        self._name(f"{base}/{name}")

    def _may_be_imported(self, path: str) -> bool:
        """A module in a package is imported through the package's name, or from beside it."""
        folder, name = os.path.split(path)
        if name == "__main__.py":
            return os.path.basename(folder) in self._run_as_modules
        is_near = folder in self._bases or os.path.basename(folder) in self.imported
        return is_near or not os.path.exists(f"{folder}/__init__.py")

    def _take(self, found: Mentions, is_shell: bool) -> None:
        self.identifiers |= found.identifiers
        self.imported |= found.imported
        self.may_run_any_script |= found.may_run_any_script
        self._may_read_any_variable |= found.may_read_any_variable
        targets = (os.path.realpath(self._in_task(word)) for word in found.written)
        self.written.update(path for path in targets if not os.path.isdir(path))
        for word in found.paths - self.words if is_shell else ():
            if "/" not in word and (program := shutil.which(word, path=self._env.get("PATH"))):
                self._name(os.path.join(self._launch, program))
        self.words |= found.paths
        for word in found.outside_paths:
            path = os.path.realpath(self._in_task(word))
            if not is_within(path, self._launch):
                self._name(path)

    def _add_variables(self) -> None:
        for name, value in self._env.items():
            function = name.removeprefix("BASH_FUNC_").removesuffix("%%")
            is_read = function in self.identifiers or name in self._given
            if name in SHELL_OWNED or name in self.variables:
                continue
            if is_read or name.startswith(ALWAYS_READ):
                self.variables[name] = value
                if name != "PATH":  # Only the programs that are found there matter.
                    found = mentions_in(value, True, self._env)
                    self._take(found._replace(paths=found.paths | {value}), function != name)
        if self._may_read_any_variable:
            self.variables |= {k: v for k, v in self._env.items() if k not in SHELL_OWNED}

    def _resolve(self) -> None:
        """Try each word from each folder that a program may have changed to, or put before it."""
        by_start: dict[str, list[str]] = {}
        for word in self.words:  # A leading slash may follow something, as in $(pwd)/name.
            by_start.setdefault(word.lstrip("/").partition("/")[0], []).append(word)
        direct = {self._in_task(word): word for word in self.words - self._placed}
        paths, self._placed = dict(direct), set(self.words)
        for base in self._bases:
            steps = [".", ".."] if base == self._launch or base in self._homes else []
            for start in by_start.keys() & {*self._listing(base), *steps}:
                for word in by_start[start]:
                    path = f"{base}/{word.lstrip('/')}"
                    # A word that matches a whole folder in /tmp or the like does so by chance.
                    if base not in SYSTEM_FOLDERS or os.path.isfile(path):
                        paths[path] = word
        for path in paths.keys() - self._tried:
            self._tried.add(path)
            if paths[path].strip("./") == "" and paths[path] != "..":  # Mostly punctuation.
                continue
            if os.path.lexists(path):
                self._name(path, is_base=path in direct or paths[path] == "..")
            for match in _matches(path, paths[path]):
                self.named |= {in_real_folder(match), os.path.realpath(match)} - self._outer

    def _in_task(self, word: str) -> str:
        """Return the path that a word means in a task."""
        name = os.path.normpath(word)
        for file in self._shipped:
            if is_within(name, file.name):
                top = os.path.join(self._workspace, file.name) if file.unpack else file.source
                return top + name.removeprefix(file.name)
        return os.path.join(self._launch, os.path.expanduser(word))

    def _listing(self, folder: str) -> set[str]:
        if folder not in self._listings:
            self._listings[folder] = set()
            with suppress(OSError):
                self._listings[folder] = {n for n in os.listdir(folder) if not n.startswith(OURS)}
        return self._listings[folder]

    def _name(self, path: str, is_base: bool = True) -> None:
        if is_special(path) or not os.path.lexists(path):
            return
        path, real = in_real_folder(path), os.path.realpath(path)
        if is_base and os.path.isdir(real):
            self._bases |= {real} - {"/"}
        if path in self._seen or real in self._outer:
            return
        self._seen.add(path)
        self.named |= {path, real}
        folder = os.path.dirname(path)
        if folder.endswith("/bin") and is_environment(environment := os.path.dirname(folder)):
            self.named.add(environment)
        # The system's scripts, and those of version managers, name far more than they use.
        if real.startswith(("/usr/bin/", "/bin/")) or "/shims/" in real or not os.path.isfile(real):
            return
        if _is_script(real) or path.endswith(SOURCE_SUFFIXES):
            text = read_script(real)
            is_shell = real.endswith(SHELL_SUFFIXES) or bool(re.match(r"#!.*sh\b", text))
            self._unread.append((real, text, is_shell))
            climbs = re.search(r"parent\.parent|parents\[|dirname\(.*dirname|pardir", text)
            for near in folder, os.path.dirname(real):
                self._homes.add(near)
                self._bases |= {near, os.path.dirname(near) if climbs else near} - {"/"}
        elif real.endswith(SETTINGS_SUFFIXES) and os.path.getsize(real) <= MOST_SETTINGS_BYTES:
            self._unread.append((real, read_script(real).replace("'", '"'), True))


def _matches(path: str, word: str) -> list[str]:
    """Return what a word that is not itself a file's name may stand for."""
    if os.path.lexists(path) or is_special(path):
        return []
    if glob.has_magic(word):  # Most are regular expressions or arithmetic, such as `.*` and `/*`.
        is_glob = re.search(r"\w\w|\.\w|\w/", word) and not re.match(r"/+[^/]*[*?[]", word)
        is_code = "/" not in word and re.search(r"[] (]$|[ (]|^\w+\[[^]]*$|^\*+\w+$", word)
        return glob.glob(path) if is_glob and not is_code else []
    # The program may add a date or a suffix.
    return glob.glob(glob.escape(path) + "*") if "/" in word.strip("/") else []


def _index(paths: Iterable[str], modules: dict[str, list[str]]) -> None:
    for path in paths:
        if path.endswith(SOURCE_SUFFIXES) and "/site-packages/" not in path:
            folder, _, name = path.rpartition("/")
            stem = name.partition(".")[0]
            is_front = stem in ("__init__", "__main__", "index")
            modules.setdefault(os.path.basename(folder) if is_front else stem, []).append(path)


def _is_script(path: str) -> bool:
    return path.endswith(SOURCE_SUFFIXES) or read_script(path, 2) == "#!"

"""Turns `py:module:function` into the command that runs a worker."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

from aiostream_mr.blocks import BLOCK_BYTES, KIB
from aiostream_mr.errors import SettingsError
from aiostream_mr.job import Job
from aiostream_mr.process.python import python_argv
from aiostream_mr.process.shell.command import Command
from aiostream_mr.references import PREFIX, Reference
from aiostream_mr.shuffle.ordering import Fields
from aiostream_mr.workspace.folder import Workspace

# Reading is a sign of life, so a worker that can time out takes little at a time.
_TIMED_READ_BYTES = 4 * KIB


class Function:
    """A function whose module has been found, but not imported: that is for workers to do."""

    def __init__(self, text: str, role: str, workspace: Workspace) -> None:
        self._text, self._role, self._folder = str(text), role, workspace.folder
        self._home, _, self._name = text.removeprefix(PREFIX).rpartition(":")
        is_file = "/" in self._home or self._home.endswith(".py")
        dotted = self._name if is_file else f"{self._home}.{self._name}"
        if (
            "\0" in text
            or not all(dotted.split("."))
            or not self._name.replace(".", "_").isidentifier()
        ):
            raise SettingsError(
                f"{role}: write py:module:function or py:path/to/file.py:function, not {text!r}"
            )
        extra = workspace.env.get("PYTHONPATH", "").split(os.pathsep)
        self._search_path = (
            *(text.search_path if isinstance(text, Reference) else ()),
            *(os.path.join(self._folder, entry) for entry in ["", *extra]),
            *map(os.path.abspath, sys.path),
        )
        if is_file:
            self._home = os.path.join(".", self._home)  # Workers tell a file by its slash.
            self._sources = [os.path.join(self._folder, self._home)]
            if not os.path.isfile(self._sources[0]):
                raise SettingsError(f"{role}: the file of {text} does not exist")
        else:
            self._sources = self._module_sources()

    def command(self, job: Job, division: Fields) -> Command:
        group_fields = job.group_fields or job.key_fields
        fields = max(job.key_fields, group_fields) if self._role == "mapper" else group_fields
        read_bytes = _TIMED_READ_BYTES if job.timeout else BLOCK_BYTES
        argv = (
            *python_argv("functions.worker"),
            *(self._role, self._home, self._name, division.separator.hex()),
            "csv" if division.is_csv and self._role != "mapper" else "text",
            *(str(fields), str(read_bytes), *self._search_path),
        )
        return Command(self._role, self._text, argv)

    def as_script(self) -> list[str]:
        """Return a command that depends on the same files, for --resume to examine."""
        inside = os.path.join(self._folder, "")
        sources = [source.removeprefix(inside) for source in self._sources]
        return [self._text, *sources, *([] if "/" in self._home else ["-m", self._home])]

    def _module_sources(self) -> list[str]:
        """Return the files of the module and of the packages around it."""
        folders = list(self._search_path)
        sources = []
        for depth, part in enumerate(self._home.split(".")):
            spec = PathFinder.find_spec(part, folders) or (None if depth else _installed(part))
            if spec is None:
                raise SettingsError(f"{self._role}: the module of {self._text} was not found")
            if spec.has_location and spec.origin:
                sources.append(spec.origin)
            folders = list(spec.submodule_search_locations or ())
            if not folders:  # It may still make submodules itself, as `os` does.
                break
        return sources


def _installed(name: str) -> ModuleSpec | None:
    """Find a module that is on no path: a built-in one, or an editable install."""
    specs = (finder.find_spec(name, None) for finder in sys.meta_path)
    return next(filter(None, specs), None)

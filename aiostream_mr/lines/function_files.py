"""Finds the files of `py:module:function`, without importing them."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

from aiostream_mr.errors import SettingsError
from aiostream_mr.references import home_and_name


class Location:
    def __init__(self, text: str, role: str, folder: str, search_path: Sequence[str]) -> None:
        self._text, self._role, self._folder = text, role, folder
        self.home, self.name = home_and_name(text, role)
        if "/" in self.home:
            self._sources = [os.path.join(folder, self.home)]
            if not os.path.isfile(self._sources[0]):
                raise SettingsError(f"{role}: the file of {text} does not exist")
        else:
            self._sources = self._module_sources(list(search_path))

    def as_script(self) -> list[str]:
        """Return a command that depends on the same files, for --resume to examine."""
        inside = os.path.join(self._folder, "")
        sources = [source.removeprefix(inside) for source in self._sources]
        return [self._text, *sources, *([] if "/" in self.home else ["-m", self.home])]

    def _module_sources(self, folders: list[str]) -> list[str]:
        """Return the files of the module and of the packages around it."""
        sources = []
        for depth, part in enumerate(self.home.split(".")):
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

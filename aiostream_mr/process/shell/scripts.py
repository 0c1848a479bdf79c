"""Finds the file that a word names, and what must run it."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from aiostream_mr.errors import SettingsError

_BOM = b"\xef\xbb\xbf"
_HEAD_BYTES = 512


class Launch(NamedTuple):
    argv: tuple[str, ...]
    hint: str = ""  # Worth saying only if the program fails.


class Finder(NamedTuple):
    role: str
    folder: str
    path: str
    shipped: Collection[str]

    def on_path(self, name: str) -> str | None:
        for entry in [""] if "/" in name else self.path.split(os.pathsep):
            file = os.path.join(self.folder, entry, name)
            if os.path.isfile(file) and os.access(file, os.X_OK):
                return file
        return None

    def in_folder(self, word: str) -> str | None:
        """Return the file that word names from the folder, unless a program on PATH comes first."""
        file = os.path.join(self.folder, word)
        if not os.path.isfile(file):
            return None
        wins = "/" in word or word in self.shipped or not self.on_path(word)
        return file if wins or is_script(file) else None

    def launch(self, word: str) -> Launch:
        """Return how to run word, or raise SettingsError if that cannot work."""
        local = self.in_folder(word)
        file = local or self.on_path(word)
        if file is None:
            raise self._not_found(word)
        name = file if local and "/" not in word else word
        head, executable = _head(file), os.access(file, os.X_OK)
        if head.removeprefix(_BOM).startswith(b"#!"):
            interpreter = self._interpreter(word, head.partition(b"\n")[0])
            return Launch((name,) if executable else (*interpreter, file))
        if head and b"\0" not in head:
            hint = f"{word} has no #! line, so it ran under sh. Add one, or name its interpreter."
            return Launch(("/bin/sh", file), hint)
        if executable:
            return Launch((name,))
        if not os.access(file, os.R_OK):
            raise self._error(f"{word} cannot be read: permission denied")
        if not head:
            raise self._error(f"{word} is empty")
        raise self._error(f"{word} is not a script and is not executable; try chmod +x")

    def _interpreter(self, word: str, line: bytes) -> list[str]:
        if line.startswith(_BOM):
            raise self._error(f"{word} has a byte order mark (BOM) before its #! line; remove it")
        if b"\r" in line:
            raise self._error(
                f"the #! line of {word} ends in CR (Windows line ends); convert it with dos2unix"
            )
        text = os.fsdecode(line[2:].partition(b"\0")[0])
        # `env -S` does its own splitting, with quotes.
        words = text.split(maxsplit=1 if re.search(r"env\s+-S", text) else -1)
        if not words:
            raise self._error(f"the #! line of {word} names no interpreter")
        needed = words[:1]
        if words[0].endswith("/env") and words[1:] and not re.search(r"^-|=", words[1]):
            needed.append(words[1])
        for program in needed:
            if not self.on_path(program):
                raise self._error(
                    f"the interpreter {program}, from the #! line of {word}, was not found"
                )
        return words

    def _not_found(self, word: str) -> SettingsError:
        if word and os.path.isdir(os.path.join(self.folder, word)):
            return self._error(f"{word!r} is a folder, not a program")
        if re.fullmatch(r".+\.py:[\w.]+", word):
            return self._error(f"to name a Python function, write py:{word}")
        where = "" if "/" in word else f" on PATH or in {self.folder}"
        return self._error(f"the program {word!r} was not found{where}")

    def _error(self, problem: str) -> SettingsError:
        return SettingsError(f"{self.role}: {problem}")


def is_script(file: str) -> bool:
    return _head(file).removeprefix(_BOM).startswith(b"#!")


def _head(file: str) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read(_HEAD_BYTES)
    except PermissionError:  # A binary may be executable without being readable.
        return b""

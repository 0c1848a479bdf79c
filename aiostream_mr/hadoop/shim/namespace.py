"""Which file a path means. Whatever is on "HDFS" is under one root, and stays there."""

import os
import re
import stat
from collections.abc import Iterator
from typing import NamedTuple

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.paths import URI_START, is_glob
from aiostream_mr.hadoop.properties import user_name
from aiostream_mr.storage.globs import HADOOP, brace_choices, glob_expression

MISSING = "No such file or directory"
_ESCAPE = re.compile(r"(?s)\\(.)")


class PathError(SettingsError):
    def __init__(self, shown: str, problem: str) -> None:
        super().__init__(shown, problem)
        self.shown, self.problem = shown, problem

    def _text(self) -> str:
        return f"`{self.shown}': {self.problem}"


def scheme_of(text: str) -> str | None:
    return uri[1].lower() if (uri := URI_START.match(text)) else None


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class Item(NamedTuple):
    """A file or folder, which may not exist."""

    shown: str  # In the form that the user typed.
    path: str  # Absolute, with no `..`.
    root: str | None  # What it must stay inside. None on the local disk.

    @property
    def name(self) -> str:
        return "" if self.path == self.root else os.path.basename(self.path)

    def child(self, name: str) -> "Item":
        shown = name if self.shown == "." else os.path.join(self.shown, name)
        return Item(shown, os.path.join(self.path, name), self.root)

    def entry(self) -> str:
        """Return the path for acting on the entry itself, even if it is a link."""
        folder, name = os.path.split(self.path)
        return self.path if self.path == self.root else os.path.join(self._real(folder), name)

    def target(self) -> str:
        """Return the path for reading or writing what the entry holds or leads to."""
        real = self._real(self.path)
        return real if self.root else self.path  # /dev/stdin has no real path to open.

    def exists(self) -> bool:
        return os.path.lexists(self.entry())

    def is_folder(self) -> bool:
        return os.path.isdir(self.target())

    def is_link(self) -> bool:
        return os.path.islink(self.entry())

    def status(self) -> os.stat_result:
        """A link that leads nowhere, or out of the root, is described as itself."""
        entry = self.entry()
        status = os.lstat(entry)
        if stat.S_ISLNK(status.st_mode):
            try:
                return os.stat(self.target())
            except (OSError, PathError):
                pass
        return status

    def children(self) -> list["Item"]:
        return [self.child(name) for name in sorted(os.listdir(self.target()), key=os.fsencode)]

    def _real(self, path: str) -> str:
        real = os.path.realpath(path)
        # A loop of links stops `realpath` short, and can leave a later link unresolved.
        if self.root and not (is_within(real, self.root) and os.path.realpath(real) == real):
            raise PathError(self.shown, "A symbolic link leads out of the file system")
        return real


class Namespace:
    def __init__(self, root: str, default: str) -> None:
        """root is a real path. default is the URI of the file system for paths with no scheme."""
        scheme = "file" if default == "local" else scheme_of(default) or "hdfs"
        if scheme not in ("file", "hdfs"):
            raise SettingsError(f"the default file system must be hdfs: or file:, not {scheme}:")
        self.root, self.default_scheme = root, scheme
        self.home = os.path.join(root, "user", user_name())

    def item(self, text: str, local: bool = False) -> Item:
        """Take text literally. With `local`, it is on the local disk unless it says otherwise."""
        if not text:
            raise SettingsError("Can not create a Path from an empty string")
        uri = URI_START.match(text)
        prefix, path = (uri[0], text[uri.end() :] or "/") if uri else ("", text)
        scheme = scheme_of(text) or ("file" if local else self.default_scheme)
        path = os.path.normpath(re.sub("^/+", "/", path))
        # A folder named `file:` must not become a scheme.
        if not uri and URI_START.match(f"{path}/"):
            path = f"./{path}"
        if scheme == "file":
            if not re.fullmatch("(?i)(file:(//(localhost)?)?)?", prefix):
                raise PathError(text, "Wrong FS, expected: file:///")
            return Item(prefix + path, os.path.abspath(path), None)
        if scheme != "hdfs":
            raise PathError(text, f'No FileSystem for scheme "{scheme}"')
        typed = text[len(prefix) :]
        start = "" if typed.startswith("/") or uri else os.path.relpath(self.home, self.root)
        inside = os.path.normpath(os.path.join(start, typed.lstrip("/")))
        if inside.split("/")[0] == "..":
            raise PathError(text, "Invalid path name: it leads out of the file system")
        item = Item(prefix + path, os.path.normpath(os.path.join(self.root, inside)), self.root)
        if path == ".":
            self.provide_home(item)
        return item

    def provide_home(self, folder: Item) -> None:
        """The home folder appears when it is needed, since many scripts begin by making it."""
        if folder.path == self.home:
            os.makedirs(folder.target(), exist_ok=True)

    def glob(self, text: str, local: bool = False) -> list[Item]:
        """Return what exists and matches, hidden or not."""
        choices = brace_choices(text, HADOOP)
        found = {item for choice in choices for item in self._matches(choice, local)}
        if not found and (literal := self.item(text, local)).exists():
            return [literal]
        return sorted(found, key=lambda item: os.fsencode(item.path))

    def expand(self, text: str) -> list[Item]:
        """For what may yet be made: a glob must match, but a plain path need not exist."""
        found = self.glob(text)
        if not found and is_glob(_ESCAPE.sub("", text)):
            raise PathError(text, MISSING)
        return found or [self.item(_ESCAPE.sub(r"\1", text))]

    def destination(self, text: str) -> Item:
        first, *others = self.expand(text)
        if others:
            raise PathError(text, "Too many matches")
        return first

    def _matches(self, pattern: str, local: bool) -> Iterator[Item]:
        whole = self.item(pattern, local)
        uri = URI_START.match(whole.shown)
        prefix = uri[0] if uri else ""
        parts = whole.shown[len(prefix) :].split("/")
        plain = next((n for n, part in enumerate(parts) if is_glob(part)), len(parts))
        start = self.item(prefix + "".join(f"{part}/" for part in parts[:plain]) or ".", local)
        return _below(start, parts[plain:])


def _below(item: Item, parts: list[str]) -> Iterator[Item]:
    """Unlike `globs.matches`, this refuses a link out of the root before it lists anything."""
    if not parts:
        if item.exists():
            yield item
    elif not is_glob(parts[0]):
        yield from _below(item.child(parts[0]), parts[1:])
    elif item.is_folder():
        expression = glob_expression(parts[0], HADOOP)
        for child in item.children():
            if expression.fullmatch(child.name):
                yield from _below(child, parts[1:])

"""A job's paths, as the shim sees them."""

import os
import re

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.paths import Kind, local_path
from aiostream_mr.hadoop.shim.namespace import Item, Namespace, PathError, scheme_of
from aiostream_mr.storage.files import HIDDEN
from aiostream_mr.storage.globs import HADOOP, brace_choices


class JobPaths:
    def __init__(self, namespace: Namespace, overwrites: bool) -> None:
        self._namespace, self._overwrites = namespace, overwrites
        self._typed = {namespace.root: "/", _escaped(namespace.root): "/"}

    def locate(self, text: str, kind: Kind) -> str:
        default = "file" if kind == "file" else self._namespace.default_scheme
        if not text or (scheme_of(text) or default) != "hdfs":
            return self._elsewhere(text, kind)
        try:
            item = self._namespace.item(text)
            path = self._output(item) if kind == "output" else self._source(item, kind)
        except OSError as error:
            raise PathError(text, error.strerror or str(error)) from None
        self._typed[item.path] = self._typed[path] = item.shown
        return path

    def as_typed(self, message: str) -> str:
        """Put the paths that the user typed in place of their real locations."""

        def typed(match: re.Match[str]) -> str:
            shown = self._typed[match[1]]
            return shown.rstrip("/") + "/" if match[2] else shown

        places = "|".join(map(re.escape, sorted(self._typed, key=len, reverse=True)))
        return re.sub(rf"({places})(?:(/)|(?![\w-]))", typed, message)

    def _elsewhere(self, text: str, kind: Kind) -> str:
        path = local_path(text, kind)
        if kind == "output" and self._overwrites and (scheme_of(path) or os.path.lexists(path)):
            raise SettingsError(
                f"--overwrite would delete {text}, which is outside the shim's root; "
                "move it away first, or choose another output"
            )
        return path

    def _output(self, item: Item) -> str:
        if item.target() == item.root:
            raise PathError(item.shown, "The root cannot be a job's output")
        return item.path

    def _source(self, item: Item, kind: Kind) -> str:
        """Check all that the job could read. Return a glob in which only the user's part is one."""
        root = self._namespace.root
        inside = item.path.removeprefix(root)
        if any(".." in choice.split("/") for choice in brace_choices(inside, HADOOP)):
            raise PathError(item.shown, "Invalid path name: `..` cannot come from braces")
        matches = self._namespace.glob(f"hdfs://{inside}")
        seen: set[str] = set()
        for match in matches:
            _check_links(match, seen, skipped=HIDDEN if kind == "input" else ())
        if kind != "input" and item.exists():  # A shipped file's name is tried literally first.
            _check_links(item, seen, skipped=())
            return item.path
        is_literal = [match.path for match in matches] == [item.path]
        return _escaped(item.path) if is_literal else _escaped(root) + inside


def _escaped(path: str) -> str:
    return re.sub(r"[\\*?[\]{}]", r"\\\g<0>", path)


def _check_links(item: Item, seen: set[str], skipped: tuple[str, ...]) -> None:
    """Raise PathError if item, or anything in it, leads out of the root."""
    real = item.target()
    if real in seen or not os.path.isdir(real):
        return
    seen.add(real)
    with os.scandir(real) as entries:
        names = [entry.name for entry in entries if entry.is_symlink() or entry.is_dir()]
    for name in names:
        if not name.startswith(skipped):
            _check_links(item.child(name), seen, skipped)

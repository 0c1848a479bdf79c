"""Expands globs."""

import os
import re
from collections.abc import Iterator

from aiostream_mr.storage.files import HIDDEN, Root, is_folder, list_folder, name_exists


def split_pattern(pattern: str, folder: Root) -> tuple[str, list[str]]:
    """Return where matching starts, and the parts to match below there."""
    start = re.match("/?" if isinstance(folder, str) else ".*?:///?", pattern)
    base = start[0] if start else ""
    return base, [part for part in pattern[len(base) :].split("/") if part]


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def matches(base: str, parts: list[str], folder: Root) -> Iterator[str]:
    """Match parts below base. Unlike `glob`, this reports a folder that it cannot list."""
    if not parts:
        if name_exists(base, folder):
            yield base or "."
    elif not is_glob(parts[0]):
        yield from matches(os.path.join(base, parts[0]), parts[1:], folder)
    elif is_folder(base, folder):
        yield from _matches_among_entries(base, parts[0], parts[1:], folder)


def _matches_among_entries(base: str, part: str, rest: list[str], folder: Root) -> Iterator[str]:
    from fnmatch import fnmatchcase

    if part == "**":
        yield from matches(base, rest or ["*"], folder)
    for entry in list_folder(base, folder, hidden=part.startswith(HIDDEN)):
        name = os.path.join(base, entry.name)
        if part != "**":
            if fnmatchcase(entry.name, part):
                yield from matches(name, rest, folder) if rest else [name]
        elif entry.is_dir(follow_symlinks=False):  # Links could lead round in a circle.
            yield from _matches_among_entries(name, part, rest, folder)

"""From what the user typed after `--input` to a list of files."""

import os
import stat
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aiostream_mr.errors import InputError

STDIN = "/dev/stdin"
HIDDEN = ("_", ".")


class InputFile(NamedTuple):
    path: str  # Absolute.
    name: str  # As typed, for messages.
    size: int | None  # None for what must be read once from start to end, such as a pipe.


ITERABLE = InputFile("", "<iterable>", None)  # Bytes that the caller hands over.


def find_inputs(patterns: Sequence[str], folder: str) -> list[InputFile]:
    """Expand files, folders and globs, which are relative to folder."""
    folder = os.path.abspath(folder)
    files: list[InputFile] = []
    for pattern in patterns:
        try:
            files += _expand(pattern, folder)
        except OSError as error:
            raise unreadable(pattern, error) from None
    return files


def unreadable(name: str, error: OSError) -> InputError:
    return InputError(name, f"cannot be read: {error.strerror or error}")


def _expand(pattern: str, folder: str) -> list[InputFile]:
    if not pattern or "\0" in pattern:
        raise InputError(repr(pattern), "is not a file name")
    if pattern == STDIN or (pattern == "-" and not os.path.lexists(os.path.join(folder, "-"))):
        return [InputFile(STDIN, STDIN, None)]
    if not _is_glob(pattern) or os.path.lexists(os.path.join(folder, pattern)):
        return list(_files_at(pattern, folder, recursive=False))
    parts = [part for part in pattern.split("/") if part]
    if pattern.endswith("/"):
        parts.append("")  # Only a folder has this entry.
    matches = set(_matches("/" if pattern.startswith("/") else "", parts, folder))
    if not matches:
        raise InputError(pattern, "matches no file")
    files = {file for name in matches for file in _files_at(name, folder, "**" in parts)}
    return sorted(files, key=lambda file: os.fsencode(file.name))


def _is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def _matches(base: str, parts: list[str], folder: str) -> Iterator[str]:
    """Match parts below base. Unlike `glob`, this reports a folder that it cannot list."""
    path = os.path.join(folder, base)
    if not parts:
        if path_exists(path):
            yield base or "."
    elif not _is_glob(parts[0]):
        yield from _matches(os.path.join(base, parts[0]), parts[1:], folder)
    elif os.path.isdir(path):
        yield from _matches_among_entries(base, parts[0], parts[1:], folder)


def _matches_among_entries(base: str, part: str, rest: list[str], folder: str) -> Iterator[str]:
    from fnmatch import fnmatchcase

    if part == "**":
        yield from _matches(base, rest or ["*"], folder)
    for entry in list_folder(base, folder, hidden=part.startswith(HIDDEN)):
        name = os.path.join(base, entry.name)
        if part != "**":
            if fnmatchcase(entry.name, part):
                yield from _matches(name, rest, folder) if rest else [name]
        elif entry.is_dir(follow_symlinks=False):  # Links could lead round in a circle.
            yield from _matches_among_entries(name, part, rest, folder)


def path_exists(path: str) -> bool:
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def list_folder(name: str, folder: str, hidden: bool = False) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(os.path.join(folder, name)) as entries:
            return [entry for entry in entries if hidden or not entry.name.startswith(HIDDEN)]
    except OSError as error:
        raise unreadable(name or ".", error) from None


def _files_at(name: str, folder: str, recursive: bool) -> Iterator[InputFile]:
    """Yield the file called name, or the entries of the folder called name."""
    if file := describe_file(name, folder):
        yield file
        return
    for entry in sorted(list_folder(name, folder), key=lambda entry: os.fsencode(entry.name)):
        inner = os.path.join(name, entry.name)
        if file := describe_file(inner, folder):
            yield file
        elif not recursive:
            everything = os.path.join(name, "**")
            raise InputError(inner, f"is a subfolder; to read subfolders too, give '{everything}'")


def describe_file(name: str, folder: str) -> InputFile | None:
    """Return None for a folder."""
    path = os.path.join(folder, name)
    if ".." not in path.split("/"):  # After a link, `..` is not the folder that it seems to be.
        path = os.path.normpath(path) + "/" * name.endswith("/")
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return None
        if not os.access(path, os.R_OK):
            raise InputError(name, "cannot be read: Permission denied")
        return InputFile(path, name, status.st_size if _size_is_true(path, status) else None)
    except FileNotFoundError:
        problem = "is a broken link" if os.path.islink(path) else "no such file or folder"
        raise InputError(name, problem) from None
    except OSError as error:
        raise unreadable(name, error) from None


def _size_is_true(path: str, status: os.stat_result) -> bool:
    # /proc and /sys, which have no storage, make their files' sizes up.
    return stat.S_ISREG(status.st_mode) and bool(status.st_blocks or os.statvfs(path).f_blocks)

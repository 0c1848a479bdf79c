"""From what the user typed after `--input` to a list of files."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from aiostream_mr.errors import InputError
from aiostream_mr.urls import is_remote, without_file_scheme

if TYPE_CHECKING:
    from aiostream_mr.formats.remote_tree import RemoteEntry, RemoteTree

# What names are looked up in: the folder that relative ones start from, or a URL's filesystem.
Root: TypeAlias = "str | RemoteTree"

STDIN = "/dev/stdin"
HIDDEN = ("_", ".")


class Remote(NamedTuple):
    """All that any machine needs to read a remote file, as it was when it was found."""

    url: str  # Any on its filesystem. This and the key may hold credentials.
    key: str
    version_field: str  # Such as "ETag". Empty if the driver tells only sizes.
    version: str

    def __repr__(self) -> str:
        return f"Remote({self.version_field}={self.version})"


class InputFile(NamedTuple):
    path: str  # Absolute, or a URL with no credentials.
    name: str  # As typed, for messages.
    size: int | None  # None for what must be read once from start to end, such as a pipe.
    remote: Remote | None = None


ITERABLE = InputFile("", "<iterable>", None)  # Bytes that the caller hands over.


def find_inputs(patterns: Sequence[str], folder: str) -> list[InputFile]:
    """Expand files, folders and globs, which are relative to folder."""
    folder = os.path.abspath(folder)
    files: list[InputFile] = []
    for pattern in patterns:
        try:
            files += _expand(*rooted(without_file_scheme(pattern), folder))
        except OSError as error:
            raise unreadable(pattern, error) from None
    return files


def rooted(pattern: str, folder: str) -> tuple[str, Root]:
    """Return the name to look up for a path or URL, and where."""
    if not is_remote(pattern):
        return pattern, folder
    from aiostream_mr.formats.remote_tree import RemoteTree

    tree = RemoteTree(pattern)
    return tree.pattern, tree


def split_pattern(pattern: str, folder: Root) -> tuple[str, list[str]]:
    """Return where matching starts, and the parts to match below there."""
    start = re.match("/?" if isinstance(folder, str) else ".*?:///?", pattern)
    base = start[0] if start else ""
    return base, [part for part in pattern[len(base) :].split("/") if part]


def unreadable(name: str, error: OSError) -> InputError:
    return InputError(name, f"cannot be read: {error.strerror or error}")


def _expand(pattern: str, folder: Root) -> list[InputFile]:
    if not pattern or "\0" in pattern:
        raise InputError(repr(pattern), "is not a file name")
    if pattern == STDIN or (pattern == "-" and not _is_there("-", folder)):
        return [InputFile(STDIN, STDIN, None)]
    if not is_glob(pattern) or _is_there(pattern, folder):
        return list(_files_at(pattern, folder, recursive=False))
    base, parts = split_pattern(pattern, folder)
    if pattern.endswith("/"):
        parts.append("")  # Only a folder has this entry.
    matches = set(_matches(base, parts, folder))
    if not matches:
        raise InputError(pattern, "matches no file")
    files = {file for name in matches for file in _files_at(name, folder, "**" in parts)}
    return sorted(files, key=lambda file: os.fsencode(file.name))


def _is_there(name: str, folder: Root) -> bool:
    if isinstance(folder, str):
        return os.path.lexists(os.path.join(folder, name))
    try:
        return folder.exists(name)
    except InputError:  # A server may refuse to be asked about a glob.
        return False


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def _matches(base: str, parts: list[str], folder: Root) -> Iterator[str]:
    """Match parts below base. Unlike `glob`, this reports a folder that it cannot list."""
    if not parts:
        if name_exists(base, folder):
            yield base or "."
    elif not is_glob(parts[0]):
        yield from _matches(os.path.join(base, parts[0]), parts[1:], folder)
    elif is_folder(base, folder):
        yield from _matches_among_entries(base, parts[0], parts[1:], folder)


def _matches_among_entries(base: str, part: str, rest: list[str], folder: Root) -> Iterator[str]:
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


def name_exists(name: str, folder: Root) -> bool:
    if isinstance(folder, str):
        return path_exists(os.path.join(folder, name))
    return folder.is_folder(name) if name.endswith("/") else folder.exists(name)


def is_folder(name: str, folder: Root) -> bool:
    if isinstance(folder, str):
        return os.path.isdir(os.path.join(folder, name))
    return folder.is_folder(name)


def path_exists(path: str) -> bool:
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def list_folder(
    name: str, folder: Root, hidden: bool = False
) -> "Sequence[os.DirEntry[str] | RemoteEntry]":
    if not isinstance(folder, str):
        return [each for each in folder.entries(name) if hidden or not each.name.startswith(HIDDEN)]
    try:
        with os.scandir(os.path.join(folder, name)) as entries:
            return [entry for entry in entries if hidden or not entry.name.startswith(HIDDEN)]
    except OSError as error:
        raise unreadable(name or ".", error) from None


def _files_at(name: str, folder: Root, recursive: bool) -> Iterator[InputFile]:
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


def describe_file(name: str, folder: Root) -> InputFile | None:
    """Return None for a folder."""
    if not isinstance(folder, str):
        return folder.describe(name)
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

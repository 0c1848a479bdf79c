"""Describes files and lists folders, whether they are local or remote."""

import os
import stat
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from zlib import crc32

from aiostream_mr.errors import InputError
from aiostream_mr.formats.codecs.signatures import HEAD_BYTES, packing_of
from aiostream_mr.urls import is_remote

if TYPE_CHECKING:
    from aiostream_mr.storage.remote_tree import RemoteEntry, RemoteTree

# What names are looked up in: the folder that relative ones start from, or a URL's filesystem.
Root: TypeAlias = "str | RemoteTree"

STDIN = "/dev/stdin"
HIDDEN = ("_", ".")
EDGE_BYTES = 4096


class Remote(NamedTuple):
    """All that any machine needs to read a remote file, as it was when it was found."""

    url: str  # Any on its filesystem. This and the key may hold credentials.
    key: str
    version_field: str  # Such as "ETag". Empty if the driver tells only sizes.
    version: str

    def __repr__(self) -> str:
        return f"Remote({self.version_field}={self.version})"


class Snapshot(NamedTuple):
    """Enough of a local file, as it was found, to tell a rewrite from an append."""

    inode: int
    modified_ns: int
    edges_crc: int  # Of its first and last bytes.


class Member(NamedTuple):
    """Where a file lies in a zip archive."""

    archive: "InputFile"
    offset: int
    stored_bytes: int
    method: int
    crc: int


class InputFile(NamedTuple):
    path: str  # Absolute, or a URL with no credentials. A member's goes on from its archive's.
    name: str  # As typed, for messages.
    size: int | None  # None for what must be read once from start to end, such as a pipe.
    remote: Remote | None = None
    snapshot: Snapshot | None = None
    member: Member | None = None
    packing: str | None = None  # As `packing_of` names it. None until its first bytes are seen.

    @property
    def stored(self) -> "InputFile":
        """The file itself, or the archive that holds it."""
        return self.member.archive if self.member else self


ITERABLE = InputFile("", "<iterable>", None)  # Bytes that the caller hands over.


def rooted(pattern: str, folder: str) -> tuple[str, Root]:
    """Return the name to look up for a path or URL, and where."""
    if not is_remote(pattern):
        return pattern, folder
    from aiostream_mr.storage.remote_tree import RemoteTree

    tree = RemoteTree(pattern)
    return tree.pattern, tree


def unreadable(name: str, error: OSError) -> InputError:
    return InputError(name, f"cannot be read: {error.strerror or error}")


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
        if _size_is_true(path, status):
            return _describe_regular(path, name)
        if not os.access(path, os.R_OK):
            raise InputError(name, "cannot be read: Permission denied")
        return InputFile(path, name, None)
    except FileNotFoundError:
        problem = "is a broken link" if os.path.islink(path) else "no such file or folder"
        raise InputError(name, problem) from None
    except OSError as error:
        raise unreadable(name, error) from None


def _describe_regular(path: str, name: str) -> InputFile:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        status = os.fstat(descriptor)
        edges = read_edges(descriptor, status.st_size)
    finally:
        os.close(descriptor)
    snapshot = Snapshot(status.st_ino, status.st_mtime_ns, crc32(edges))
    packing = packing_of(edges[:HEAD_BYTES], name)
    return InputFile(path, name, status.st_size, snapshot=snapshot, packing=packing)


def read_edges(descriptor: int, size: int) -> bytes:
    """Return the start and the end of a file's first size bytes."""
    if size <= 2 * EDGE_BYTES:
        return os.pread(descriptor, size, 0)
    return os.pread(descriptor, EDGE_BYTES, 0) + os.pread(descriptor, EDGE_BYTES, size - EDGE_BYTES)


def _size_is_true(path: str, status: os.stat_result) -> bool:
    # /proc and /sys, which have no storage, make their files' sizes up.
    return stat.S_ISREG(status.st_mode) and bool(status.st_blocks or os.statvfs(path).f_blocks)

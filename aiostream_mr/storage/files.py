"""What is known about an input file, and how local ones are listed and described."""

import os
import re
import stat
import sys
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

from aiostream_mr.blocks import MIB
from aiostream_mr.errors import InputError
from aiostream_mr.formats.codecs.signatures import HEAD_BYTES, packing_of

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


def unreadable(name: str, error: OSError) -> InputError:
    return InputError(name, f"cannot be read: {error.strerror or error}")


class LocalTree:
    """Lists and describes local files, as RemoteTree does remote ones."""

    def __init__(self, folder: str) -> None:
        self.folder = folder  # Where relative names start.

    def exists(self, name: str) -> bool:
        try:
            os.lstat(os.path.join(self.folder, name))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def is_folder(self, name: str) -> bool:
        return os.path.isdir(os.path.join(self.folder, name))

    def entries(self, name: str) -> Sequence[os.DirEntry[str]]:
        try:
            return list(os.scandir(os.path.join(self.folder, name)))
        except OSError as error:
            raise unreadable(name or ".", error) from None

    def describe(self, name: str) -> InputFile | None:
        """Return None for a folder."""
        path = os.path.join(self.folder, name)
        if ".." not in path.split("/"):  # After a link, `..` may lead elsewhere.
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


def is_special(path: str) -> bool:
    """Tell names such as /dev/stdin, which lead to different files in different processes."""
    return bool(re.match(r"/+(?:dev(?!/shm(?:/|$))|proc|sys)(?:/|$)", os.path.abspath(path)))


def read_script(path: str, most_characters: int = MIB) -> str:
    """Return the start of a file that may be a large binary, or nothing if it cannot be read."""
    if is_special(path) or not os.path.isfile(path):  # A pipe could block, or be the job's input.
        return ""
    try:
        with open(path, encoding=sys.getfilesystemencoding(), errors="surrogateescape") as file:
            return file.read(most_characters)
    except OSError:
        return ""


def read_edges(descriptor: int, size: int) -> bytes:
    """Return the start and the end of a file's first size bytes."""
    if size <= 2 * EDGE_BYTES:
        return os.pread(descriptor, size, 0)
    return os.pread(descriptor, EDGE_BYTES, 0) + os.pread(descriptor, EDGE_BYTES, size - EDGE_BYTES)


def _size_is_true(path: str, status: os.stat_result) -> bool:
    # /proc and /sys, which have no storage, make their files' sizes up.
    return stat.S_ISREG(status.st_mode) and bool(status.st_blocks or os.statvfs(path).f_blocks)

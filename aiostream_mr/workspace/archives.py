"""Unpacks tar and zip archives, writing nothing outside the folder given."""

import lzma
import os
import shutil
import stat
import struct
import tarfile
import zipfile
import zlib
from typing import IO

from aiostream_mr.blocks import MIB
from aiostream_mr.errors import SettingsError

ZIP_SUFFIXES = (".zip", ".jar", ".whl", ".egg")
LONGEST_LINK_BYTES = 4096
# zipfile raises RuntimeError for encrypted members and unknown methods.
ARCHIVE_ERRORS = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)


def unpack(archive: str, folder: str) -> None:
    """Make folder, and fill it."""
    try:
        tree = _Tree(folder)
        (_unzip if archive.lower().endswith(ZIP_SUFFIXES) else _untar)(archive, tree)
        tree.make_links()
    except ARCHIVE_ERRORS as error:
        raise SettingsError(f"the archive {archive} cannot be unpacked: {error}") from None


class _Tree:
    """Symbolic links are made last, so that no member can be written through one."""

    def __init__(self, folder: str) -> None:
        os.mkdir(folder)
        self._root = os.path.realpath(folder)
        self._links: dict[str, str] = {}

    def add_folder(self, name: str) -> None:
        os.makedirs(self._path(name), exist_ok=True)

    def add_file(self, name: str, content: IO[bytes], mode: int, time: float | None = None) -> None:
        path = self._vacated(name)
        with open(path, "xb") as file:
            shutil.copyfileobj(content, file, MIB)
        os.chmod(path, mode & 0o755 | 0o600)
        if time is not None:
            os.utime(path, (time, time))

    def add_hard_link(self, name: str, original: str) -> None:
        if original in self._links:
            self.add_link(name, self._links[original])
        elif self._path(name) != self._path(original):
            os.link(self._path(original), self._vacated(name))

    def add_link(self, name: str, target: str) -> None:
        """The target may be anywhere, as a virtual environment's interpreter is."""
        self._links[name] = target

    def make_links(self) -> None:
        for name, target in self._links.items():
            parent = os.path.dirname(self._path(name))
            if os.path.realpath(parent) != parent or os.path.isdir(self._path(name)):
                raise ValueError(f"it has members inside a link, at {name}")
            os.symlink(target, self._vacated(name))

    def _path(self, name: str) -> str:
        path = os.path.normpath(os.path.join(self._root, name))
        if os.path.commonpath([path, self._root]) != self._root:
            raise ValueError(f"its member {name} would be outside its folder")
        return path

    def _vacated(self, name: str) -> str:
        path = self._path(name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if os.path.lexists(path):  # Of two members with one name, the later wins.
            os.unlink(path)
        return path


def _unzip(path: str, tree: _Tree) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename.endswith("/"):
                tree.add_folder(member.filename)
                continue
            mode = member.external_attr >> 16 or 0o755  # A jar records no modes.
            with archive.open(member) as content:
                if stat.S_ISLNK(mode):
                    tree.add_link(member.filename, os.fsdecode(content.read(LONGEST_LINK_BYTES)))
                else:
                    tree.add_file(member.filename, content, mode)


def _untar(path: str, tree: _Tree) -> None:
    if not tarfile.is_tarfile(path):
        raise ValueError("it is not a tar file, and its name does not end in .zip or .jar")
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isdir():
                tree.add_folder(member.name)
            elif member.issym():
                tree.add_link(member.name, member.linkname)
            elif member.islnk():
                tree.add_hard_link(member.name, member.linkname)
            elif content := archive.extractfile(member):
                tree.add_file(member.name, content, member.mode, member.mtime)
        _check_end(archive)


def _check_end(archive: tarfile.TarFile) -> None:
    """tarfile takes a damaged header for the end, and stops short of a codec's checksum."""
    stream = archive.fileobj
    assert stream is not None
    stream.seek(archive.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise ValueError(f"it is damaged or cut short at offset {archive.offset}")
    while stream.read(MIB):
        pass

"""Reads a zip or a tar as a folder of its members, without unpacking it."""

import io
import os
import stat
import struct
import tarfile
import threading
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import IO, Self, cast

from aiostream_mr.blocks import BLOCK_BYTES, Feed, FileBlock, in_memory
from aiostream_mr.errors import InputError, Stopped
from aiostream_mr.formats.codecs.signatures import ZIP
from aiostream_mr.input.decoding import unpacked
from aiostream_mr.input.records import RecordReader
from aiostream_mr.storage.files import InputFile, Member
from aiostream_mr.storage.globs import is_marker
from aiostream_mr.storage.reading import read_file
from aiostream_mr.workspace.archives import ARCHIVE_ERRORS

MOST_NESTING = 4
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of two fields that follow it.
_IS_ENCRYPTED = 1
_DOCUMENT_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}


def zip_members(archive: InputFile, notice: Callable[[str], None]) -> list[InputFile]:
    """List the files in a zip that can be read at any offset."""
    with _blaming(archive.name), zipfile.ZipFile(_RandomAccess(archive)) as listing:
        entries = listing.infolist()
    if any(entry.filename in _DOCUMENT_PARTS for entry in entries):
        remedy = "save it as CSV or text, or give it to the mapper with --input-format raw"
        raise InputError(archive.name, f"is a spreadsheet or an office document; {remedy}")
    files = []
    for entry in entries:
        if entry.filename.endswith("/") or _is_litter(entry.filename):
            continue
        member = Member(
            archive, entry.header_offset, entry.compress_size, entry.compress_type, entry.CRC
        )
        file = _inside(archive, entry.filename)._replace(size=entry.file_size, member=member)
        if entry.flag_bits & _IS_ENCRYPTED:
            raise InputError(file.name, "is encrypted; pipe it through unzip -p")
        if stat.S_ISLNK(entry.external_attr >> 16):
            notice(f"{file.name} is a symbolic link, so it is left out")
        else:
            files.append(file)
    if not files:
        raise InputError(archive.name, "is an archive with no file to read")
    return files


def read_member(
    file: InputFile, start: int, length: int | None, stop: threading.Event
) -> Generator[memoryview | FileBlock, None, None]:
    assert file.member is not None and file.size is not None
    archive, offset, stored_bytes, method, crc = file.member
    entry = zipfile.ZipInfo(os.path.basename(file.path))
    entry.compress_type, entry.compress_size = method, stored_bytes
    entry.file_size, entry.CRC = file.size, crc
    with _blaming(file.name):
        header = _RandomAccess(archive)
        header.seek(offset)
        offset += _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(header.read(_LOCAL_HEADER.size)))
        if offset + stored_bytes > (archive.size or 0):
            raise EOFError("it runs past the end of the archive")
    with closing(read_file(archive, offset, stored_bytes, stop)) as stored:
        with _blaming(file.name):
            content = zipfile.ZipExtFile(cast(IO[bytes], _Forward(stored)), "r", entry)
        records = RecordReader(_blocks_of(content, file.name, stop))
        records.skip(start)
        yield from records.rest() if length is None else records.take_bytes(length)


class Unpacker:
    """Reads archives that can be read only from their start."""

    def __init__(
        self, new_path: Callable[[], str], notice: Callable[[str], None], stop: threading.Event
    ) -> None:
        self.new_path, self.notice, self.stop = new_path, notice, stop

    def members(
        self, archive: InputFile, kind: str, feed: Feed, depth: int = 1
    ) -> Iterator[tuple[InputFile, Feed]]:
        """Yield each file with its decompressed bytes, which last until the next is asked for."""
        if depth > MOST_NESTING:
            raise InputError(archive.name, f"lies inside more than {MOST_NESTING} archives")
        for file, raw in (
            self._in_zip(archive, feed) if kind == ZIP else self._in_tar(archive, feed)
        ):
            inner_kind, content = unpacked(raw, file.name, self.stop)
            if inner_kind:
                yield from self.members(file, inner_kind, content, depth + 1)
            else:
                yield file, content

    def _in_zip(self, archive: InputFile, feed: Feed) -> Iterator[tuple[InputFile, Feed]]:
        """A zip lists its members at its end, so it is first copied to a scratch file."""
        with open(path := self.new_path(), "xb") as copy:
            copy.writelines(in_memory(feed))
            size = copy.tell()
        try:
            for file in zip_members(InputFile(path, archive.name, size), self.notice):
                shown = _inside(archive, file.path.removeprefix(path))
                yield shown, read_member(file, 0, None, self.stop)
        finally:
            os.unlink(path)

    def _in_tar(self, archive: InputFile, feed: Feed) -> Iterator[tuple[InputFile, Feed]]:
        has_files = False
        for entry, content in _tar_entries(feed, archive.name):
            file = _inside(archive, entry.name)
            if _is_litter(entry.name):
                continue
            if entry.islnk():
                remedy = "unpack the archive, or make it with tar --hard-dereference"
                raise InputError(file.name, f"is a hard link to an earlier member; {remedy}")
            if entry.issym():
                self.notice(f"{file.name} is a symbolic link, so it is left out")
            elif content:
                has_files = True
                yield file, _blocks_of(content, file.name, self.stop)
        if not has_files:
            raise InputError(archive.name, "is an archive with no file to read")


def _tar_entries(feed: Feed, name: str) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    has_ended = False

    class Checked(tarfile.TarInfo):
        """tarfile would take a damaged header, or a missing one, for the end."""

        @classmethod
        def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
            nonlocal has_ended
            try:
                entry = super().fromtarfile(tar)
            except tarfile.HeaderError as error:
                kind = type(error).__name__
                has_ended = kind == "EOFHeaderError" or (has_ended and kind == "EmptyHeaderError")
                if not has_ended:
                    raise InputError(name, f"is a damaged or truncated tar: {error}") from None
                raise
            has_ended = False
            return entry

    source = cast(IO[bytes], _Forward(feed))
    with _blaming(name):
        # Reading past the zeros finds archives that were joined, and the codec's checksum.
        tar = tarfile.TarFile(fileobj=source, tarinfo=Checked, ignore_zeros=True)
    while True:
        with _blaming(name):
            if not (entry := tar.next()):
                return
        tar.members.clear()  # type: ignore[attr-defined]
        yield entry, tar.extractfile(entry) if entry.isfile() else None


def _is_litter(name: str) -> bool:
    """Tell whether this is a file that Finder, Hadoop or the like left beside the data."""
    parts = [part for part in name.split("/") if part not in (".", "..")]
    litter = ("__MACOSX", "Thumbs.db", "desktop.ini")
    return any(part.startswith(".") or part in litter or is_marker(part) for part in parts)


def _inside(archive: InputFile, name: str) -> InputFile:
    name = "/".join(part for part in name.split("/") if part not in ("", "."))
    return InputFile(f"{archive.path}/{name}", f"{archive.name}/{name}", None, archive.remote)


def _blocks_of(content: IO[bytes] | io.BufferedIOBase, name: str, stop: threading.Event) -> Feed:
    with _blaming(name):
        for data in iter(partial(content.read, BLOCK_BYTES), b""):
            if stop.is_set():
                raise Stopped
            yield memoryview(data)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ARCHIVE_ERRORS as error:
        problem = str(error) or "it is cut short"
        raise InputError(name, f"cannot be read from its archive: {problem}") from None


class _Forward:
    """Shows a feed as a file that can seek only forward."""

    def __init__(self, feed: Feed) -> None:
        self._reader, self._position = RecordReader(feed), 0

    def read(self, size: int) -> bytes:
        data = b"".join(map(bytes, in_memory(self._reader.take_bytes(size))))
        self._position += len(data)
        return data

    def seek(self, position: int) -> None:
        self._reader.skip(position - self._position)
        self._position = position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return False


class _RandomAccess(io.RawIOBase):
    def __init__(self, file: InputFile) -> None:
        self._file, self._size, self._position = file, file.size or 0, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("it is cut short")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        left = max(0, self._size - self._position)
        size = left if size < 0 else min(size, left)
        blocks = read_file(self._file, self._position, size, threading.Event())
        self._position += size
        return b"".join(map(bytes, in_memory(blocks)))

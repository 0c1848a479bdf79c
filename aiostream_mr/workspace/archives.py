"""Unpacks tar and zip archives, writing nothing outside the folder given."""

import lzma
import os
import stat
import tarfile
import zipfile
import zlib

from aiostream_mr.blocks import MIB
from aiostream_mr.errors import SettingsError

ZIP_SUFFIXES = (".zip", ".jar", ".whl", ".egg")
LONGEST_LINK_BYTES = 4096
# zipfile raises RuntimeError for encrypted members, and tarfile KeyError for a stray hard link.
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError),
)


def unpack(archive: str, folder: str) -> None:
    """Make folder, and fill it."""
    extract = _unzip if archive.lower().endswith(ZIP_SUFFIXES) else _untar
    try:
        os.mkdir(folder)
        # Links may point anywhere, as a virtual environment's interpreter does. They are made
        # last, so that no member can be written through one.
        for path, target in extract(archive, os.path.realpath(folder)).items():
            parent = os.path.dirname(path)
            if os.path.realpath(parent) != parent or os.path.isdir(path):
                raise ValueError(f"it has members inside a link, at {os.path.basename(path)}")
            os.makedirs(parent, exist_ok=True)
            if os.path.lexists(path):
                os.unlink(path)
            os.symlink(target, path)
    except _DAMAGE as error:
        raise SettingsError(f"the archive {archive} cannot be unpacked: {error}") from None


def _path_in(root: str, name: str) -> str:
    """Both libraries would quietly rename some of the members that this refuses."""
    path = os.path.normpath(os.path.join(root, name))
    if os.path.commonpath([path, root]) != root:
        raise ValueError(f"its member {name} would be outside its folder")
    return path


def _unzip(path: str, root: str) -> dict[str, str]:
    """Extract all but the symbolic links, and return those."""
    links = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            place = _path_in(root, member.filename)
            mode = member.external_attr >> 16 or 0o755  # A jar records no modes.
            if stat.S_ISLNK(mode):
                with archive.open(member) as content:
                    links[place] = os.fsdecode(content.read(LONGEST_LINK_BYTES))
            elif os.path.isfile(made := archive.extract(member, root)):
                os.chmod(made, mode & 0o755 | 0o600)
    return links


def _untar(path: str, root: str) -> dict[str, str]:
    """Extract all but the symbolic links, and return those."""
    links: dict[str, str] = {}

    def checked(member: tarfile.TarInfo, _: str) -> tarfile.TarInfo | None:
        place = _path_in(root, member.name)
        original = _path_in(root, member.linkname) if member.islnk() else None
        if member.issym() or original in links:
            links[place] = links[original] if original else member.linkname
        elif not member.isdev() and place != original:
            return tarfile.data_filter(member, root)
        return None

    if not tarfile.is_tarfile(path):
        raise ValueError("it is not a tar file, and its name does not end in .zip or .jar")
    with tarfile.open(path) as archive:
        archive.extractall(root, filter=checked)
        _check_end(archive)
    return links


def _check_end(archive: tarfile.TarFile) -> None:
    """tarfile takes a damaged header for the end, and stops short of a codec's checksum."""
    stream = archive.fileobj
    assert stream is not None
    stream.seek(archive.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise ValueError(f"it is damaged or cut short at offset {archive.offset}")
    while stream.read(MIB):
        pass

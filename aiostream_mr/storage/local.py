"""Local files: reading in blocks, atomic renames and durable writes."""

import errno
import fcntl
import functools
import os
import sys
import threading
from contextlib import suppress
from typing import Any, TypeAlias

from aiostream_mr.blocks import BLOCK_BYTES, MIB, Blocks
from aiostream_mr.errors import Stopped
from aiostream_mr.flow.descriptors import Descriptor

AnyPath: TypeAlias = str | os.PathLike[str]

_AT_FDCWD = -100
_NO_REPLACE = 4 if sys.platform == "darwin" else 1
_EXCHANGE = 2
_SYNC_FILE_RANGE_WRITE = 2
_MOST_SINGLE_SYNCS = 256
_COPY_BYTES = 16 * MIB
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


def read_blocks(path: AnyPath, stop: threading.Event | None = None) -> Blocks:
    buffer = memoryview(bytearray(BLOCK_BYTES))
    with open(path, "rb", buffering=0) as file:
        while count := file.readinto(buffer):
            if stop and stop.is_set():
                raise Stopped
            yield buffer[:count]


def write_all(descriptor: int, block: memoryview) -> None:
    while block:
        block = block[os.write(descriptor, block) :]


def move_to_end(path: str, descriptor: int, skipped: int = 0) -> None:
    """Add a file, less its first bytes, to the end of an open one. Then delete it."""
    end = os.lseek(descriptor, 0, os.SEEK_END)
    with open(path, "rb", buffering=0) as file:
        file.seek(skipped)
        with suppress(AttributeError, OSError):  # Plain writes take over, or meet the same error.
            while count := os.copy_file_range(file.fileno(), descriptor, _COPY_BYTES):
                if count == _COPY_BYTES:
                    start_writeback(descriptor, end, count)
                end += count
        while block := file.read(BLOCK_BYTES):
            write_all(descriptor, memoryview(block))
    os.unlink(path)


def rename_new(source: AnyPath, target: AnyPath) -> None:
    """Rename, or raise FileExistsError if target exists, even as an empty folder."""
    if _rename_with(_NO_REPLACE, source, target):
        return
    if not os.path.lexists(target):
        try:
            os.rename(source, target)
            return
        except OSError as error:  # A rival's folder is never empty, so a lost race shows here.
            if error.errno != errno.ENOTEMPTY:
                raise
    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(target))


def exchange(a: AnyPath, b: AnyPath) -> None:
    """Swap two paths. Where the filesystem cannot do so at once, b is missing for a moment."""
    if _rename_with(_EXCHANGE, a, b):
        return
    # Beside b, so that a crash between the renames leaves it where no clean-up will remove it.
    aside = f"{os.path.abspath(b)}.{os.urandom(4).hex()}"
    os.rename(b, aside)
    try:
        os.rename(a, b)
    except OSError:
        os.rename(aside, b)
        raise
    os.rename(aside, a)


def sync_file(descriptor: int) -> None:
    if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, fsync stops at the drive's cache.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def sync_folder(path: AnyPath) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except PermissionError:  # A folder may let us write without letting us read.
        return
    try:
        sync_file(descriptor)
    finally:
        os.close(descriptor)


def sync_tree(path: str, files: int) -> None:
    """With many files, syncing their whole filesystem once is far quicker than syncing each."""
    import ctypes

    if files > _MOST_SINGLE_SYNCS and (call := _from_libc("syncfs")):
        with Descriptor(os.open(path, os.O_RDONLY)) as opened:
            if not call(opened.number):
                return
            if (code := ctypes.get_errno()) not in _UNSUPPORTED:
                raise OSError(code, os.strerror(code))
    for folder, _, names in os.walk(path):
        for name in names:
            with open(os.path.join(folder, name), "rb") as file:
                sync_file(file.fileno())
        sync_folder(folder)


def start_writeback(descriptor: int, offset: int, length: int) -> None:
    """Hint that these bytes should start for the disk now, so that sync_file waits less."""
    import ctypes

    if call := _from_libc("sync_file_range"):
        call(descriptor, ctypes.c_int64(offset), ctypes.c_int64(length), _SYNC_FILE_RANGE_WRITE)


def _rename_with(flag: int, source: AnyPath, target: AnyPath) -> bool:
    """Return False if the OS or the filesystem has no such rename."""
    import ctypes

    old, new = os.fsencode(source), os.fsencode(target)
    if b"\0" in old + new:
        raise ValueError("embedded null byte")
    if call := _from_libc("renameat2"):
        failed = call(_AT_FDCWD, old, _AT_FDCWD, new, flag)
    elif call := _from_libc("renamex_np"):
        failed = call(old, new, flag)
    else:
        return False
    if failed and (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), os.fspath(source), None, os.fspath(target))
    return not failed


@functools.cache
def _from_libc(name: str) -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None, use_errno=True), name, None)

"""Local files: reading in blocks, atomic renames and durable writes."""

import errno
import fcntl
import functools
import os
import sys
import threading
from contextlib import suppress
from typing import Any, TypeAlias

from aiostream_mr.blocks import BLOCK_BYTES, Blocks
from aiostream_mr.errors import Stopped

AnyPath: TypeAlias = str | os.PathLike[str]

_AT_FDCWD = -100
_NO_REPLACE = 4 if sys.platform == "darwin" else 1
_EXCHANGE = 2
_SYNC_FILE_RANGE_WRITE = 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


def read_blocks(path: AnyPath, stop: threading.Event | None = None) -> Blocks:
    buffer = memoryview(bytearray(BLOCK_BYTES))
    with open(path, "rb", buffering=0) as file:
        while count := file.readinto(buffer):
            if stop and stop.is_set():
                raise Stopped
            yield buffer[:count]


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

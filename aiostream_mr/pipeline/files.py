"""The files that a tool would open. Their names are not patterns or URLs."""

import os
import stat
from contextlib import suppress

from aiostream_mr.errors import InputError
from aiostream_mr.storage.files import STDIN, InputFile, LocalTree


def described(name: str) -> InputFile:
    if name in ("-", STDIN):
        return InputFile(STDIN, name, None)
    if not name or not (file := LocalTree(os.getcwd()).describe(name)):
        raise InputError(name or "''", "is a folder" if name else "no such file or folder")
    return file


def file_on_stdin() -> str | None:
    """Return the path of a file that is stdin from its start, since a file can be cut."""
    with suppress(OSError):
        status, path = os.fstat(0), os.readlink("/proc/self/fd/0")
        is_file = stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(path))
        if is_file and os.access(path, os.R_OK) and not os.lseek(0, 0, os.SEEK_CUR):
            return path
    return None

"""The one place where input files are opened and read."""

import os
import selectors
import sys
import threading
import time
from collections.abc import Generator, Iterator
from zlib import crc32

from aiostream_mr.blocks import BLOCK_BYTES, MIB, POLL_SECONDS, Blocks, Feed, FileBlock
from aiostream_mr.errors import InputError, Stopped
from aiostream_mr.storage.files import STDIN, InputFile, read_edges, unreadable

# A spliced page shows later writes to its file. The end of a range, as much as a pipe holds, is
# copied instead, so that the mapper has read every spliced page by the last check for changes.
COPIED_TAIL_BYTES = MIB + 2 * BLOCK_BYTES
APPEND_SECONDS = 0.05
SELECT_LIMIT = 1024  # `select` takes only descriptors below this.


def read_file(
    file: InputFile, start: int, length: int | None, stop: threading.Event
) -> Generator[memoryview | FileBlock, None, None]:
    """Yield bytes as they were when the file was found, or raise. None reads to the end."""
    end = (file.size or 0) if length is None else start + length
    if file.remote:
        from aiostream_mr.storage.remote_read import read_remote

        yield from read_remote(file, file.remote, start, end, stop)
        return
    try:
        descriptor = _open(file)
        try:
            if file.size is None:
                yield from _read_until_closed(descriptor, stop)
            else:
                yield from _read_unchanged(file, descriptor, start, end, stop)
        finally:
            os.close(descriptor)
    except EOFError:
        raise _changed(file, f"was changed, and shrank from {file.size} bytes") from None
    except OSError as error:
        raise unreadable(file.name, error) from None


def _read_unchanged(
    file: InputFile, descriptor: int, start: int, end: int, stop: threading.Event
) -> Feed:
    buffer = memoryview(bytearray(min(BLOCK_BYTES, end - start)))
    for block in read_range(descriptor, start, end, buffer, stop):
        _check_unchanged(file, descriptor)
        yield block if end - block.offset > COPIED_TAIL_BYTES else block.data


def _check_unchanged(file: InputFile, descriptor: int) -> None:
    """Raise unless the file is as it was found, or has only grown."""
    if not file.snapshot or file.size is None:
        return
    status = os.fstat(descriptor)
    if status.st_ino != file.snapshot.inode:
        raise _changed(file, "was replaced")
    if (status.st_mtime_ns, status.st_size) == (file.snapshot.modified_ns, file.size):
        return
    if status.st_size == file.size:
        time.sleep(APPEND_SECONDS)  # An append sets the time before the size.
        status = os.fstat(descriptor)
    if status.st_size < file.size:
        raise EOFError
    has_same_edges = crc32(read_edges(descriptor, file.size)) == file.snapshot.edges_crc
    if status.st_size == file.size or not has_same_edges:
        raise _changed(file, "was changed")


def _changed(file: InputFile, how: str) -> InputError:
    return InputError(file.name, f"{how} while the job ran; run the job again, or on a copy")


def read_range(
    descriptor: int, start: int, end: int, buffer: memoryview, stop: threading.Event
) -> Iterator[FileBlock]:
    """Read part of an open file through buffer. Raise EOFError if the file is too short."""
    while start < end:
        if stop.is_set():
            raise Stopped
        count = os.preadv(descriptor, [buffer[: end - start]], start)
        if not count:
            raise EOFError
        yield FileBlock(buffer[:count], descriptor, start)
        start += count


def _open(file: InputFile) -> int:
    # Opening an inherited descriptor by name would fail on a socket and rewind a file.
    if file.path == STDIN:
        return os.dup(0)
    folder, _, number = file.path.rpartition("/")
    if file.size is None and folder in ("/dev/fd", "/proc/self/fd"):
        return os.dup(int(number))
    # A blocking open of a FIFO waits for its writer, and cannot be stopped.
    return os.open(file.path, os.O_RDONLY | os.O_NOCTTY | (file.size is None and os.O_NONBLOCK))


def _read_until_closed(descriptor: int, stop: threading.Event) -> Blocks:
    buffer = memoryview(bytearray(BLOCK_BYTES))
    # macOS cannot poll a terminal.
    can_select = sys.platform == "darwin" and descriptor < SELECT_LIMIT
    with selectors.SelectSelector() if can_select else selectors.PollSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        while not stop.is_set():
            if not selector.select(POLL_SECONDS):
                continue
            try:
                count = os.readv(descriptor, [buffer])
            except BlockingIOError:
                continue
            if not count:
                return
            yield buffer[:count]
    raise Stopped

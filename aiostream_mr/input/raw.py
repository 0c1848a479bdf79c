"""The one place where input bytes are opened and read."""

import os
import selectors
import sys
import threading
from collections.abc import Generator

from aiostream_mr.blocks import BLOCK_BYTES, POLL_SECONDS, Blocks, Feed, FileBlock
from aiostream_mr.errors import InputError, Stopped
from aiostream_mr.input.pieces import Piece
from aiostream_mr.storage.files import STDIN, InputFile, unreadable

# macOS cannot poll a terminal.
_Selector = selectors.SelectSelector if sys.platform == "darwin" else selectors.PollSelector


def read_raw(piece: Piece, stop: threading.Event) -> Generator[memoryview | FileBlock, None, None]:
    """Yield a piece's bytes as stored. What a file has gained since it was found is left out."""
    file = piece.file
    if file.remote:
        from aiostream_mr.storage.remote_read import read_remote

        yield from read_remote(piece, file.remote, stop)
        return
    try:
        descriptor = _open(file)
        try:
            if file.size is None:
                yield from _read_until_closed(descriptor, stop)
            else:
                end = file.size if piece.length is None else piece.start + piece.length
                buffer = memoryview(bytearray(min(BLOCK_BYTES, end - piece.start)))
                yield from read_range(descriptor, piece.start, end, buffer, stop)
        finally:
            os.close(descriptor)
    except EOFError:
        raise InputError(file.name, f"shrank from {file.size} bytes while the job ran") from None
    except OSError as error:
        raise unreadable(file.name, error) from None


def read_range(
    descriptor: int, start: int, end: int, buffer: memoryview, stop: threading.Event
) -> Feed:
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
    with _Selector() as selector:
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

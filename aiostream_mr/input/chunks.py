"""Decodes an input once, and deals it to map tasks in chunks that they can read again."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from aiostream_mr.blocks import BLOCK_BYTES, MIB, POLL_SECONDS, Feed, FileBlock, data_of, in_memory
from aiostream_mr.errors import MachineError, Stopped
from aiostream_mr.formats.codecs import codec_for
from aiostream_mr.input.pieces import Piece, Stream, TextOptions
from aiostream_mr.input.raw import read_range, read_raw
from aiostream_mr.input.records import RecordReader
from aiostream_mr.input.text import open_records, read_header
from aiostream_mr.storage.files import InputFile

if TYPE_CHECKING:
    from aiostream_mr.formats.bson_documents import Documents

MIN_CHUNK_BYTES = 4 * MIB
MAX_CHUNK_BYTES = 64 * MIB


class Chunk:
    """Whole records in a scratch file, which one thread fills while others read it."""

    def __init__(self, file: InputFile, number: int, start: int, path: str) -> None:
        self.file, self.number, self.path = file, number, path
        # In the tidied stream, without repeated headers. length grows until the chunk is full.
        self.start, self.length = start, 0
        self._changed = threading.Condition()
        self._written = 0
        self._sealed = self._discarded = False
        self._error: BaseException | None = None
        with self._scratch_errors():
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)

    def read(self, stop: threading.Event) -> Feed:
        """Yield the chunk from its start, waiting for what has yet to be written."""
        buffer, start = memoryview(bytearray(BLOCK_BYTES)), 0
        with self._scratch_errors(), open(self.path, "rb", buffering=0) as file:
            while (end := self._wait_past(start, stop)) > start:
                yield from read_range(file.fileno(), start, end, buffer, stop)
                start = end

    def discard(self) -> None:
        """Delete the scratch file. It is safe to do so while the chunk is being filled."""
        if not self._discarded:
            self._discarded = True
            with suppress(FileNotFoundError):
                os.unlink(self.path)

    def _wait_past(self, start: int, stop: threading.Event) -> int:
        with self._changed:
            while self._written == start and not self._sealed:
                if stop.is_set():
                    raise Stopped
                self._changed.wait(POLL_SECONDS)
            if self._error is not None:
                raise self._error
            return self._written

    def _append(self, data: memoryview) -> None:
        while data and not self._discarded:
            with self._scratch_errors():
                count = os.write(self._descriptor, data)
            data = data[count:]
            with self._changed:
                self._written += count
                self._changed.notify_all()

    def _seal(self, error: BaseException | None) -> None:
        with self._changed:
            if not self._sealed:
                self._sealed, self._error = True, error
                self._changed.notify_all()
                os.close(self._descriptor)

    @contextmanager
    def _scratch_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError) as error:
            problem = error.strerror if isinstance(error, OSError) else "it shrank"
            where = f"input {self.file.name} in scratch file {self.path}"
            raise MachineError(f"cannot keep {where}: {problem}") from None


def open_input(
    raw: Feed, file: InputFile, options: TextOptions, stop: threading.Event
) -> "RecordReader | Documents":
    if options.input_format == "text":
        return open_records(raw, file.name, codec_for(file.path), options, stop)
    from aiostream_mr.input.formats.lines import line_format

    return line_format(options.input_format).of(file).open(raw, Piece(file, 0, None), stop)


class Fanout:
    """Call next_chunk and fill in turn, from one thread at a time."""

    def __init__(
        self,
        stream: Stream,
        options: TextOptions,
        workers: int,
        scratch: Callable[[], str],
        stop: threading.Event,
        *,
        source: Feed | None = None,
    ) -> None:
        """source, if given, stands in for the file's bytes."""
        self._file, self._chunk_bytes = stream
        self._options, self._workers, self._scratch = options, workers, scratch
        self._chunks: list[Chunk] = []
        self._header = b""
        self._raw_bytes = self._tidy_bytes = 0
        self._raw = self._counted(source or read_raw(Piece(self._file, 0, None), stop))
        self._records = open_input(self._raw, self._file, options, stop)

    @property
    def fraction(self) -> float:
        """How much of the file has been read, or 0 if its size is unknown."""
        return self._raw_bytes / self._file.size if self._file.size else 0.0

    def next_chunk(self) -> Chunk | None:
        """Wait for data, and return the chunk that fill will put it in. None is the end."""
        if self._options.header and not self._chunks:
            assert isinstance(self._records, RecordReader)
            self._header = read_header(self._records, self._file.name, self._options)
        if self._records.at_end() and self._chunks:
            return None
        chunk = Chunk(self._file, len(self._chunks), self._tidy_bytes, self._scratch())
        self._chunks.append(chunk)
        return chunk

    def fill(self, chunk: Chunk) -> None:
        """Write and seal the chunk. If this raises, so does every read of the chunk."""
        try:
            chunk._append(memoryview(self._header))
            if chunk.number == 0:
                chunk.length = len(self._header)
            for block in in_memory(self._records.take(self._chunk_bytes or self._auto_size())):
                chunk.length += len(block)
                chunk._append(block)
        except BaseException as error:
            chunk._seal(error)
            raise
        self._tidy_bytes += chunk.length
        chunk._seal(None)

    def close(self) -> None:
        """Close the input and discard every chunk. No other call may still be running."""
        self._raw.close()
        for chunk in self._chunks:
            chunk._seal(Stopped())
            chunk.discard()

    def _auto_size(self) -> int:
        """Grow, to start fewer mappers, but keep the last chunks a small part of the whole."""
        size = self._tidy_bytes // self._workers // 2
        if self._file.size and self._raw_bytes:
            left = (self._file.size - self._raw_bytes) * self._tidy_bytes // self._raw_bytes
            size = min(2 * size, left // self._workers // 2)
        return max(MIN_CHUNK_BYTES, min(size, MAX_CHUNK_BYTES))

    def _counted(self, raw: Feed) -> Generator[memoryview | FileBlock, None, None]:
        try:
            for block in raw:
                self._raw_bytes += len(data_of(block))
                yield block
        finally:
            if isinstance(raw, Generator):
                raw.close()

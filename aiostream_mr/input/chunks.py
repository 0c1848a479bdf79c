"""Decodes an input once, and cuts it into chunks that map tasks can read again."""

import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

from aiostream_mr.blocks import MIB, Feed, FileBlock, data_of, in_memory
from aiostream_mr.errors import Stopped
from aiostream_mr.input.headers import later_header
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.records import Records, TextRecords
from aiostream_mr.input.sizes import COSTLY_BYTES
from aiostream_mr.input.spool import Spool
from aiostream_mr.input.stream_text import opened_files

if TYPE_CHECKING:
    from aiostream_mr.input.cutting.layout import Layout

MIN_CHUNK_BYTES = 4 * MIB
MAX_CHUNK_BYTES = 64 * MIB


class Chunker:
    """Call next_chunk and fill in turn, from one thread at a time."""

    def __init__(
        self, stream: Stream, planning: Planning, source: Feed | None, is_kept: bool
    ) -> None:
        """A source stands in for the file's bytes. is_kept lets a chunk be read twice."""
        self._stream, self._planning, self._is_kept = stream, planning, is_kept
        self._spool: Spool | None = None
        self._is_unwanted = False
        self._raw_bytes = self._cut_bytes = 0
        self._raw = self._counted(source or read_raw(Piece(stream.file), planning.stop))
        self._files = opened_files(stream, self._raw, planning)
        self._records: Records | None = None
        self._next = Split((Piece(stream.file),), stream.options)
        self._has_explained = planning.workers == 1

    @property
    def fraction(self) -> float:
        """How much of the file has been read, or 0 if its size is unknown."""
        size = self._stream.file.size
        return self._raw_bytes / size if size else 0.0

    def next_chunk(self) -> Split | None:
        """Wait for data, and return the chunk that fill will put it in. None is the end."""
        has_ended = self._records is None or self._is_unwanted or self._records.at_end()
        if has_ended and not self._open_next_file():
            return None
        (piece,) = self._next.pieces
        self._spool = Spool(piece.file.name, self._planning.new_path(), self._is_kept)
        file = self._stream.file if self._stream.packs_members else piece.file
        return self._next._replace(pieces=(piece._replace(file=file, spool=self._spool),))

    def fill(self) -> int:
        """Write and seal the newest chunk, and return its size. If this raises, so do its reads."""
        assert self._spool is not None
        spool, size = self._spool, self._stream.chunk_bytes or self._auto_size()
        try:
            taken = self._take(size, spool)
            while self._stream.packs_members and taken < size and self._open_next_file():
                taken += self._take(size - taken, spool)
        except BaseException as error:
            spool.seal(error)
            raise
        self._cut_bytes += taken
        spool.seal(None)
        return taken

    def close(self) -> None:
        """Close the input. No other call may still be running."""
        self._files.close()
        self._raw.close()
        if self._spool:
            self._spool.seal(Stopped())

    def _take(self, size: int, spool: Spool) -> int:
        assert self._records is not None
        (piece,), options, taken = self._next.pieces, self._next.options, 0
        for block in in_memory(self._records.take(size)):
            spool.append(block, self._planning.stop)
            taken += len(block)
            if taken > COSTLY_BYTES and not self._has_explained:
                self._explain(piece.file.name, options)
            # A file's only mapper has stopped reading, and an endless pipe must not hold the job.
            is_whole = size == sys.maxsize or self._whole_layout is not None
            self._is_unwanted = spool.is_discarded and is_whole
            if self._is_unwanted:
                break
        start = piece.start + taken + (0 if piece.start else len(piece.header.text))
        later = piece._replace(start=start, header=later_header(piece.header, options))
        self._next = Split((later,), options)
        return taken

    @property
    def _whole_layout(self) -> "Layout | None":
        layout = self._records.layout if isinstance(self._records, TextRecords) else None
        return layout if layout and layout.stays_whole else None

    def _explain(self, name: str, options: ReadOptions) -> None:
        if (layout := self._whole_layout) and self._stream.chunk_bytes != sys.maxsize:
            from aiostream_mr.input.cutting.layout import why_whole

            self._has_explained = True
            self._planning.notice(why_whole(name, layout, options))

    def _open_next_file(self) -> bool:
        if not (opened := next(self._files, None)):
            return False
        (self._records, self._next), self._is_unwanted = opened, False
        return True

    def _auto_size(self) -> int:
        """Grow, to start fewer mappers, but keep the last chunks a small part of the whole."""
        workers, file_size = self._planning.workers, self._stream.file.size
        size = self._cut_bytes // workers // 2
        if file_size and self._raw_bytes:
            left = (file_size - self._raw_bytes) * self._cut_bytes // self._raw_bytes
            size = min(2 * size, left // workers // 2)
        return max(MIN_CHUNK_BYTES, min(size, MAX_CHUNK_BYTES))

    def _counted(self, raw: Feed) -> Generator[memoryview | FileBlock, None, None]:
        try:
            for block in raw:
                self._raw_bytes += len(data_of(block))
                yield block
        finally:
            if isinstance(raw, Generator):
                raw.close()

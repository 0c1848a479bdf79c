"""Hadoop's SequenceFile: telling one, cutting it at sync markers, and reading it."""

import threading
from contextlib import closing

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.errors import InputError
from aiostream_mr.formats.as_text import as_text
from aiostream_mr.formats.pairs import Pairs, Types
from aiostream_mr.formats.sequence.header import MAGIC, Fields, Header, read_header
from aiostream_mr.formats.sequence.reader import read_body
from aiostream_mr.formats.text_pairs import WholeLines
from aiostream_mr.input.cutting.cuts import at_multiples, cut_where, find_mark, pieces_from
from aiostream_mr.input.formats.base import InputFormat, one_line_each, unbudgeted
from aiostream_mr.input.formats.text import TextInput
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Aim, Piece
from aiostream_mr.input.raw import read_bytes, read_raw
from aiostream_mr.input.records import Records
from aiostream_mr.storage.files import InputFile


class SequenceFileInput(InputFormat):
    def __init__(self, as_text: bool = False) -> None:
        self._as_text = as_text

    def types(self, file: InputFile) -> Types:
        return self._rendered(Pairs(iter(()), _header(file).types)).types

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        """Cut at the first sync marker from each multiple of the first split's size on."""
        header = _header(file)

        def next_sync(least: int) -> int | None:
            # A block file has a marker right after its header, where a cut would gain nothing.
            return find_mark(file, header.sync, max(least, header.size + 1))

        return pieces_from(file, cut_where(file, at_multiples(aim(0), file), next_sync))

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        return self._rendered(read_pairs(piece, stop))

    def try_cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece] | None:
        return [Piece(file)] if file.member else self.cut(file, aim)

    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        return one_line_each(read_pairs(piece, stop))

    def _rendered(self, pairs: Pairs) -> Pairs:
        return as_text(pairs, raw_bytes=False) if self._as_text else pairs


class AutoInput(InputFormat):
    """Tells SequenceFiles from text by their first bytes."""

    def __init__(self, delimiter: bytes | None) -> None:
        self._text = TextInput(delimiter)

    def _format_of(self, file: InputFile) -> InputFormat:
        return SequenceFileInput() if is_sequence_file(file) else self._text

    def types(self, file: InputFile) -> Types:
        return self._format_of(file).types(file)

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        return self._format_of(file).cut(file, aim)

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        return self._format_of(piece.file).read(piece, stop, whole)


def is_sequence_file(file: InputFile) -> bool:
    """A pipe is never taken for one, since looking would use up its bytes."""
    if file.size is None or file.size < len(MAGIC):
        return False
    return read_bytes(file, 0, len(MAGIC)) == MAGIC


def read_pairs(piece: Piece, stop: threading.Event) -> Pairs:
    header = _header(piece.file)
    return Pairs(_read_piece(piece, header, stop), header.types)


def _read_piece(piece: Piece, header: Header, stop: threading.Event) -> Blocks:
    file, start = piece.file, max(piece.start, header.size)
    end = _size(file) if piece.length is None else piece.start + piece.length
    with closing(read_raw(Piece(file, start, end - start), stop)) as raw:
        yield from read_body(Fields(raw, file.name, start, end), header, stop)


def _header(file: InputFile) -> Header:
    with closing(read_raw(Piece(file), threading.Event())) as raw:
        return read_header(Fields(raw, file.name, 0, _size(file)))


def _size(file: InputFile) -> int:
    if file.size is None:
        raise InputError(file.name, "a SequenceFile cannot be read from a pipe; save it to a file")
    return file.size

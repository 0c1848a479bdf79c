"""Hadoop's input formats: how each cuts a file into pieces, and reads a piece as pairs."""

import codecs
import threading
from contextlib import closing
from itertools import chain, pairwise
from typing import Protocol

from aiostream_mr.blocks import Blocks, Feed, in_memory, part_of
from aiostream_mr.formats.line_ends import LF, tidy_lines, whole_delimiters
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types, Writable, converted
from aiostream_mr.formats.record_ends_kernel import count_lines
from aiostream_mr.formats.text_pairs import WholeLines
from aiostream_mr.formats.text_pairs_kernel import LineCutter
from aiostream_mr.input.cutting.cuts import Aim, cut_at_delimiters, pieces_from
from aiostream_mr.input.decoding import decoded_by_name, peek
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.raw import read_raw
from aiostream_mr.storage.files import InputFile

OFFSETS_AND_LINES = Types(Writable.LONG, Writable.TEXT)


def unbudgeted(blocks: Blocks, delimiter: bytes | None) -> Blocks:
    return whole_lines(blocks, lambda: None, delimiter)


class InputFormat(Protocol):
    def types(self, file: InputFile) -> Types: ...

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        """Cut a file that is neither compressed nor empty."""

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = ...) -> Pairs: ...


class TextInput:
    """Keys are offsets, or with a key separator, the start of each line."""

    def __init__(self, delimiter: bytes | None = None, key_separator: bytes | None = None) -> None:
        self._delimiter, self._key_separator = delimiter, key_separator
        self.values_are_lines = not delimiter and not key_separator

    def types(self, file: InputFile) -> Types:
        return TEXTS if self._key_separator else OFFSETS_AND_LINES

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        return pieces_from(file, cut_at_delimiters(file, self._delimiter or b"\n", aim))

    def lines(self, piece: Piece, stop: threading.Event) -> Feed:
        """Yield just the lines, each ended by LF, which spares making pairs of them."""
        with closing(read_raw(piece, stop)) as raw:
            feed, _ = self._opened(raw, piece, stop)
            yield from tidy_lines(feed, LF)

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        return Pairs(self._pairs(piece, stop, whole), self.types(piece.file))

    def _pairs(self, piece: Piece, stop: threading.Event, whole: WholeLines) -> Blocks:
        with closing(read_raw(piece, stop)) as raw:
            feed, dropped = self._opened(raw, piece, stop)
            if self._delimiter:
                ended = whole_delimiters(in_memory(feed), self._delimiter)
            else:
                ended = in_memory(tidy_lines(feed, LF, keeps_crlf=True))
            offset = -1 if self._key_separator else piece.start
            cutter = LineCutter(self._key_separator or b"\t", 1, self._delimiter, offset, dropped)
            yield from converted(whole(ended, self._delimiter), cutter.step)

    def _opened(self, raw: Feed, piece: Piece, stop: threading.Event) -> tuple[Feed, int]:
        """Return the decompressed bytes after any BOM, and the BOM's length."""
        if piece.start:
            return raw, 0
        head, feed = peek(decoded_by_name(raw, piece.file, stop))
        if not head.startswith(codecs.BOM_UTF8):
            return feed, 0
        return chain(part_of(next(feed), len(codecs.BOM_UTF8)), feed), len(codecs.BOM_UTF8)


def cut_by_lines(file: InputFile, lines_per_piece: int, lone_cr: int = LF) -> list[Piece]:
    assert file.size is not None
    starts, passed, wanted = [0], 0, lines_per_piece
    raw = read_raw(Piece(file, 0, None), threading.Event())
    for block in in_memory(tidy_lines(raw, lone_cr, keeps_crlf=True)):
        lines, data, at = count_lines(block), bytes(block), 0
        while lines >= wanted:
            for _ in range(wanted):
                at = data.index(b"\n", at) + 1
            starts.append(passed + at)
            lines, wanted = lines - wanted, lines_per_piece
        passed, wanted = passed + len(block), wanted - lines
    edges = [*(start for start in starts if start < file.size), file.size]
    return [Piece(file, start, end - start) for start, end in pairwise(edges)]


class SequenceFileInput:
    def __init__(self, as_text: bool = False) -> None:
        self._as_text = as_text

    def types(self, file: InputFile) -> Types:
        from aiostream_mr.input.formats import sequence as sequence_file

        return self._rendered(Pairs(iter(()), sequence_file.read_types(file))).types

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        from aiostream_mr.input.formats import sequence as sequence_file

        return sequence_file.cut(file, aim(0))

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        from aiostream_mr.input.formats import sequence as sequence_file

        return self._rendered(sequence_file.read_pairs(piece, stop))

    def _rendered(self, pairs: Pairs) -> Pairs:
        from aiostream_mr.formats.as_text import as_text

        return as_text(pairs, raw_bytes=False) if self._as_text else pairs


class AutoInput:
    """Tells SequenceFiles from text by their first bytes."""

    def __init__(self, delimiter: bytes | None = None) -> None:
        self._text = TextInput(delimiter)

    def _format_of(self, file: InputFile) -> InputFormat:
        from aiostream_mr.input.formats.sequence import is_sequence_file

        return SequenceFileInput() if is_sequence_file(file) else self._text

    def types(self, file: InputFile) -> Types:
        return self._format_of(file).types(file)

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        return self._format_of(file).cut(file, aim)

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        return self._format_of(piece.file).read(piece, stop, whole)


class XmlInput:
    def __init__(self, begin: bytes, end: bytes, slow_match: bool) -> None:
        from aiostream_mr.input.formats.xml import XmlRecords

        self._records = XmlRecords(begin, end, slow_match)

    def types(self, file: InputFile) -> Types:
        return TEXTS

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        return self._records.cut(file, aim(0))

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        return self._records.read_pairs(piece, stop)


def input_format(
    name: str, delimiter: bytes | None = None, separator: bytes = b"\t"
) -> InputFormat:
    """Return a Hadoop class's format. NLine and Combine differ from Text only in their splits."""
    if name.startswith("SequenceFile"):
        return SequenceFileInput(as_text=name == "SequenceFileAsTextInputFormat")
    if name == "BSONFileInputFormat":
        from aiostream_mr.input.formats.bson import BsonInput, require_pymongo

        require_pymongo()
        return BsonInput()
    if name == "AutoInputFormat":
        return AutoInput(delimiter)
    return TextInput(delimiter, separator if name == "KeyValueTextInputFormat" else None)

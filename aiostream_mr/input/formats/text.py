"""Lines as pairs, as Hadoop's text formats read them."""

import codecs
import threading
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise

from aiostream_mr.blocks import Blocks, Feed, converted, in_memory
from aiostream_mr.formats.line_ends import LF, tidy_lines, whole_delimiters
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types, Writable
from aiostream_mr.formats.record_ends_kernel import count_lines
from aiostream_mr.formats.text_pairs import WholeLines, to_lines
from aiostream_mr.formats.text_pairs_kernel import LineCutter
from aiostream_mr.input.decoding import decoded_by_name, peek, without_bom
from aiostream_mr.input.formats.base import InputFormat, Stretch, unbudgeted
from aiostream_mr.input.pieces import Aim, Piece
from aiostream_mr.input.raw import read_raw
from aiostream_mr.storage.files import InputFile

OFFSETS_AND_LINES = Types(Writable.LONG, Writable.TEXT)


class TextInput(InputFormat):
    """Keys are offsets, or with a key separator, the start of each line."""

    def __init__(self, delimiter: bytes | None = None, key_separator: bytes | None = None) -> None:
        self._delimiter, self._key_separator = delimiter, key_separator
        self.values_are_lines = not delimiter and not key_separator

    def types(self, file: InputFile) -> Types:
        return TEXTS if self._key_separator else OFFSETS_AND_LINES

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        from aiostream_mr.input.cutting.cuts import cut_at_delimiters, pieces_from

        return pieces_from(file, cut_at_delimiters(file, self._delimiter or b"\n", aim))

    def lines(self, piece: Piece, stop: threading.Event) -> Feed:
        """Yield just the lines, each ended by LF, which spares making pairs of them."""
        with closing(read_raw(piece, stop)) as raw:
            feed, _ = self._opened(raw, piece, stop)
            yield from tidy_lines(feed, LF)

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        return Pairs(self._pairs(piece, stop, whole), self.types(piece.file))

    def as_lines(self, stretches: Iterator[Stretch]) -> Feed:
        lines = super().as_lines(stretches)
        if not self._key_separator:
            return lines
        cut = converted(unbudgeted(in_memory(lines), None), LineCutter(self._key_separator, 1).step)
        return to_lines(Pairs(cut, TEXTS), b"\t")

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
        bom_bytes = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        return without_bom(head, feed), bom_bytes


def cut_by_lines(file: InputFile, lines_per_piece: int, lone_cr: int = LF) -> list[Piece]:
    assert file.size is not None
    starts, passed, wanted = [0], 0, lines_per_piece
    raw = read_raw(Piece(file), threading.Event())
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

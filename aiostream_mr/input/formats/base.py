"""What every input format does, for Hadoop's front end and for `aiomr run`."""

import threading
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from aiostream_mr.blocks import Blocks, Feed, converted
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types
from aiostream_mr.formats.text_pairs import WholeLines, to_text_file
from aiostream_mr.input.decoding import decompressed
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Aim, Piece, Split
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.records import Records, TextRecords
from aiostream_mr.input.text import read_piece
from aiostream_mr.storage.files import InputFile


class Stretch(NamedTuple):
    """Whole records of one file."""

    file: InputFile
    start: int
    records: Feed


def unbudgeted(blocks: Blocks, delimiter: bytes | None) -> Blocks:
    return whole_lines(blocks, lambda: None, delimiter)


class InputFormat:
    """Hadoop's front end reads pairs, with `types`, `cut` and `read`.

    `aiomr run` reads a line for each record, in two steps. `open` finds the records, which may
    then be cut into chunks, and `as_lines` does what is too slow for the thread that cuts them.
    """

    def types(self, file: InputFile) -> Types:
        return TEXTS

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        """Cut a file that is neither compressed nor empty."""
        return [Piece(file)]

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        raise NotImplementedError

    def try_cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece] | None:
        """Cut any file, or return None if it can be read only from its start."""
        return None

    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        """The feed is the piece's decompressed bytes."""
        return TextRecords(feed)

    def as_lines(self, stretches: Iterator[Stretch]) -> Feed:
        return (block for stretch in stretches for block in stretch.records)

    def stretches(self, split: Split, stop: threading.Event) -> Iterator[Stretch]:
        def records(piece: Piece, options: ReadOptions) -> Feed:
            if options.is_text or piece.spool:
                yield from read_piece(piece, options, stop)
                return
            with closing(read_raw(piece, stop)) as raw:
                is_as_stored = piece.start or options.input_format == "raw"
                feed = raw if is_as_stored else decompressed(raw, piece.file.name, stop)
                yield from self.open(feed, piece, options, stop).rest()

        for piece in split.pieces:
            yield Stretch(piece.file, piece.start, records(piece, split.options))


def one_line_each(pairs: Pairs, joins_crlf: bool = False) -> Records:
    """Print pairs as text, with spaces for the line ends inside them."""
    from aiostream_mr.formats.as_text import as_text
    from aiostream_mr.formats.xml.elements_kernel import blank_line_ends

    blocks, types, _ = as_text(pairs, raw_bytes=False)

    def blank(block: memoryview, at: int, output: memoryview) -> tuple[int, int]:
        return blank_line_ends(block, at, output, joins_crlf)

    return TextRecords(to_text_file(Pairs(converted(blocks, blank), types), b"\t"))

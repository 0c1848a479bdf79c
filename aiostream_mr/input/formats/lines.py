"""The choices of `--input-format`. Each gives the mapper one line for each record."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing

from aiostream_mr.blocks import Blocks, Feed, in_memory
from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.as_text import as_text
from aiostream_mr.formats.line_ends import CR
from aiostream_mr.formats.pairs import TEXTS, Pairs, converted
from aiostream_mr.formats.text_pairs import KEYS_ONLY, to_lines, to_text_file
from aiostream_mr.formats.text_pairs_kernel import LineCutter
from aiostream_mr.formats.typedbytes.pairs import from_typed_bytes
from aiostream_mr.formats.xml.elements_kernel import blank_line_ends
from aiostream_mr.input.contents import is_plain
from aiostream_mr.input.cutting.cuts import Aim
from aiostream_mr.input.decoding import as_utf8, decompressed
from aiostream_mr.input.formats import bson
from aiostream_mr.input.formats.bson import Stretch
from aiostream_mr.input.formats.pairs import SequenceFileInput, cut_by_lines, unbudgeted
from aiostream_mr.input.formats.sequence import is_sequence_file
from aiostream_mr.input.formats.xml import XmlElements, XmlRecords, prolog_bytes, without_prolog
from aiostream_mr.input.options import ReadOptions, is_named_bson
from aiostream_mr.input.pieces import Piece, Split
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.stream_text import Records, TextRecords
from aiostream_mr.input.text import read_piece
from aiostream_mr.storage.files import InputFile

CHOICES = (
    "text, csv, raw, bson, sequence, typedbytes, auto, keyvalue[:SEP], nline:N, xml:TAG or "
    "xml:BEGIN,END"
)


class LineFormat:
    """Text, and what the other formats share with it.

    Reading has two steps. `open` finds the records, which may then be cut into chunks, and
    `as_lines` does the work that is too slow for the one thread that cuts them.
    """

    def cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece] | None:
        """Return None for a file that can be read only from its start."""
        return None

    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        """The feed is the piece's decompressed bytes."""
        return TextRecords.of_lines(feed)

    def as_lines(self, stretches: Iterator[Stretch]) -> Feed:
        return (block for stretch in stretches for block in stretch.records)


class KeyValue(LineFormat):
    def __init__(self, separator: bytes) -> None:
        self._separator = separator

    def as_lines(self, stretches: Iterator[Stretch]) -> Feed:
        lines = unbudgeted(in_memory(super().as_lines(stretches)), None)
        return to_lines(Pairs(converted(lines, LineCutter(self._separator, 1).step), TEXTS), b"\t")


class SequenceFiles(LineFormat):
    def cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece]:
        return [Piece(file)] if file.member else SequenceFileInput().cut(file, aim)

    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        return _one_line_each(SequenceFileInput().read(piece, stop))


class TypedBytes(LineFormat):
    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        return _one_line_each(from_typed_bytes(in_memory(feed), piece.file.name))


class Xml(LineFormat):
    def __init__(self, records: XmlRecords) -> None:
        self._records = records

    def cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece] | None:
        # Only a scan from the start can tell how deep in elements or comments a place is.
        if isinstance(self._records, XmlElements) or options.encoding or not is_plain(file):
            return None
        return self._records.cut(file, max(aim(0), prolog_bytes(file)))

    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        if not piece.start:
            feed = as_utf8(feed, piece.file.name, options.encoding)
            if not isinstance(self._records, XmlElements):
                feed = without_prolog(feed)
        return _one_line_each(
            Pairs(self._records.pairs_in(feed, piece), KEYS_ONLY), joins_crlf=True
        )


class Bson(LineFormat):
    def __init__(self) -> None:
        bson.require_pymongo()

    def cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece] | None:
        # Cutting reads the file, and a remote one should be fetched only once.
        return bson.cut(file, aim) if is_plain(file) and not file.remote else None

    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        return bson.documents_in(feed, piece)

    def as_lines(self, stretches: Iterator[Stretch]) -> Feed:
        return bson.Conversion(stretches).in_this_process()


def _one_line_each(pairs: Pairs, joins_crlf: bool = False) -> Records:
    blocks, types, _ = as_text(pairs, raw_bytes=False)

    def blank(block: memoryview, at: int, output: memoryview) -> tuple[int, int]:
        return blank_line_ends(block, at, output, joins_crlf)

    lines: Blocks = to_text_file(Pairs(converted(blocks, blank), types), b"\t")
    return TextRecords.of_lines(lines)


def line_format(spec: str) -> LineFormat:
    binary = {"bson": Bson, "sequence": SequenceFiles, "typedbytes": TypedBytes}
    name, colon, argument = spec.partition(":")
    marks = os.fsencode(argument).split(b",")
    if spec in binary:
        return binary[spec]()
    if spec in ("text", "csv", "raw", "auto") or re.fullmatch("nline:[1-9][0-9]{0,17}", spec):
        return LineFormat()
    if name == "keyvalue" and (argument or not colon):
        return KeyValue(os.fsencode(argument or "\t"))
    if name == "xml" and len(marks) == 2:
        return Xml(XmlRecords(marks[0], marks[1], slow_match=False))
    if name == "xml" and re.fullmatch(r"[\w:.-]+", argument):
        return Xml(XmlElements(marks[0]))
    raise SettingsError(f"--input-format must be {CHOICES}, not {spec!r}")


def format_shown_by(file: InputFile) -> str:
    """Tell BSON by its name, and SequenceFiles by their first bytes."""
    if is_named_bson(file):
        return "bson"
    return "sequence" if is_sequence_file(file) else "text"


def data_files(files: Sequence[InputFile], options: ReadOptions) -> Sequence[InputFile]:
    is_auto = options.input_format == "auto"
    is_dump = options.input_format == "bson" or (is_auto and any(map(is_named_bson, files)))
    return bson.without_metadata(files) if is_dump else files


def nline_pieces(file: InputFile, options: ReadOptions) -> list[Piece]:
    if file.size is None or file.packing or file.member:
        raise InputError(file.name, "--input-format nline needs a plain, regular file")
    return cut_by_lines(file, int(options.input_format.partition(":")[2]), CR)


def stretches_of(split: Split, stop: threading.Event) -> Iterator[Stretch]:
    kind, options = line_format(split.options.input_format), split.options

    def records(piece: Piece) -> Feed:
        if options.is_text or piece.spool:
            yield from read_piece(piece, options, stop)
            return
        with closing(read_raw(piece, stop)) as raw:
            is_as_stored = piece.start or options.input_format == "raw"
            feed = raw if is_as_stored else decompressed(raw, piece.file.name, stop)
            yield from kind.open(feed, piece, options, stop).rest()

    return (Stretch(piece.file, piece.start, records(piece)) for piece in split.pieces)

"""The choices of `--input-format`. Each gives the mapper one line for each record."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby

from aiostream_mr.blocks import Blocks, Feed, in_memory
from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.as_text import as_text
from aiostream_mr.formats.binary_pairs import from_typed_bytes
from aiostream_mr.formats.bson_documents import Documents
from aiostream_mr.formats.codecs import codec_for
from aiostream_mr.formats.one_line_kernel import blank_line_ends
from aiostream_mr.formats.pairs import TEXTS, Pairs, converted
from aiostream_mr.formats.text_pairs import KEYS_ONLY, to_lines, to_text_file
from aiostream_mr.formats.text_pairs_kernel import LineCutter
from aiostream_mr.input.cuts import cut_file
from aiostream_mr.input.formats import bson as bson_records
from aiostream_mr.input.formats.bson import Pipe, Stretch
from aiostream_mr.input.formats.pairs import Aim, SequenceFileInput, cut_by_lines, unbudgeted
from aiostream_mr.input.formats.sequence import is_sequence_file
from aiostream_mr.input.formats.xml import XmlElements, XmlRecords
from aiostream_mr.input.pieces import Piece, Split, Stream, TextOptions
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.records import CR, RecordReader, tidy_lines
from aiostream_mr.input.text import decompressed, is_named_bson, open_records
from aiostream_mr.storage.files import InputFile

CHOICES = (
    "text, bson, sequence, typedbytes, auto, keyvalue[:SEP], nline:N, xml:TAG or xml:BEGIN,END"
)


class LineFormat:
    """Plain text, and what the other formats share with it.

    Reading has two steps. `open` finds the records, which may then be dealt out in chunks, and
    `as_lines` does the work that is too slow for the one thread that deals them.
    """

    def of(self, file: InputFile) -> "LineFormat":
        return self

    def data_files(self, files: Sequence[InputFile]) -> list[InputFile]:
        return list(files)

    def cut(self, file: InputFile, aim: Aim) -> list[Piece] | None:
        """Return None for a file that can be read only from its start."""
        return cut_file(file, TextOptions(), aim)

    def replan(self, item: Split | Stream) -> list[Split | Stream]:
        """Change what would be planned for text."""
        return [item]

    def open(self, raw: Feed, piece: Piece, stop: threading.Event) -> RecordReader | Documents:
        return RecordReader(self._lines(raw, piece, stop), None)

    def as_lines(self, stretches: Iterator[Stretch], pipe: Pipe | None) -> Feed:
        return (block for stretch in stretches for block in stretch.records)

    def stretches(self, pieces: Sequence[Piece], stop: threading.Event) -> Iterator[Stretch]:
        def records(piece: Piece) -> Feed:
            with closing(read_raw(piece, stop)) as raw:
                yield from self.of(piece.file).open(raw, piece, stop).rest()

        return (Stretch(piece.file, piece.start, records(piece)) for piece in pieces)

    def _lines(self, raw: Feed, piece: Piece, stop: threading.Event) -> Feed:
        if piece.start:
            return tidy_lines(raw)
        file = piece.file
        return open_records(raw, file.name, codec_for(file.path), TextOptions(), stop).rest()


class NLines(LineFormat):
    def __init__(self, lines: int) -> None:
        self._lines_per_task = lines

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        return [Piece(file, 0, None)]

    def replan(self, item: Split | Stream) -> list[Split | Stream]:
        file = item.files[0]
        if file.size is None or codec_for(file.path):
            raise InputError(file.name, "--input-format nline needs a plain, regular file")
        return [Split((piece,)) for piece in cut_by_lines(file, self._lines_per_task, CR)]


class KeyValue(LineFormat):
    def __init__(self, separator: bytes) -> None:
        self._separator = separator

    def _lines(self, raw: Feed, piece: Piece, stop: threading.Event) -> Feed:
        lines = unbudgeted(in_memory(super()._lines(raw, piece, stop)), None)
        return to_lines(Pairs(converted(lines, LineCutter(self._separator, 1).step), TEXTS), b"\t")


class SequenceFiles(LineFormat):
    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        return SequenceFileInput().cut(file, aim)

    def replan(self, item: Split | Stream) -> list[Split | Stream]:
        # Its name may end like a compressed file's, but compression is inside it.
        if isinstance(item, Stream) and item.file.size is not None:
            return [Split((Piece(item.file, 0, None),))]
        return [item]

    def _lines(self, raw: Feed, piece: Piece, stop: threading.Event) -> Feed:
        yield from _one_line_each(SequenceFileInput().read(piece, stop))


class TypedBytes(LineFormat):
    def cut(self, file: InputFile, aim: Aim) -> None:
        return None

    def _lines(self, raw: Feed, piece: Piece, stop: threading.Event) -> Feed:
        name, codec = piece.file.name, codec_for(piece.file.path)
        blocks = in_memory(decompressed(raw, name, codec, stop))
        return _one_line_each(from_typed_bytes(blocks, name))


class Xml(LineFormat):
    def __init__(self, records: XmlRecords) -> None:
        self._records = records

    def cut(self, file: InputFile, aim: Aim) -> list[Piece] | None:
        # Only a scan from the start can tell how deep in elements or comments a place is.
        return None if isinstance(self._records, XmlElements) else self._records.cut(file, aim(0))

    def _lines(self, raw: Feed, piece: Piece, stop: threading.Event) -> Feed:
        return _one_line_each(Pairs(self._records.pairs_in(raw, piece, stop), KEYS_ONLY))


class Bson(LineFormat):
    def __init__(self) -> None:
        bson_records.require_pymongo()

    def data_files(self, files: Sequence[InputFile]) -> list[InputFile]:
        return bson_records.without_metadata(files)

    def cut(self, file: InputFile, aim: Aim) -> list[Piece] | None:
        # Cutting reads the file, and a remote one should be fetched only once.
        return None if file.remote else bson_records.cut(file, aim)

    def open(self, raw: Feed, piece: Piece, stop: threading.Event) -> Documents:
        return bson_records.open_documents(raw, piece, stop)

    def as_lines(self, stretches: Iterator[Stretch], pipe: Pipe | None) -> Feed:
        return bson_records.json_lines(stretches, pipe)


class Auto(LineFormat):
    """Tells BSON by its name, and SequenceFiles by their first bytes."""

    def of(self, file: InputFile) -> LineFormat:
        if is_named_bson(file):
            return Bson()
        return SequenceFiles() if is_sequence_file(file) else LineFormat()

    def data_files(self, files: Sequence[InputFile]) -> list[InputFile]:
        return Bson().data_files(files) if any(map(is_named_bson, files)) else list(files)

    def cut(self, file: InputFile, aim: Aim) -> list[Piece] | None:
        return self.of(file).cut(file, aim)

    def replan(self, item: Split | Stream) -> list[Split | Stream]:
        return self.of(item.file).replan(item) if isinstance(item, Stream) else [item]

    def as_lines(self, stretches: Iterator[Stretch], pipe: Pipe | None) -> Feed:
        feeds = [
            (Bson() if is_bson else LineFormat()).as_lines(iter(list(alike)), pipe)
            for is_bson, alike in groupby(stretches, lambda stretch: is_named_bson(stretch.file))
        ]
        return (block for feed in feeds for block in feed)


def _one_line_each(pairs: Pairs) -> Blocks:
    blocks, types, _ = as_text(pairs, raw_bytes=False)
    return to_text_file(Pairs(converted(blocks, blank_line_ends), types), b"\t")


def line_format(spec: str) -> LineFormat:
    plain = {"bson": Bson, "sequence": SequenceFiles, "typedbytes": TypedBytes, "auto": Auto}
    name, colon, argument = spec.partition(":")
    marks = os.fsencode(argument).split(b",")
    if spec in plain:
        return plain[spec]()
    if name == "keyvalue" and (argument or not colon):
        return KeyValue(os.fsencode(argument or "\t"))
    if name == "nline" and re.fullmatch("[1-9][0-9]{0,17}", argument):
        return NLines(int(argument))
    if name == "xml" and len(marks) == 2:
        return Xml(XmlRecords(marks[0], marks[1], slow_match=False))
    if name == "xml" and re.fullmatch(r"[\w:.-]+", argument):
        return Xml(XmlElements(marks[0]))
    raise SettingsError(f"--input-format must be {CHOICES}, not {spec!r}")

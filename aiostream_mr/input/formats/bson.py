"""mongodump's files as an input format: one line of extended JSON for each document."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import closing

from aiostream_mr.blocks import Blocks, Feed, converted, in_memory
from aiostream_mr.errors import MachineError
from aiostream_mr.formats.bson.documents import Documents, not_bson
from aiostream_mr.formats.bson.documents_kernel import lines_as_values
from aiostream_mr.formats.pairs import Pairs, Types, Writable
from aiostream_mr.formats.record_ends_kernel import contains
from aiostream_mr.formats.text_pairs import WholeLines
from aiostream_mr.input.contents import is_plain
from aiostream_mr.input.cutting.cuts import pieces_from
from aiostream_mr.input.decoding import decoded_by_name, offset_note
from aiostream_mr.input.formats.base import InputFormat, Stretch, unbudgeted
from aiostream_mr.input.formats.dumps import require_pymongo
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Aim, Piece
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.records import Records
from aiostream_mr.storage.files import InputFile

VALUES_ONLY = Types(Writable.NULL, Writable.TEXT)


def _documents_in(feed: Feed, piece: Piece) -> Documents:
    return Documents(feed, piece.file.name, piece.start, offset_note(piece.file))


def _read_documents(piece: Piece, stop: threading.Event) -> Blocks:
    with closing(read_raw(piece, stop)) as raw:
        yield from _documents_in(decoded_by_name(raw, piece.file, stop), piece).rest()


class Conversion:
    """Feeds documents to the JSON converter, and maps its errors to a file and an offset."""

    def __init__(self, stretches: Iterable[Stretch]) -> None:
        self._stretches = stretches
        self._begun: list[tuple[int, Stretch]] = []  # Each with its place in what has been fed.

    def documents(self) -> Blocks:
        fed = 0
        for stretch in self._stretches:
            self._begun.append((fed, stretch))
            for block in in_memory(stretch.records):
                fed += len(block)
                yield block

    def judged(self, output: Blocks) -> Blocks:
        """Pass on the converter's lines, and raise any error that it reports after them.

        It reports in its output, after a NUL, since a job may accept any exit status.
        """
        verdict = b""
        for block in output:
            if not (block and (verdict or contains(block, 0))):
                yield block
                continue
            lines, mark, problem = (verdict + block).partition(b"\0")
            verdict = mark + problem
            if lines:
                yield memoryview(lines)
        if not verdict:
            raise MachineError("the process that converts BSON ended before it had finished")
        if verdict != b"\0":
            offset, _, reason = verdict[1:].decode().partition(" ")
            fed, (file, start, _) = [each for each in self._begun if each[0] <= int(offset)][-1]
            raise not_bson(file.name, reason + offset_note(file), start + int(offset) - fed)

    def in_this_process(self, wraps_longs: bool) -> Blocks:
        """Convert with no worker process. It holds the GIL, so it suits only a sample."""
        from aiostream_mr.formats.bson import converter

        lines = converter.converted(Documents(self.documents(), ""), wraps_longs)
        return self.judged(map(memoryview, lines))


def stretch_of(piece: Piece, stop: threading.Event) -> Stretch:
    return Stretch(piece.file, piece.start, _read_documents(piece, stop))


def as_values(lines: Blocks) -> Pairs:
    return Pairs(converted(lines, lines_as_values), VALUES_ONLY)


class BsonInput(InputFormat):
    """As pairs, each line is a value, with a null key."""

    def __init__(self, wraps_longs: bool) -> None:
        require_pymongo()
        self.wraps_longs = wraps_longs

    def types(self, file: InputFile) -> Types:
        return VALUES_ONLY

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        """Nothing marks a document's start, so this follows the lengths from the first one."""
        assert file.size is not None
        starts = [0]
        with closing(read_raw(Piece(file), threading.Event())) as raw:
            documents = _documents_in(raw, Piece(file))
            while (end := aim(starts[-1])) < file.size:
                start = starts[-1] + sum(map(len, documents.take(max(1, end - starts[-1]))))
                if start == file.size:
                    break
                starts.append(start)
        return pieces_from(file, starts)

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        lines = Conversion([stretch_of(piece, stop)]).in_this_process(self.wraps_longs)
        return as_values(whole(lines, None))

    def try_cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece] | None:
        # Cutting reads the file, and a remote one should be fetched only once.
        return self.cut(file, aim) if is_plain(file) and not file.remote else None

    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        return _documents_in(feed, piece)

    def as_lines(self, stretches: Iterator[Stretch]) -> Feed:
        return Conversion(stretches).in_this_process(self.wraps_longs)

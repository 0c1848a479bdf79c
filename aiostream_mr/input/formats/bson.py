"""mongodump's files as an input format: one line of extended JSON for each document."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, TypeAlias

from aiostream_mr.blocks import Blocks, Feed, in_memory
from aiostream_mr.errors import InputError, MachineError, SettingsError
from aiostream_mr.formats.bson_documents import Documents, not_bson
from aiostream_mr.formats.bson_kernel import lines_as_values
from aiostream_mr.formats.pairs import Pairs, Types, Writable, converted
from aiostream_mr.formats.record_ends_kernel import contains
from aiostream_mr.formats.text_pairs import WholeLines
from aiostream_mr.input.cuts import pieces_from
from aiostream_mr.input.decoding import decoded_by_name, offset_note
from aiostream_mr.input.formats.pairs import unbudgeted
from aiostream_mr.input.options import is_dump_metadata
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.raw import read_raw
from aiostream_mr.storage.files import InputFile

# Runs a program, given as its arguments, on a feed.
Pipe: TypeAlias = Callable[[tuple[str, ...], Feed], Blocks]

VALUES_ONLY = Types(Writable.NULL, Writable.TEXT)
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from aiostream_mr.formats.bson_json import main; main()"
)


class Stretch(NamedTuple):
    """Whole records of one file."""

    file: InputFile
    start: int
    records: Feed


def require_pymongo() -> None:
    if not find_spec("pymongo"):
        raise SettingsError("reading BSON needs the bson extra: pip install 'aiostream-mr[bson]'")


def without_metadata(files: Sequence[InputFile]) -> list[InputFile]:
    kept = [file for file in files if not is_dump_metadata(file)]
    if files and not kept:
        raise InputError(files[0].name, "is a dump's metadata, and there is no BSON file with it")
    return kept


def documents_in(feed: Feed, piece: Piece) -> Documents:
    return Documents(feed, piece.file.name, piece.start, offset_note(piece.file))


def read_documents(piece: Piece, stop: threading.Event) -> Blocks:
    with closing(read_raw(piece, stop)) as raw:
        yield from documents_in(decoded_by_name(raw, piece.file, stop), piece).rest()


def cut(file: InputFile, aim: Callable[[int], int]) -> list[Piece]:
    """Nothing marks a document's start, so this follows the lengths from the first one."""
    assert file.size is not None
    whole, starts, stop = Piece(file, 0, None), [0], threading.Event()
    with closing(read_raw(whole, stop)) as raw:
        documents = documents_in(raw, whole)
        while (end := aim(starts[-1])) < file.size:
            starts.append(starts[-1] + sum(map(len, documents.take(max(1, end - starts[-1])))))
            if starts[-1] == file.size:
                starts.pop()
                break
    return pieces_from(file, starts)


def json_lines(stretches: Iterable[Stretch], pipe: Pipe | None) -> Blocks:
    """Convert in one worker process. With no pipe, which suits only a sample, convert here."""
    begun: list[tuple[int, Stretch]] = []  # Each with its place in what the worker is fed.

    def documents() -> Blocks:
        fed = 0
        for stretch in stretches:
            begun.append((fed, stretch))
            for block in in_memory(stretch.records):
                fed += len(block)
                yield block

    # The stage is made now, before the mapper's, so that its owner closes it after that one.
    return _judged(pipe(_worker(), documents()) if pipe else _converted_here(documents()), begun)


def _judged(output: Blocks, begun: list[tuple[int, Stretch]]) -> Blocks:
    """The worker's verdict follows its lines, since a job may accept any exit status."""
    verdict = b""
    for block in output:
        if verdict or contains(block, 0):
            lines, mark, problem = (verdict + block).partition(b"\0")
            block, verdict = memoryview(lines), mark + problem
        if block:
            yield block
    if not verdict:
        raise MachineError("the process that converts BSON ended before it had finished")
    if verdict != b"\0":
        offset, _, reason = verdict[1:].decode().partition(" ")
        fed, (file, start, _) = [each for each in begun if each[0] <= int(offset)][-1]
        raise not_bson(file.name, reason + offset_note(file), start + int(offset) - fed)


def _worker() -> tuple[str, ...]:
    """It imports what this process would, whatever the job's variables and folder hold."""
    home = str(Path(__file__).parents[3])
    return sys.executable, "-I", "-S", "-c", _START, *map(os.path.abspath, sys.path), home


def _converted_here(documents: Blocks) -> Blocks:
    from aiostream_mr.formats import bson_json

    return map(memoryview, bson_json.converted(Documents(documents, "")))


class BsonInput(NamedTuple):
    """For Hadoop's door. Each line is a value, with a null key."""

    pipe: Pipe | None = None

    def types(self, file: InputFile) -> Types:
        return VALUES_ONLY

    def cut(self, file: InputFile, aim: Callable[[int], int]) -> list[Piece]:
        return cut(file, aim)

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        lines = json_lines(
            [Stretch(piece.file, piece.start, read_documents(piece, stop))], self.pipe
        )
        return Pairs(converted(whole(lines, None), lines_as_values), VALUES_ONLY)

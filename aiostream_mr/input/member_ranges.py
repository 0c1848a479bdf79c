"""Reads a range of the members of a compressed file."""

import threading
from collections.abc import Generator
from itertools import chain

from aiostream_mr.blocks import Feed, FileBlock
from aiostream_mr.errors import InputError
from aiostream_mr.formats.codecs.registry import CODECS
from aiostream_mr.input.decoding import decoded
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.records import RecordReader
from aiostream_mr.storage.files import InputFile
from aiostream_mr.storage.reading import read_file


def decoded_range(file: InputFile, start: int, length: int | None, stop: threading.Event) -> Feed:
    stored = read_file(file, start, length, stop)
    try:
        yield from decoded(stored, file.name, CODECS[file.packing or ""], stop)
    except InputError as error:
        offset = None if error.offset is None else start + error.offset
        raise InputError(error.path, error.problem, offset) from None


def read_members(
    piece: Piece, stop: threading.Event
) -> Generator[memoryview | FileBlock, None, None]:
    assert piece.overlaps and piece.length
    (skipped, borrowed), file = piece.overlaps, piece.file
    following = RecordReader(decoded_range(file, piece.start + piece.length, None, stop))
    own = decoded_range(file, piece.start, piece.length, stop)
    records = RecordReader(chain(own, following.take_bytes(borrowed)))
    records.skip(skipped)
    yield from records.rest()

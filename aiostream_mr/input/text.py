"""Reads the splits of a text input."""

import threading
from contextlib import closing

from aiostream_mr.blocks import Feed
from aiostream_mr.formats.lines import coalesced
from aiostream_mr.input.decoding import Whole, decompressed, lf_ended, text_of
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Piece, Split
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.records import RecordReader, TextRecords
from aiostream_mr.storage.files import InputFile


def read_split(split: Split, stop: threading.Event) -> Feed:
    if len(split.pieces) == 1:
        return read_piece(split.pieces[0], split.options, stop)
    pieces = (read_piece(piece, split.options, stop) for piece in split.pieces)
    return coalesced(block for feed in pieces for block in feed)


def read_piece(piece: Piece, options: ReadOptions, stop: threading.Event) -> Feed:
    if piece.header.text:
        yield memoryview(piece.header.text)
    with closing(read_raw(piece, stop)) as raw:
        if piece.spool:
            yield from raw
            return
        records = RecordReader(_piece_text(raw, piece, options, stop))
        records.skip(piece.header.skipped_bytes)
        yield from records.rest()


def _piece_text(raw: Feed, piece: Piece, options: ReadOptions, stop: threading.Event) -> Feed:
    name = piece.file.name
    if piece.start:
        return lf_ended(raw, name, options)
    return text_of(
        decompressed(raw, name, stop, None if piece.overlaps else Whole(piece.file)), name, options
    )


def sample_of(file: InputFile, options: ReadOptions, stop: threading.Event) -> bytes:
    with closing(read_raw(Piece(file), stop)) as raw:
        return TextRecords(
            _piece_text(raw, Piece(file), options, stop), file.name, options
        ).sample()

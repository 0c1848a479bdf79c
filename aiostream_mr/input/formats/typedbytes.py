"""Typed bytes as an input format. Nothing marks where a pair starts, so files are not cut."""

import threading

from aiostream_mr.blocks import Feed, in_memory
from aiostream_mr.formats.typedbytes.pairs import from_typed_bytes
from aiostream_mr.input.formats.base import InputFormat, one_line_each
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.records import Records


class TypedBytesInput(InputFormat):
    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        return one_line_each(from_typed_bytes(in_memory(feed), piece.file.name))

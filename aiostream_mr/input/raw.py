"""A piece's bytes as they are stored: in a file, in a zip archive or in a spool.

Only a range of a compressed file's members comes decoded, since it starts inside the first.
"""

import threading
from collections.abc import Generator

from aiostream_mr.blocks import FileBlock, in_memory
from aiostream_mr.input.pieces import Piece
from aiostream_mr.storage.files import InputFile
from aiostream_mr.storage.reading import read_file


def read_raw(piece: Piece, stop: threading.Event) -> Generator[memoryview | FileBlock, None, None]:
    if piece.spool:
        return piece.spool.read(stop)
    if piece.overlaps:
        from aiostream_mr.input.member_ranges import read_members

        return read_members(piece, stop)
    if piece.file.member:
        from aiostream_mr.input.archives import read_member

        return read_member(piece.file, piece.start, piece.length, stop)
    return read_file(piece.file, piece.start, piece.length, stop)


def read_bytes(file: InputFile, start: int, end: int) -> bytes:
    """Return the part of a range that lies within the file."""
    assert file.size is not None
    length = max(0, min(end, file.size) - start)
    return b"".join(map(bytes, in_memory(read_raw(Piece(file, start, length), threading.Event()))))

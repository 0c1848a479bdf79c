"""What a map task reads, as plain values."""

from typing import TYPE_CHECKING, NamedTuple

from aiostream_mr.input.options import ReadOptions
from aiostream_mr.storage.files import InputFile

if TYPE_CHECKING:
    from aiostream_mr.input.headers import Headers
    from aiostream_mr.input.spool import Spool


class Header(NamedTuple):
    """What --header means for one piece."""

    skipped_bytes: int = 0  # Dropped from the start of the piece's text.
    text: bytes = b""  # Put in their place.
    is_repeat: bool = False  # An earlier piece has the same, so the output for it must not count.


class Piece(NamedTuple):
    """Whole records of one file."""

    file: InputFile
    start: int = 0
    length: int | None = None  # None is the whole file.
    header: Header = Header()
    spool: "Spool | None" = None  # Holds the records of a chunk, whose start is in decoded bytes.


class Split(NamedTuple):
    pieces: tuple[Piece, ...]  # Several only for packed files.
    options: ReadOptions = ReadOptions()

    @property
    def files(self) -> list[InputFile]:
        return [piece.file.stored for piece in self.pieces]

    @property
    def spool(self) -> "Spool | None":
        return self.pieces[0].spool


class Stream(NamedTuple):
    """An input that can be read only from its start. It is decoded once, and cut into chunks."""

    file: InputFile
    options: ReadOptions
    chunk_bytes: int | None = None  # None lets the sizes follow the data.
    header: Header | None = None  # None until it has been read.
    headers: "Headers | None" = None
    packs_members: bool = False

    @property
    def files(self) -> list[InputFile]:
        return [self.file.stored]

"""What a map task reads, as plain values."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from aiostream_mr.input.headers import Header, Headers
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.storage.files import InputFile

if TYPE_CHECKING:
    from aiostream_mr.input.spool import Spool


Aim: TypeAlias = Callable[[int], int]  # From where a piece starts to about where it should end.


class Piece(NamedTuple):
    """Whole records of one file."""

    file: InputFile
    start: int = 0
    length: int | None = None  # None is the whole file.
    header: Header = Header()
    spool: "Spool | None" = None  # Holds the records of a chunk, whose start is in decoded bytes.
    # For whole members of a compressed file: how many of their decoded bytes end a record of the
    # piece before, and how many of the next member's end a record of this one.
    overlaps: tuple[int, int] | None = None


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
    headers: Headers | None = None
    packs_members: bool = False

    @property
    def files(self) -> list[InputFile]:
        return [self.file.stored]

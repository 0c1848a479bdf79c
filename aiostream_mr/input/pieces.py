"""What a map task reads, as picklable values."""

from typing import NamedTuple

from aiostream_mr.storage.files import InputFile


class Piece(NamedTuple):
    """Whole records of one file."""

    file: InputFile
    start: int
    length: int | None  # None is the whole file.
    header: bytes = b""  # The file's tidied first record, for a piece that starts after it.


class Split(NamedTuple):
    pieces: tuple[Piece, ...]  # Several only for packed files.

    @property
    def files(self) -> list[InputFile]:
        return [piece.file for piece in self.pieces]


class Stream(NamedTuple):
    """An input that is decoded once and fanned out in chunks."""

    file: InputFile
    chunk_bytes: int | None  # None lets the sizes follow the data.

    @property
    def files(self) -> list[InputFile]:
        return [self.file]


class TextOptions(NamedTuple):
    delimiter: bytes | None = None
    encoding: str | None = None
    header: bool = False
    keep_header: bool = True  # False drops it, for a job with no mapper.
    input_format: str = "text"  # Any other goes with none of the above.

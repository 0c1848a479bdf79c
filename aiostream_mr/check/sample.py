"""A bounded sample of a job's input, and the splits that it can be cut into."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from contextlib import closing
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

from aiostream_mr.blocks import MIB, Blocks
from aiostream_mr.input.headers import Header
from aiostream_mr.input.pieces import Piece, Split
from aiostream_mr.storage.files import InputFile

DEFAULT_RECORDS = 2000
MOST_FILES = 8
MOST_FIXED_SPLITS = 4 * MOST_FILES
Records: TypeAlias = Generator[bytes, None, None]
Plan: TypeAlias = tuple[Split, ...]


class Excerpt(NamedTuple):
    """The start of one file."""

    header: bytes
    records: list[bytes]
    offsets: list[int]  # Where each record starts, and where the last one ends.


class Sample:
    def __init__(
        self,
        files: Sequence[InputFile],
        read: Callable[[InputFile], Records],
        most_records: int,
    ) -> None:
        """read yields a file's header, which may be empty, and then its records."""
        chosen = _spread(list(dict.fromkeys(file for file in files if file.size != 0)))
        most_bytes = max(MIB, MIB * most_records // DEFAULT_RECORDS)
        excerpts: dict[InputFile, Excerpt] = {}
        # Smallest first, so that larger files get what the smaller ones leave of their shares.
        for file in sorted(chosen, key=lambda file: (file.size is None, file.size)):
            shares = len(chosen) - len(excerpts)
            excerpt = _excerpt(read(file), most_records // shares, most_bytes // shares)
            most_records -= len(excerpt.records)
            most_bytes -= excerpt.offsets[-1]
            excerpts[file] = excerpt
        self.excerpts = {file: excerpts[file] for file in chosen}
        self.record_count = sum(len(excerpt.records) for excerpt in excerpts.values())
        self.input_file_count = len(files)

    def plan(
        self, cut_before: Callable[[int], Iterable[int]], files: Collection[InputFile]
    ) -> Plan:
        """Cut each of files before the records that cut_before names, given their count."""
        pieces, seen = [], {b""}
        for file, (text, records, offsets) in self.excerpts.items():
            first, later = (Header(0, text, bool(text) and again) for again in (text in seen, True))
            seen.add(text)
            count = len(records)
            cuts = sorted({cut for cut in cut_before(count) if 0 < cut < count})
            if cuts and file in files:
                edges = [0, *(offsets[cut] for cut in cuts), offsets[-1]]
                pieces += [
                    Piece(file, start, end - start, later if start else first)
                    for start, end in pairwise(edges)
                ]
            else:
                pieces.append(Piece(file, header=first))
        return tuple(Split((piece,)) for piece in pieces)

    def records_of(self, piece: Piece) -> list[bytes]:
        _, records, offsets = self.excerpts[piece.file]
        if piece.length is None:
            return records
        end = piece.start + piece.length
        return records[bisect_left(offsets, piece.start) : bisect_left(offsets, end)]

    def read(self, piece: Piece) -> Blocks:
        return as_blocks([self.excerpts[piece.file].header, *self.records_of(piece)])


def as_blocks(records: Iterable[bytes]) -> Blocks:
    if data := b"".join(records):
        yield memoryview(data)


def _spread(files: list[InputFile]) -> list[InputFile]:
    if len(files) <= MOST_FILES:
        return files
    return [files[step * (len(files) - 1) // (MOST_FILES - 1)] for step in range(MOST_FILES)]


def _excerpt(source: Records, most_records: int, most_bytes: int) -> Excerpt:
    records = []
    with closing(source):
        header = next(source)
        for record in source:
            records.append(record)
            most_bytes -= len(record)
            if len(records) >= most_records or most_bytes <= 0:
                break
    return Excerpt(header, records, list(accumulate(map(len, records), initial=0)))

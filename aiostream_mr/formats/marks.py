"""Cuts a file at marks that are found by searching from the middle of it."""

import threading
from collections.abc import Callable
from itertools import pairwise

from aiostream_mr.blocks import KIB, in_memory
from aiostream_mr.formats.inputs import InputFile
from aiostream_mr.formats.pieces import Piece
from aiostream_mr.formats.raw import read_raw

SEARCH_BYTES = 64 * KIB
LAST_SPLIT_SLACK = 1.1  # As in Hadoop.


def read_bytes(file: InputFile, start: int, end: int) -> bytes:
    """Return the part of a range that lies within the file."""
    assert file.size is not None
    raw = read_raw(Piece(file, start, min(end, file.size) - start), threading.Event())
    return b"".join(map(bytes, in_memory(raw)))


def find_in_file(file: InputFile, mark: bytes, least: int) -> int | None:
    assert file.size is not None
    for start in range(least, file.size, SEARCH_BYTES):
        found = read_bytes(file, start, start + SEARCH_BYTES + len(mark)).find(mark)
        if found >= 0:
            return start + found
    return None


def cut_where(
    file: InputFile, split_bytes: int, next_cut: Callable[[int], int | None]
) -> list[Piece]:
    """Cut at next_cut(each multiple of split_bytes), which is there or later, or None for never."""
    assert file.size is not None
    starts, aim = [0], split_bytes
    while file.size - aim + split_bytes > LAST_SPLIT_SLACK * split_bytes:
        start = next_cut(aim)
        if start is None or start == file.size:
            break
        starts.append(start)
        aim = (start // split_bytes + 1) * split_bytes
    return pieces_from(file, starts)


def pieces_from(file: InputFile, starts: list[int]) -> list[Piece]:
    assert file.size is not None
    if len(starts) == 1:
        return [Piece(file, 0, None)]
    return [Piece(file, start, end - start) for start, end in pairwise([*starts, file.size])]

"""Cuts a file at marks that are found by searching from the middle of it."""

import threading
from collections.abc import Callable
from itertools import pairwise

from aiostream_mr.blocks import KIB, in_memory
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.raw import read_raw
from aiostream_mr.storage.files import InputFile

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
    size, starts, aim = file.size, [0], split_bytes
    found: dict[int, int | None] = {}
    marks_are_near = False

    def is_wanted(aim: int) -> bool:
        return size - aim + split_bytes > LAST_SPLIT_SLACK * split_bytes

    while is_wanted(aim):
        # Where marks are rarer than aims, searches made at once would all read the same bytes.
        if file.remote and aim not in found and marks_are_near:
            from aiostream_mr.storage.remote import PARALLEL_REQUESTS, in_parallel

            aims = list(filter(is_wanted, range(aim, size, split_bytes)[:PARALLEL_REQUESTS]))
            found = dict(zip(aims, in_parallel(next_cut, aims), strict=True))
        start = found[aim] if aim in found else next_cut(aim)
        if start is None or start == size:
            break
        starts.append(start)
        marks_are_near = start < aim + split_bytes
        aim = (start // split_bytes + 1) * split_bytes
    return pieces_from(file, starts)


def pieces_from(file: InputFile, starts: list[int]) -> list[Piece]:
    assert file.size is not None
    if len(starts) == 1:
        return [Piece(file, 0, None)]
    return [Piece(file, start, end - start) for start, end in pairwise([*starts, file.size])]

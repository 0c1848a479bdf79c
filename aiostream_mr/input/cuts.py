"""Cuts a plain file on record ends, reading only around each cut."""

import re
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise

from aiostream_mr.blocks import KIB
from aiostream_mr.input.marks import pieces_from, read_bytes
from aiostream_mr.input.pieces import Piece, TextOptions
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.text import HEAD_BYTES, check_is_text, open_records, read_header
from aiostream_mr.storage.files import InputFile

WINDOW_BYTES = 16 * KIB
REMOTE_WINDOW_BYTES = 128 * KIB


def cut_file(file: InputFile, options: TextOptions, aim: Callable[[int], int]) -> list[Piece]:
    """Cut file into pieces. The one that begins at start ends at, or soon after, aim(start)."""
    assert file.size is not None
    delimiter = options.delimiter or b"\n"
    if not options.delimiter:
        check_is_text(read_bytes(file, 0, HEAD_BYTES), file.name, options)
    header_end = _record_end(file, delimiter, 1) if options.header else 0

    def least_end(start: int) -> int:
        return max(aim(start), header_end + 1, start + 1)

    starts = [0]
    if file.remote:
        starts += _ends_at_once(file, delimiter, least_end)
    else:
        while (end := _record_end(file, delimiter, least_end(starts[-1]))) < file.size:
            starts.append(end)
    first, *later = pieces_from(file, starts)
    header = _header(file, options) if later and options.header else b""
    return [first, *(piece._replace(header=header) for piece in later)]


def _ends_at_once(file: InputFile, delimiter: bytes, least_end: Callable[[int], int]) -> list[int]:
    """Aim each cut from the aim before it, so that no search has to wait for another."""
    from aiostream_mr.storage.remote import in_parallel

    assert file.size is not None
    aims = [least_end(0)]
    while aims[-1] < file.size:
        aims.append(least_end(aims[-1]))
    ends = in_parallel(lambda span: _record_end(file, delimiter, *span), pairwise(aims))
    return sorted(set(ends) - {file.size})


def _record_end(file: InputFile, delimiter: bytes, least: int, give_up: int = sys.maxsize) -> int:
    """Return a record end at or soon after least, or else the file's size."""
    assert file.size is not None
    if least >= file.size:
        return file.size
    pattern, width = _certain_delimiter(delimiter), len(delimiter)
    step = REMOTE_WINDOW_BYTES if file.remote else WINDOW_BYTES
    for at in range(max(0, least - width), min(file.size, give_up), step):
        start = max(0, at - width)
        window = read_bytes(file, start, at + step + width)
        if match := pattern.search(window, at - start):
            return start + match.end()
    return file.size


def _certain_delimiter(delimiter: bytes) -> re.Pattern[bytes]:
    """Match a delimiter that no earlier one overlaps, which ends a record whatever came before."""
    overlaps = [
        b"(?<!%s)" % re.escape(delimiter[:shift] + delimiter)
        for shift in range(1, len(delimiter))
        if delimiter.startswith(delimiter[shift:])
    ]
    return re.compile(re.escape(delimiter) + b"".join(overlaps))


def _header(file: InputFile, options: TextOptions) -> bytes:
    never = threading.Event()
    with closing(read_raw(Piece(file, 0, None), never)) as raw:
        return read_header(open_records(raw, file.name, None, options, never), file.name, options)

"""Cuts a compressed file that has many members, as BGZF and zstd in frames do, between those."""

import threading
from collections.abc import Iterator
from itertools import pairwise

from aiostream_mr.blocks import KIB, MIB, data_of
from aiostream_mr.errors import InputError
from aiostream_mr.formats.codecs.signatures import packing_of
from aiostream_mr.input.contents import COMPRESSION_RATIO
from aiostream_mr.input.cutting.boundaries import Boundaries
from aiostream_mr.input.cutting.cuts import LOOK_BACK_BYTES, is_unquoted
from aiostream_mr.input.cutting.layout import Layout
from aiostream_mr.input.decoding import has_cr_line_ends
from aiostream_mr.input.member_ranges import decoded_range
from aiostream_mr.input.pieces import Aim, Piece
from aiostream_mr.input.raw import read_bytes
from aiostream_mr.input.records import RecordReader
from aiostream_mr.storage.files import InputFile

SIGNATURES = {"gzip": b"\x1f\x8b\x08", "zstd": b"\x28\xb5\x2f\xfd"}
SEARCH_BYTES, SEARCH_STEP = 4 * MIB, 128 * KIB
# Bytes that only look like a member's start never decode this far.
TRIAL_BYTES = 256 * KIB
LEAST_PIECE_BYTES = MIB  # So that a piece holds more than any overlap or header.


def cut_at_members(
    file: InputFile, layout: Layout, aim: Aim, stop: threading.Event
) -> list[Piece] | None:
    """The aim is in decoded bytes. Return None if the file must be read from its start."""
    size, has_quotes = file.size or 0, layout.quoted_after and not layout.width
    needs_start = layout.counted_lines != 1 or has_quotes
    if file.packing not in SIGNATURES or file.member or file.remote or needs_start:
        return None
    head = _trial(file, 0, stop)
    if not head or packing_of(head) or has_cr_line_ends(head):
        return None
    cuts = [(0, 0)]
    while True:
        start = cuts[-1][0]
        least = max(aim(start * COMPRESSION_RATIO) // COMPRESSION_RATIO, start + LEAST_PIECE_BYTES)
        if least + LEAST_PIECE_BYTES > size:
            break
        if not (cut := next(_cuts_from(file, least, layout, stop), None)):
            return None
        cuts.append(cut)
    spans = list(pairwise([*cuts, (size, 0)]))
    pieces = [Piece(file, at, end - at, overlaps=(skip, more)) for (at, skip), (end, more) in spans]
    return pieces if pieces[1:] else None


def _cuts_from(
    file: InputFile, least: int, layout: Layout, stop: threading.Event
) -> Iterator[tuple[int, int]]:
    """Yield where members start, each with how many of its bytes end an earlier record."""
    signature = SIGNATURES[file.packing or ""]
    for origin in range(least, least + SEARCH_BYTES, SEARCH_STEP):
        window, at = read_bytes(file, origin, origin + SEARCH_STEP), -1
        while (at := window.find(signature, at + 1)) >= 0:
            if len(text := _trial(file, origin + at, stop)) < TRIAL_BYTES:
                continue
            boundaries = Boundaries(layout._replace(quoted_after=b""))
            blocks = RecordReader(iter([memoryview(text)])).take(LOOK_BACK_BYTES, boundaries)
            overlap = sum(len(data_of(block)) for block in blocks)
            is_too_long = overlap > (LOOK_BACK_BYTES + TRIAL_BYTES) // 2
            if is_too_long or (layout.width and not is_unquoted(layout, text[:overlap])):
                return
            yield origin + at, overlap


def _trial(file: InputFile, start: int, stop: threading.Event) -> bytes:
    try:
        return RecordReader(decoded_range(file, start, None, stop)).peek(TRIAL_BYTES)
    except InputError:
        return b""

"""Finds where to cut a plain file, reading only around each cut if its layout allows."""

import codecs
import re
import threading
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from aiostream_mr.blocks import KIB, MIB, Feed, data_of
from aiostream_mr.errors import Stopped
from aiostream_mr.input.cutting.boundaries import Boundaries
from aiostream_mr.input.cutting.layout import Layout
from aiostream_mr.input.decoding import SAMPLE_BYTES, has_cr_line_ends
from aiostream_mr.input.pieces import Aim, Piece
from aiostream_mr.input.raw import read_bytes, read_raw
from aiostream_mr.input.records import RecordReader
from aiostream_mr.input.sizes import LAST_SPLIT_SLACK
from aiostream_mr.storage.files import InputFile

WINDOW_BYTES, REMOTE_WINDOW_BYTES = 16 * KIB, 128 * KIB
LOOK_BACK_BYTES = 2 * SAMPLE_BYTES


def cut_where(file: InputFile, aim: Aim, next_cut: Callable[[int], int | None]) -> list[int]:
    """Return where pieces start. next_cut finds a place at or after its argument, or None."""
    size, starts, marks_are_near = file.size or 0, [0], False
    while (first := max(aim(starts[-1]), starts[-1] + 1)) < size:
        aims = [first]
        # Where marks are rarer than aims, searches made at once would all read the same bytes.
        if file.remote and marks_are_near:
            from aiostream_mr.storage.remote import PARALLEL_REQUESTS, in_parallel

            while len(aims) < PARALLEL_REQUESTS and aims[-1] < (following := aim(aims[-1])) < size:
                aims.append(following)
            found = in_parallel(next_cut, aims)
        else:
            found = [next_cut(first)]
        starts += sorted({cut for cut in found if cut and starts[-1] < cut < size})
        if found[-1] in (None, size):
            break
        marks_are_near = starts[-1] < aim(aims[-1])
    return starts


def at_multiples(split_bytes: int, file: InputFile) -> Aim:
    """End splits at multiples of split_bytes, as Hadoop does. The last may be a little longer."""

    def aim(start: int) -> int:
        end, size = (start // split_bytes + 1) * split_bytes, file.size or 0
        return end if size - end + split_bytes > LAST_SPLIT_SLACK * split_bytes else size

    return aim


def pieces_from(file: InputFile, starts: list[int]) -> list[Piece]:
    if len(starts) == 1:
        return [Piece(file)]
    return [Piece(file, start, end - start) for start, end in pairwise([*starts, file.size or 0])]


def find_mark(file: InputFile, mark: bytes, least: int) -> int | None:
    end = _match_end(file, re.compile(re.escape(mark)), len(mark), least + len(mark))
    return end and end - len(mark)


def cut_at_delimiters(
    file: InputFile, delimiter: bytes, aim: Aim, has_header: bool = False
) -> list[int]:
    # A delimiter that no earlier one overlaps ends a record, whatever came before.
    overlaps = [
        b"(?<!%s)" % re.escape(delimiter[:shift] + delimiter)
        for shift in range(1, len(delimiter))
        if delimiter.startswith(delimiter[shift:])
    ]
    certain = re.compile(re.escape(delimiter) + b"".join(overlaps))
    next_cut = partial(_match_end, file, certain, len(delimiter))
    body = (next_cut(1) or file.size or 0) if has_header else 0
    return cut_where(file, lambda start: max(aim(start), body + 1), next_cut)


def _match_end(file: InputFile, pattern: re.Pattern[bytes], width: int, least: int) -> int | None:
    """Return the first end, from least on, of a match that may look as far back as it is wide."""
    step = REMOTE_WINDOW_BYTES if file.remote else WINDOW_BYTES
    at = max(0, least - width)
    while at < (file.size or 0):
        start = max(0, at - width)
        if match := pattern.search(read_bytes(file, start, at + step + width), at - start):
            return start + match.end()
        at, step = at + step, min(2 * step, MIB)
    return None


def cut_text(
    file: InputFile, layout: Layout, header_lines: int, aim: Aim, stop: threading.Event
) -> list[int] | None:
    """Return where pieces start, or None if the file is better read once, from its start."""
    head = read_bytes(file, 0, SAMPLE_BYTES)
    if has_cr_line_ends(head):
        return None
    body = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if header_lines:
        body = _next_cut(file, Layout(counted_lines=header_lines), 0, stop, 1)

    def past_header(start: int) -> int:
        return max(aim(start), body + 1)

    if layout.counted_lines == 1 and (layout.width or not layout.quoted_after):
        nearby = partial(_next_cut, file, layout._replace(quoted_after=b""), aim(0), stop)
        starts = cut_where(file, past_header, nearby)
        ends = (_before(file, *span) for span in pairwise(starts))
        if not layout.width or all(is_unquoted(layout, end) for end in ends):
            return starts
    # Only a pass from the start can count lines, or tell what is inside quotes.
    if file.remote:
        return None
    size, starts, at = file.size or 0, [0], body
    records = RecordReader(read_raw(Piece(file, body, size - body), stop))
    boundaries = Boundaries(layout)
    while (least := past_header(starts[-1])) < size:
        at += _length(records.take(max(1, least - at), boundaries))
        if at == size:
            break
        starts.append(at)
    return starts


def _next_cut(
    file: InputFile, layout: Layout, split_bytes: int, stop: threading.Event, least: int
) -> int:
    records = RecordReader(_windows(file, least - 1, stop))
    return least - 1 + _length(records.take(1, Boundaries(layout), split_bytes))


def _before(file: InputFile, start: int, cut: int) -> bytes:
    return read_bytes(file, max(start, cut - LOOK_BACK_BYTES), cut)


def is_unquoted(layout: Layout, before: bytes) -> bool:
    """Tell whether a table that began with no quotes still looks that way just before a cut."""
    last_row = before.rstrip(b"\r\n").rpartition(b"\n")[2]
    is_row = last_row.count(layout.quoted_after) == layout.width - 1
    openings = b'\n"', layout.quoted_after + b'"', layout.quoted_after + b' "'
    return is_row and not any(opening in b"\n" + before for opening in openings)


def _windows(file: InputFile, start: int, stop: threading.Event) -> Feed:
    """Read little at first, since the place that is looked for is nearly always near."""
    step = REMOTE_WINDOW_BYTES if file.remote else WINDOW_BYTES
    while window := read_bytes(file, start, start + step):
        if stop.is_set():
            raise Stopped
        yield memoryview(window)
        start, step = start + len(window), min(2 * step, MIB)


def _length(feed: Feed) -> int:
    return sum(len(data_of(block)) for block in feed)

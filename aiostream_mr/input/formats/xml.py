"""XML records: elements of one name, or the text between two marks, as Hadoop reads it."""

import re
import threading
from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeAlias

from aiostream_mr.blocks import BLOCK_BYTES, KIB, MAX_RECORD_BYTES, MIB, Blocks, Feed
from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.pairs import TEXTS, Pairs
from aiostream_mr.formats.text_pairs import KEYS_ONLY, WholeLines
from aiostream_mr.formats.window import Window
from aiostream_mr.formats.xml.elements_kernel import copy_elements
from aiostream_mr.formats.xml.marks_kernel import copy_records
from aiostream_mr.input.contents import is_plain
from aiostream_mr.input.cutting.cuts import at_multiples, cut_where, find_mark, pieces_from
from aiostream_mr.input.decoding import as_utf8, check_is_text, decoded_by_name, offset_note
from aiostream_mr.input.formats.base import InputFormat, one_line_each, unbudgeted
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Aim, Piece
from aiostream_mr.input.raw import read_bytes, read_raw
from aiostream_mr.input.records import RecordReader, Records
from aiostream_mr.storage.files import InputFile

# How far a regular expression may look before and after its match.
MARK_BYTES = 64 * KIB
MAX_PROLOG_BYTES = MIB
CUT_ATTEMPTS = 100
_CDATA_START, _CDATA_END = re.compile(rb"<!\[CDATA\["), re.compile(rb"\]\]>")
_NO_END_MARK = "the record that starts here has no end mark"


class _Rest(NamedTuple):
    """Where a scan must be taken up again, and what is wrong if the input ends first."""

    at: int
    problem: str = ""


_Scan: TypeAlias = Generator[memoryview, None, _Rest]


class XmlRecords(InputFormat):
    """With slow_match the marks are regular expressions, and do not count inside CDATA."""

    def __init__(self, begin: bytes, end: bytes, slow_match: bool) -> None:
        if not begin or not end:
            raise SettingsError("the XML reader needs a begin mark and an end mark, neither empty")
        self._begin, self._end = begin, end
        self._patterns = (_compiled(begin), _compiled(end)) if slow_match else None

    def cut(self, file: InputFile, aim: Aim) -> list[Piece]:
        # Only a scan from the start can tell whether a place is inside CDATA.
        if self._patterns or file.size is None:
            return [Piece(file)]
        next_cut = partial(self._between_records, file)
        return pieces_from(file, cut_where(file, at_multiples(aim(0), file), next_cut))

    def read(self, piece: Piece, stop: threading.Event, whole: WholeLines = unbudgeted) -> Pairs:
        return Pairs(self._read(piece, stop), TEXTS)

    def try_cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece] | None:
        if options.encoding or not is_plain(file):
            return None
        head = read_bytes(file, 0, MAX_PROLOG_BYTES)
        check_is_text(head, file.name)
        return self.cut(file, lambda start: max(aim(start), _prolog_end(head)))

    def open(
        self, feed: Feed, piece: Piece, options: ReadOptions, stop: threading.Event
    ) -> Records:
        if not piece.start:
            feed = as_utf8(feed, piece.file.name, options.encoding)
            if not isinstance(self, XmlElements):
                feed = _without_prolog(feed)
        return one_line_each(Pairs(self._pairs_in(feed, piece), KEYS_ONLY), joins_crlf=True)

    def _between_records(self, file: InputFile, least: int) -> int | None:
        """Find the place after an end mark that no other mark overlaps.

        Such a mark closes any record that is open, so none is open after it, whatever came before.
        """
        begin, end = self._begin, self._end
        for _ in range(CUT_ATTEMPTS):
            found = find_mark(file, end, least)
            if found is None:
                break
            after = found + len(end)
            around = read_bytes(file, max(0, found - len(begin) + 1), after + len(begin) - 1)
            before = read_bytes(file, max(0, found - len(end) + 1), after - 1)
            if begin not in around and end not in before:
                return after
            least = found + 1
        return None

    def _read(self, piece: Piece, stop: threading.Event) -> Blocks:
        with closing(read_raw(piece, stop)) as raw:
            feed = decoded_by_name(raw, piece.file, stop)
            yield from self._pairs_in(
                feed if piece.start else as_utf8(feed, piece.file.name, None), piece
            )

    def _pairs_in(self, feed: Feed, piece: Piece) -> Blocks:
        name, context = piece.file.name, MARK_BYTES if self._patterns else 0
        window = Window(feed, piece.start)
        at, more = 0, True
        while more:
            # An open record is scanned again, so doubling keeps a long one's cost linear.
            wanted = min(2 * len(window.view) + 1, MAX_RECORD_BYTES + 4 * MARK_BYTES)
            more = window.fill(wanted)
            if self._patterns:
                rest = yield from _scan_patterns(*self._patterns, window.view, at, more)
            else:
                rest = yield from self._scan_literals(window.view)
            problem = "" if more else rest.problem
            if len(window.view) - rest.at > MAX_RECORD_BYTES + 2 * MARK_BYTES:
                limit = f"the limit of {MAX_RECORD_BYTES // MIB} MiB"
                problem = f"{rest.problem or _NO_END_MARK} within {limit}"
            if problem:
                raise InputError(name, problem + offset_note(piece.file), window.offset + rest.at)
            at = min(rest.at, context)
            window.take(rest.at - at)

    def _scan_literals(self, data: memoryview) -> _Scan:
        begin, end = memoryview(self._begin), memoryview(self._end)
        out, at = memoryview(bytearray(len(data) + 8)), 0  # Any one record fits.
        while True:
            at, filled = copy_records(begin, end, data, at, out)
            if not filled:
                return _Rest(at, _NO_END_MARK if data[at : at + len(begin)] == begin else "")
            yield out[:filled]


class XmlElements(XmlRecords):
    """The outermost elements of one name. They may have attributes, nest, or close themselves."""

    def __init__(self, tag: bytes) -> None:
        super().__init__(b"<%b" % tag, b"</%b>" % tag, slow_match=False)
        self._tag = memoryview(tag)

    def try_cut(self, file: InputFile, options: ReadOptions, aim: Aim) -> list[Piece] | None:
        return None  # Only a scan from the start can tell how deeply nested a place is.

    def _scan_literals(self, data: memoryview) -> _Scan:
        out, at = memoryview(bytearray(len(data) + 8)), 0
        while True:
            at, filled = copy_elements(self._tag, data, at, out)
            if not filled:
                return _Rest(at, "what starts here is never closed" if at < len(data) else "")
            yield out[:filled]


def _prolog_end(head: bytes) -> int:
    """Return where a DOCTYPE at the start ends, or 0."""
    comment, text = rb"<!--.*?-->|<\?.*?\?>", rb"\"[^\"]*\"|'[^']*'"
    subset = rb"\[(?:%b|%b|[^\]\"'])*+\]" % (comment, text)
    doctype = rb"(?s)(?:%b|[^<])*+<!DOCTYPE(?:%b|%b|[^>])*+>" % (comment, text, subset)
    match = re.match(doctype, head)
    return match.end() if match else 0


def _without_prolog(feed: Feed) -> Feed:
    """Blank out all up to the end of a DOCTYPE, in which a mark would be no record."""
    reader = RecordReader(feed)
    if size := _prolog_end(reader.peek(MAX_PROLOG_BYTES)):
        reader.skip(size)
        yield memoryview(bytes(size))
    yield from reader.rest()


def _compiled(mark: bytes) -> re.Pattern[bytes]:
    shown = mark.decode(errors="replace")
    try:
        pattern = re.compile(mark)
    except (re.error, OverflowError, RecursionError) as error:
        raise SettingsError(f"the XML mark {shown!r} is no regular expression: {error}") from None
    if pattern.match(b""):
        raise SettingsError(f"the XML mark {shown!r} matches the empty string")
    return pattern


class _Finder:
    """Searches forward in data. It keeps its last answer, so nothing is searched twice."""

    def __init__(self, pattern: re.Pattern[bytes], data: memoryview) -> None:
        self._pattern, self._data = pattern, data
        self._span = (-1, -1)

    def span_from(self, at: int) -> tuple[int, int]:
        """Return the next match, which lies past the end of the data if there is none."""
        if self._span[0] < at:
            match = self._pattern.search(self._data, at)
            self._span = match.span() if match else (len(self._data) + 1,) * 2
        return self._span


def _unmatched(begin: re.Pattern[bytes], data: memoryview, at: int, end: int, more: bool) -> _Rest:
    """Keep text that has matched nothing, from wherever a begin mark may yet prove to start."""
    if more and re.search(rb"[*+{]", begin.pattern):
        prefix = re.match(rb"(?:[\w<>/:=\" -](?![?*{]))*", begin.pattern)
        opening = prefix[0] if prefix and b"|" not in begin.pattern else b""
        if found := re.compile(re.escape(opening)).search(data, at):
            return _Rest(max(at, min(end, found.start())), "no begin mark is complete")
    return _Rest(max(at, end))


def _scan_patterns(
    begin: re.Pattern[bytes], end: re.Pattern[bytes], data: memoryview, at: int, more: bool
) -> _Scan:
    # What is found or not found near the end of the data may change when more arrives.
    settled = len(data) - MARK_BYTES if more else len(data)
    begins, ends, sections = (_Finder(pattern, data) for pattern in (begin, end, _CDATA_START))
    out, record = bytearray(), None
    while True:
        start, after = (begins if record is None else ends).span_from(at)
        section, content = sections.span_from(at)
        if section <= min(start, settled):
            if not (closed := _CDATA_END.search(data, content)):
                rest = _Rest(section, "the CDATA section that starts here does not end")
                break
            at = closed.end()
        elif after > settled:
            rest = _unmatched(begin, data, at, min(start, settled), more)
            break
        elif record is None:
            record, at = start, after
        elif after == record:
            raise SettingsError("the XML marks match an empty record")
        else:
            out += (after - record).to_bytes(4) + data[record:after] + bytes(4)
            record, at = None, after
            if len(out) >= BLOCK_BYTES:
                yield memoryview(out)
                out = bytearray()
    if out:
        yield memoryview(out)
    return rest if record is None else _Rest(record, _NO_END_MARK)

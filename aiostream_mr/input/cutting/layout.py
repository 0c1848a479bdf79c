"""Judges from a sample what a text file is, and so where it may be cut.

A rule may keep whole what could have been cut, which costs time. It must never do the opposite.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from aiostream_mr.blocks import MIB
from aiostream_mr.input.cutting import tables
from aiostream_mr.input.decoding import SAMPLE_BYTES, states_lengths
from aiostream_mr.input.options import ReadOptions

SAMPLE_LINES = 16
MAX_SAMPLE_BYTES = 4 * MIB
SOME_PARAGRAPHS = 4
OPENING_BYTES = 64
MAX_HEADER_BYTES = 16 * MIB  # A header is held in memory, and other records are not.

Reason: TypeAlias = Literal["", "lengths", "document", "header", "positions"]

_READ = rb"@(\S*?)(?:/[12])?(?:\s.*)?\n.*\n\+.*\n.*\n"
_BEFORE_READ = rb"\n(?=@.*\n.*\n\+)"  # A quality line may start with @, but no bases start with +.
_BLANK_LINE = rb"\n\r?\n"
_LINE_OF_BLANKS = rb"\n[ \t]+\r?\n"  # Not every mapper takes it for the end of a paragraph.
_LOG_LINE = (
    rb"\[?(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T_,|\t\]]|\d\d:\d\d:\d\d|[IWEF]\d{4} \d\d:"
    rb"|(?:[A-Z][a-z]{2},? +){1,2}\d\d?,? +[\dA-Z]|(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL|CRITICAL))"
)
_END_LINE = rb"\n(?:\$\$\$\$|//|%%?|---)\r?\n"
_QUOTED_NEWLINE = (
    rb'"(?<=[,;|\t]")(?:\\"|[^"\n]|"")*+\n(?:\\"|[^"]|"")*+"[,;|\t\n]'
    rb'|(?:\A|\n)"[^"\n]*+\n(?:[^"]|"")*+"[,;|\t]\S'
)
_JSON_STRING = rb'"(?:[^"\\]|\\.)*+"'


class Layout(NamedTuple):
    """The default allows a cut at any line end."""

    stays_whole: Reason = ""
    # At most one of the next two says where a record starts.
    gap: bytes = b""  # A regular expression whose match ends there.
    first_line: bytes = b""  # One that the line matches.
    insists: bool = False  # Otherwise any line end will do, where no such place is near.
    counted_lines: int = 1  # Cut only after a multiple of this many.
    quoted_after: bytes = b""  # The separator of a table, whose quotes may hide newlines.
    width: int = 0  # Its number of fields, if it shows no quotes.
    record_lines: int = 1  # How many each record is known to have.

    @property
    def is_line_by_line(self) -> bool:
        """Whether the sample showed no record of several lines."""
        has_quotes = self.quoted_after and not self.width
        has_paragraphs = self.gap.startswith((_BLANK_LINE, _LINE_OF_BLANKS))
        return not (self.insists or has_quotes or has_paragraphs or self.counted_lines > 1)


def take_sample(peek: Callable[[int], bytes], options: ReadOptions) -> bytes:
    """Return enough of the text's start to show some records, past any comments."""
    size, most = SAMPLE_BYTES, 2 * MAX_HEADER_BYTES if options.header else MAX_SAMPLE_BYTES
    while len(sample := peek(size)) == size < most:
        if sample.count(b"\n", tables.comment_bytes(sample)) >= SAMPLE_LINES:
            break
        size = min(4 * size, most)
    return sample


def needs_sample(options: ReadOptions) -> bool:
    """With no mapper, nothing reads several lines together, except to sort CSV."""
    return options.has_mapper or options.sorts_csv or options.header


def layout_of(sample: bytes, name: str, options: ReadOptions, header: bytes = b"") -> Layout:
    """The sample is of what follows the header, if --header has taken one off."""
    if options.record_start:
        return Layout(first_line=options.record_start, insists=True)
    if options.record_lines:
        return Layout(counted_lines=options.record_lines)
    if states_lengths(header or sample):
        return Layout("lengths")
    if not (options.has_mapper or options.sorts_csv):
        return Layout()
    if options.has_lines:
        layout = _layout_of_lines(sample, name, options)
    elif options.keeps_delimiter:
        gap = rb"[^\r\n]%b(?=[^\r\n])" % re.escape(options.delimiter or b"")
        layout = Layout(gap=gap, insists=True)
    else:
        layout = Layout()
    if options.has_split_size or not options.has_mapper:
        return layout._replace(stays_whole="")
    if options.header and layout.stays_whole == "header":
        layout = layout._replace(stays_whole="")
    if used := options.positions:
        is_safe = used.reach <= header.count(b"\n") and not layout.record_lines % used.period
        if not (is_safe or layout.stays_whole):
            return layout._replace(stays_whole="positions")
    return layout


def _layout_of_lines(sample: bytes, name: str, options: ReadOptions) -> Layout:
    if reads := re.match(_READ + rb"(?:%b|\Z)" % _READ, sample) if sample[:1] == b"@" else None:
        if reads[1] == reads[2]:  # Interleaved mates belong together.
            return Layout(counted_lines=8, record_lines=8)
        return Layout(gap=_BEFORE_READ, insists=True, record_lines=4)
    comments = sample[: tables.comment_bytes(sample)]
    text = sample[len(comments) :]
    first_line = text.partition(b"\n")[0]
    if _opens_document(first_line, text) and not re.match(_LOG_LINE, first_line):
        return Layout("document")
    if first_line.startswith(b"{") and first_line.rstrip().endswith(b"}"):
        layout = Layout(gap=rb"\n(?=\{)")
        return layout._replace(stays_whole="header" if comments.strip() else "")
    if comments.strip() and _opens_every_paragraph(sample):
        return Layout(gap=_BLANK_LINE + rb"(?=\S)", insists=True)
    is_csv = options.reads_csv(name)
    has_quoted_newlines = b'"' in text and re.search(_QUOTED_NEWLINE, text)
    if is_csv or has_quoted_newlines or re.match(rb'"(?:[^"]|"")*+"\r?\n', text):
        table = tables.csv_table(text, options.separator if options.sorts_csv else None)
    else:
        table = tables.table_in(text)
    layout = _layout_of_entries(first_line, text, bool(table.separator))
    has_header = bool(comments.strip())
    has_entries = layout.insists or sum(not row.strip() for row in table.rows) >= SOME_PARAGRAPHS
    if table.rows and (table.separator or not has_entries):
        has_header = has_header or tables.starts_unlike_its_body(table)
    if table.separator:
        width = 0 if table.has_quotes else table.width
        layout = layout._replace(quoted_after=table.separator, width=width)
    if has_quoted_newlines and b'\\"' in text:  # Its quotes follow rules of their own.
        return layout._replace(stays_whole="document")
    return layout._replace(stays_whole="header" if has_header else "")


def _opens_document(line: bytes, text: bytes) -> bool:
    """Tell whether the first line opens a bracket, a tag or a block that it does not close."""
    line = line.strip()
    if line.startswith(b"<"):
        root = re.match(rb"(?:<[?!][^>]*>\s*)*(?:<([A-Za-z_][\w:.-]*)(?![^\s>])|<[?!]|$)", line)
        if root and not (root[1] and (b"</%b>" % root[1] in line or line.endswith(b"/>"))):
            return True
    if line.endswith((b"{", b"[", b"(")) or line.startswith((b"{", b"[")):
        bare = re.sub(_JSON_STRING, b"", line)
        return sum(map(bare.count, b"{[(")) > sum(map(bare.count, b"}])"))
    return line == b"---" or (line.endswith(b":") and bool(re.match(rb".*\n[ -] ", text)))


def _opens_every_paragraph(sample: bytes) -> bool:
    """Tell comments that head each entry, as in CoNLL-U, from those that head the file."""
    openings = re.findall(_BLANK_LINE + rb"(\S)", sample)
    return len(openings) > SAMPLE_LINES and set(openings) == {sample.lstrip()[:1]}


def _layout_of_entries(first_line: bytes, text: bytes, is_table: bool) -> Layout:
    """Cut before lines that open as the first does, or after blank ones, or where both meet."""
    opening, is_marker = _opening(first_line[:OPENING_BYTES], text)
    before = rb"\n(?=%b)" % opening
    lines, starts = text.count(b"\n"), len(re.findall(before, text))
    blank = _BLANK_LINE if b"\n\n" in text or b"\n\r\n" in text else _LINE_OF_BLANKS
    paragraphs = len(re.findall(blank + rb"(?=.*\S)", text))
    if len(re.findall(_END_LINE, text)) > 1 and not is_table:
        return Layout(gap=_END_LINE + rb"(?=(?s:.))", insists=True)
    # In a table it is only the first field, and where it opens every line it marks nothing.
    is_telling = not is_table and starts < lines - paragraphs - 1
    if paragraphs:
        after_blank = blank + before.removeprefix(rb"\n")
        both = len(re.findall(after_blank, text))
        if (both and is_marker) or (is_telling and 4 * both > paragraphs):
            return Layout(gap=after_blank, insists=is_telling)
        if not (is_telling and (is_marker or starts > paragraphs)):
            return Layout(gap=blank + rb"(?=.*\S)")
    if starts or (is_marker and is_telling):
        return Layout(gap=before, insists=is_marker and is_telling)
    return Layout(gap=rb"\n(?=\S)")


def _opening(line: bytes, text: bytes) -> tuple[bytes, bool]:
    """Return a pattern for how a record starts, and whether that is unlikely to be chance."""
    if line.startswith(b"From "):
        return b"From ", bool(re.match(rb"From \S+ +[A-Z][a-z]{2} ", line))
    if line.startswith(b">"):
        return b">", True
    # A log that was rotated by size may begin inside an entry.
    is_dated = line[:1].isspace() and len(re.findall(rb"\n" + _LOG_LINE, text)) > SAMPLE_LINES
    if is_dated or re.match(_LOG_LINE, line):
        return _LOG_LINE, True
    word = re.match(rb"\[?\d+(?:[-.:/]\d+)*|[^\w\s]*\w*[ \t:=]?", line)
    opening = word[0] if word and word[0].strip() else line[:1]
    pattern = rb"\d+".join(map(re.escape, re.split(rb"\d+", opening)))
    times = len(re.findall(rb"\n" + pattern, text))
    if not times and opening[:1] in b"[<%*+=":  # As before the name of a section.
        return re.escape(opening[:1]), False
    # A tag in capitals marks an entry even if the sample is too short to show the next.
    is_tag = bool(re.match(rb"[A-Z]{2,}(?:  |:\S)", line))
    is_word = bool(re.fullmatch(rb"/?[A-Za-z][a-z]*\s?|\d+|\W", opening))
    return pattern or rb"\S", is_tag or (times > 0 and not is_word)


def why_whole(name: str, layout: Layout, options: ReadOptions) -> str:
    """Say why one mapper gets a whole input, and what would lift that."""
    used = options.positions
    if layout.stays_whole == "header" and not (used and (used.reach > 1 or used.period > 1)):
        cause = "it seems to start with a header"
        cure = "If it does, add --header, which gives that to every split."
    elif layout.stays_whole == "lengths":
        cause, cure = "its records state their lengths", ""
    elif layout.stays_whole == "document":
        cause = "it seems to be one document"
        cure = "If the mapper can begin at a record, say where those start with --record-start."
    else:
        assert used is not None
        cause = f"the mapper depends on the positions of lines, through {used.program}"
        cure = "If it starts afresh at some kind of line, name that with --record-start."
        if used.reach == 0:
            cure = f"To share it out, add --record-lines {used.period}."
        elif (used.reach, used.period) == (1, 1):
            cure = "If the first line is a header, add --header, which gives that to every split."
    return f"one mapper reads all of {name}, since {cause}. {cure}".rstrip()

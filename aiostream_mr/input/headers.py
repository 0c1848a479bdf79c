"""What a job learns from the top of each file: its header, and the separator of its CSV."""

import os
import re
import threading
from collections import Counter
from typing import NamedTuple

from aiostream_mr.blocks import MIB, Blocks
from aiostream_mr.errors import InputError
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.storage.files import InputFile


class Header(NamedTuple):
    """What --header means for one piece."""

    skipped_bytes: int = 0  # Dropped from the start of the piece's text.
    text: bytes = b""  # Put in their place.
    is_repeat: bool = False  # An earlier piece has the same, so the output for it must not count.


class Headers:
    """Files are added in input order, from any thread."""

    def __init__(self) -> None:
        self.first = b""
        self.separator: bytes | None = None
        self._first_name = self._separator_name = ""
        self._seen: dict[bytes, bytes] = {}  # So that alike headers share their memory.
        self._of_parts: dict[str, bytes] = {}  # By folder.
        self._lock = threading.Lock()

    def add(self, file: InputFile, sample: bytes, options: ReadOptions) -> Header:
        """Return the header for the file's first piece."""
        with self._lock:
            if options.sorts_csv and options.separator is None:
                self._add_separator(file.name, sample)
            if not (options.header and sample):
                return Header()
            text, size = self._header_of(file, sample, options)
            if not self.first:
                self.first, self._first_name = text, file.name
            if options.shows_header and _last_line(text) != _last_line(self.first):
                problem = f"its header differs from that of {self._first_name}"
                raise InputError(file.name, f"{problem}, so their rows cannot go under one")
            is_repeat = text in self._seen if options.has_mapper else bool(self._seen)
            text = self._seen.setdefault(text, text)
        is_fed = options.has_mapper or not (options.has_fields or is_repeat)
        return Header(size, text if is_fed else b"", is_repeat)

    def _header_of(self, file: InputFile, sample: bytes, options: ReadOptions) -> tuple[bytes, int]:
        """Return the header, and how much of the sample that is."""
        from aiostream_mr.input.cutting.layout import MAX_HEADER_BYTES

        folder, name = os.path.split(file.path)
        part = re.match(r"part-(\d{5,})", name)
        # Of the parts that a sort has written, only the first has the header.
        inherited = self._of_parts.get(folder, b"") if part and int(part[1]) else b""
        if inherited and not sample.startswith(inherited):
            return inherited, 0
        text = sample[: _header_bytes(sample, options)]
        if len(text) > MAX_HEADER_BYTES or not text.endswith(b"\n"):
            raise InputError(file.name, f"its header is longer than {MAX_HEADER_BYTES // MIB} MiB")
        if part and not int(part[1]):
            self._of_parts[folder] = text
        return text, len(text)

    def _add_separator(self, name: str, sample: bytes) -> None:
        from aiostream_mr.input.cutting import tables

        table = tables.csv_table(sample[tables.comment_bytes(sample) :], None)
        if table.width == 1:
            return
        if self.separator not in (None, table.separator):
            assert self.separator is not None
            here, there = table.separator.decode(), self.separator.decode()
            problem = f"has {here!r} between its fields, but {self._separator_name} has {there!r}"
            raise InputError(name, f"{problem}; convert one, or give --separator")
        self.separator, self._separator_name = table.separator, name


def later_header(first: Header, options: ReadOptions) -> Header:
    """Return the header for the pieces that follow a file's first."""
    return Header(0, first.text, True) if first.text and options.has_mapper else Header()


def _header_bytes(sample: bytes, options: ReadOptions) -> int:
    from aiostream_mr.input.cutting import tables

    if options.has_lines:
        is_csv = options.input_format == "csv"
        named = options.separator if options.sorts_csv else None
        return tables.header_bytes(sample, named, is_csv) or len(sample)
    end = options.delimiter if options.delimiter and options.keeps_delimiter else b"\n"
    return sample.index(end) + len(end) if end in sample else len(sample)


def _last_line(header: bytes) -> bytes:
    return header.rstrip().rpartition(b"\n")[2].replace(b'"', b"")


def without_echo(echo: bytes, blocks: Blocks) -> Blocks:
    """Leave out, once each, the lines that a mapper prints for the header alone.

    They nearly always come first, but not from a mapper that sorts. Blocks hold whole lines.
    """
    waiting = Counter(echo.split(b"\n")[:-1])
    for block in blocks:
        if not (waiting and block):
            yield block
            continue
        kept = []
        for line in bytes(block).split(b"\n")[:-1]:
            if line not in waiting:
                kept.append(line)
            elif waiting[line] > 1:
                waiting[line] -= 1
            else:
                del waiting[line]
        if kept:
            yield memoryview(b"\n".join([*kept, b""]))

"""Sorts one program's stderr into reports, bash's notes to us, and ordinary lines."""

import re

from aiostream_mr.blocks import KIB
from aiostream_mr.process.reporter_kernel import ReporterParser
from aiostream_mr.process.shell.stages import NOTE, Note
from aiostream_mr.process.supervision import MAX_COUNTERS, Supervision

MAX_LINE_BYTES = 64 * KIB  # Of a line that has not ended yet. The rest is dropped.
MAX_NAME_BYTES = KIB
_MAX_WARNINGS = 3
_TAIL_LINES, _TAIL_BYTES, _SHOWN_LINE_LENGTH = 15, 2 * MAX_LINE_BYTES, 300


class StderrReader:
    def __init__(self, role: str, supervision: Supervision) -> None:
        self.notes: dict[Note, None] = {}  # In order.
        self.last_words = ""  # A worker's own account of its failure.
        self._role, self._supervision = role, supervision
        self._parser: ReporterParser | None = None
        self._unfinished = b""
        self._after_cr = False
        self._tail = b""
        self._warnings = 0
        self._too_many_counters = False

    def feed(self, data: bytes) -> None:
        # A note may land in the middle of a program's line, which must stay whole.
        data = re.sub(NOTE, self._take_note, self._unfinished + data)
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        end = data.rfind(b"\n") + 1
        end = max(end, data.rfind(b"\r", end) + 1)
        if end:
            self._take_lines(data[:end])
        self._unfinished = data[end:]
        if len(self._unfinished) > MAX_LINE_BYTES:
            # The very end is kept too, since a note from bash may have begun there.
            self._unfinished = self._unfinished[: MAX_LINE_BYTES - KIB] + self._unfinished[-KIB:]

    def finish(self) -> None:
        if self._unfinished:
            self.feed(b"\n")

    def tail(self) -> str:
        lines = self._tail.rstrip().split(b"\n")[-_TAIL_LINES:]
        return "\n".join(filter(None, ["\n".join(map(shortened, lines)), self.last_words]))

    def warn(self, problem: str) -> None:
        self._supervision.on_stderr(f"aiomr: the {self._role} {problem}\n".encode())

    def _take_lines(self, lines: bytes) -> None:
        if self._parser is None:
            self._parser = ReporterParser(self._supervision.reporter_prefix)
        ordinary, start = memoryview(bytearray(len(lines))), 0
        while start < len(lines):
            start = self._parser.sift(memoryview(lines), start, ordinary)
            if self._parser.ordinary_bytes:
                shown = bytes(ordinary[: self._parser.ordinary_bytes])
                self._tail = (self._tail + shown)[-_TAIL_BYTES:]
                self._supervision.on_stderr(shown)
            self._take_reports(self._parser, lines)

    def _take_note(self, match: re.Match[bytes]) -> bytes:
        self.notes[Note(*map(int, match[1].split()))] = None
        return b""

    def _take_reports(self, parser: ReporterParser, lines: bytes) -> None:
        if parser.status_start >= 0:
            status = lines[parser.status_start : parser.status_end]
            self._supervision.status = shortened(status.strip())
        if parser.malformed_count:
            self._ignore(lines[parser.malformed_start : parser.malformed_end])
        for start, end, amount in parser.counters():
            if end - start > MAX_NAME_BYTES:
                self._ignore(lines[start:end], f"a counter name of over {MAX_NAME_BYTES} bytes")
                continue
            group, name = _decoded(lines[start:end]).split(",")
            added = self._supervision.add_to_counter(group, name, amount)
            if not added and not self._too_many_counters:
                self._too_many_counters = True
                self.warn(f"has over {MAX_COUNTERS:,} counters; new ones are ignored")

    def _ignore(self, line: bytes, what: str = "a malformed reporter line") -> None:
        self._warnings += 1
        if self._warnings <= _MAX_WARNINGS:
            last = " (no more will be shown)" if self._warnings == _MAX_WARNINGS else ""
            self.warn(f"wrote {what}, which is ignored{last}: {shortened(line)}")


def _decoded(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


def shortened(line: bytes) -> str:
    text = _decoded(line)
    return text if len(text) <= _SHOWN_LINE_LENGTH else text[:_SHOWN_LINE_LENGTH] + "..."

"""Follows a layout through one file's bytes, to tell where its records end."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from aiostream_mr.blocks import Feed, data_of
from aiostream_mr.formats.record_ends_kernel import RowScanner
from aiostream_mr.input.cutting.layout import Layout

# Returns where a record starts after an LF in window[:end], which ends with one, or else 0.
Search: TypeAlias = Callable[[bytes, int], int]


class Boundaries:
    """Every byte must pass through it, beginning at a record's start, to track quotes and lines."""

    def __init__(self, layout: Layout) -> None:
        self.insists = layout.insists
        self.search: Search | None = None
        if layout.first_line:
            self.search = partial(_first_matching_line, re.compile(layout.first_line))
        elif layout.gap:
            self.search = partial(_after_gap, re.compile(layout.gap))
        quoted = layout.quoted_after[0] if layout.quoted_after else -1
        self._scanner = RowScanner(quoted, layout.counted_lines)
        self._has_state = quoted >= 0 or layout.counted_lines > 1

    def passing(self, feed: Feed) -> Feed:
        for block in feed:
            self.skip(data_of(block))
            yield block

    def skip(self, data: memoryview) -> None:
        """Take note of bytes among which no cut is wanted."""
        if self._has_state:
            self._scanner.skip(data)

    def record_end(self, data: memoryview) -> int:
        """Move on to the next line end that ends a record, and return where that is, or 0."""
        return self._scanner.record_end(data)


def _after_gap(gap: re.Pattern[bytes], window: bytes, end: int) -> int:
    match = gap.search(window, 0, end)
    return match.end() if match else 0


def _first_matching_line(first_line: re.Pattern[bytes], window: bytes, end: int) -> int:
    start = window.find(b"\n") + 1
    # Each line is matched alone, as by grep, so that `\s` and `[^x]` cannot reach the next.
    for line in window[start:end].split(b"\n")[:-1]:
        if first_line.match(line.removesuffix(b"\r")):
            return start
        start += len(line) + 1
    return 0

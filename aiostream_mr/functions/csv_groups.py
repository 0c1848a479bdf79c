"""Calls a reducer function for each group of sorted CSV rows."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter

from aiostream_mr.formats.csv_rows import folded, unfold


class CsvReducing:
    """The key is its fields' unquoted values. A value is the rest of the row, as it stands."""

    def __init__(self, blocks: Iterator[bytes], separator: bytes, fields: int) -> None:
        self._blocks, self._separator, self._fields = blocks, separator, fields
        mark = re.escape(separator)
        self._field = re.compile(rb'(?: *"((?:[^"]|"")*+)")?([^%b]*)%b?' % (mark, mark))
        self.current: str | None = None  # The key, for error messages.

    def run(self, function: Callable[..., object], emit: Callable[[object], None]) -> None:
        for key, pairs in groupby(self._pairs(), itemgetter(0)):
            self.current = key
            emit(function(key, map(itemgetter(1), pairs)))

    def _pairs(self) -> Iterator[tuple[str, str]]:
        unended = b""
        for block in folded(map(memoryview, self._blocks), self._separator):
            *lines, unended = (unended + block).split(b"\n")
            yield from (self._pair(unfold(line)) for line in lines)

    def _pair(self, row: bytes) -> tuple[str, str]:
        values, at = list[bytes](), 0
        while (
            len(values) < self._fields and at < len(row) and (field := self._field.match(row, at))
        ):
            values.append((field[1] or b"").replace(b'""', b'"') + field[2])
            at = field.end()
        key = self._separator.join(values)
        return key.decode("utf-8", "surrogateescape"), row[at:].decode("utf-8", "surrogateescape")

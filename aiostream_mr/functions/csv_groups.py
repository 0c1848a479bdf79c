"""Calls a reducer function for each group of sorted CSV rows."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from operator import itemgetter

from aiostream_mr.formats.csv_rows import folded, unfold
from aiostream_mr.functions.records import Typed, decoded


class CsvReducing:
    """The key is its fields' unquoted values. A value is the rest of the row, as it stands."""

    def __init__(
        self, blocks: Iterator[bytes], separator: bytes, fields: int, typed: Typed | None
    ) -> None:
        self._typed, self.number = typed, 0
        self._blocks, self._separator, self._fields = blocks, separator, fields
        mark = re.escape(separator)
        self._field = re.compile(rb'(?: *"((?:[^"]|"")*+)")?([^%b]*)%b?' % (mark, mark))
        self.current: object = None  # The key, for error messages.

    def run(self, function: Callable[..., object], emit: Callable[[object], None]) -> None:
        typed = self._typed
        for key, pairs in groupby(self._pairs(), itemgetter(0)):
            first = next(pairs)
            rests = map(itemgetter(1), chain([first], pairs))  # noqa: B031
            self.current = typed.key_of(key, first[1]) if typed else decoded(key)
            self.number += 1
            emit(function(self.current, map(typed.value_of if typed else decoded, rests)))

    def _pairs(self) -> Iterator[tuple[bytes, bytes]]:
        unended = b""
        for block in folded(map(memoryview, self._blocks), self._separator):
            *lines, unended = (unended + block).split(b"\n")
            yield from (self._pair(unfold(line)) for line in lines)

    def _pair(self, row: bytes) -> tuple[bytes, bytes]:
        values, at = list[bytes](), 0
        while (
            len(values) < self._fields and at < len(row) and (field := self._field.match(row, at))
        ):
            values.append((field[1] or b"").replace(b'""', b'"') + field[2])
            at = field.end()
        return self._separator.join(values), row[at:]

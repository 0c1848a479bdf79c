"""`--aggregate`: a stage before the sorter that folds each key's lines, and one after the merge."""

import re
from collections.abc import Sequence
from functools import partial

from aiostream_mr.aggregate.columns import parse_columns
from aiostream_mr.aggregate.columns_kernel import line_reducer
from aiostream_mr.aggregate.inline.partials import COUNT, FIRST, FUNCTION_NAMES, LAST
from aiostream_mr.aggregate.table_kernel import BadLine, Table
from aiostream_mr.aggregate.tabs_kernel import with_tabs
from aiostream_mr.blocks import Blocks, converted
from aiostream_mr.errors import RecordError, shown
from aiostream_mr.formats.csv_rows import folded, unfold
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.job import Job
from aiostream_mr.shuffle.budget import allocate
from aiostream_mr.shuffle.merge import NEWLINE, Merge
from aiostream_mr.shuffle.order.ordering import Fields, Ordering, Place, Wrapped
from aiostream_mr.shuffle.runs import Slice

# No partial result holds one of these, except between its fields.
PLAIN_SEPARATORS = (b"\t", b",", b" ", b"\x01")


class Aggregation:
    def __init__(self, job: Job, fields: Fields) -> None:
        self._columns, self._key_fields = parse_columns(job.aggregate or ""), job.key_fields
        self._functions = [function for function, _ in self._columns]
        self.uses_place = FIRST in self._functions or LAST in self._functions
        # An empty line from a mapper is counted, as `uniq -c` counts it.
        self._skips_empty = job.mapper is None or set(self._functions) != {COUNT}
        self._given, self._header_hint = fields, ""
        if bool(job.mapper) == bool(job.header):
            cure = "have the mapper skip it" if job.mapper else "add --header"
            self._header_hint = f". If that line names the columns, {cure}"
        is_plain = fields.separator in PLAIN_SEPARATORS and not fields.is_csv
        self.fields = fields if is_plain else Fields()  # Of the partial results.

    def partials(self, memory_bytes: int, place: Place, lines: Blocks) -> Blocks:
        table = Table(
            self._columns,
            self._key_fields,
            self.fields.separator[0],
            self._skips_empty,
            place if self.uses_place else None,
            memory_bytes,
            allocate,
        )
        try:
            yield from converted(self._with_plain_fields(lines), table.step)
        except BadLine as bad:
            raise RecordError(f"--aggregate: {self._problem(*bad.args)}") from None
        yield from converted(iter([NEWLINE]), table.flush)

    def results(self, partials: Blocks) -> Blocks:
        separator = self.fields.separator[0]
        reducer = line_reducer(self._functions, self._key_fields, separator, self.uses_place)
        for block in converted(whole_lines(partials, lambda: None), reducer.step):
            yield self._with_given_fields(block)
        if last := reducer.last_record():
            yield self._with_given_fields(last)

    def header(self, given: bytes) -> bytes:
        """Return the names of the output's columns, from the last line of the input's header."""
        blocks: Blocks = iter([memoryview(given.rstrip(b"\n") + b"\n")])
        blocks = folded(blocks, self._given.separator) if self._given.is_csv else blocks
        text = b"".join(map(bytes, self._with_plain_fields(blocks))).split(b"\n")[-2]
        names = dict(enumerate(text.split(self.fields.separator), 1))
        row = [names.get(field, b"") for field in range(1, self._key_fields + 1)]
        for function, field in self._columns:
            of_field = b"(%b)" % names.get(field, b"%d" % field) if field else b""
            row.append(FUNCTION_NAMES[function].encode() + of_field)
        line = bytes(self._with_given_fields(memoryview(self.fields.separator.join(row) + b"\n")))
        return unfold(line) if self._given.is_csv else line

    def _with_plain_fields(self, lines: Blocks) -> Blocks:
        is_plain = self.fields == self._given
        return lines if is_plain else converted(lines, partial(with_tabs, *self._given))

    def _with_given_fields(self, block: memoryview) -> memoryview:
        if self.fields == self._given:
            return block
        text, separator = bytes(block), self._given.separator or b" "
        if self._given.is_csv and (b'"' in text or separator in text or b"\v" in text):
            needs_quotes = rb'(?<![^\t\n])[^\t\n]*?["\v%b][^\t\n]*' % re.escape(separator)
            text = re.sub(needs_quotes, lambda found: b'"%b"' % found[0].replace(b'"', b'""'), text)
        text = text.replace(b"\t", separator).replace(b"\bb", b"\t").replace(b"\ba", b"\b")
        return memoryview(text)

    def _problem(self, line: bytes, field: int, value: bytes | None) -> str:
        line = bytes(self._with_given_fields(memoryview(line)))
        if value is None:
            return f"the line {shown(line)} has no field {field}. Is --separator right?"
        hint = self._header_hint
        return f"{shown(value)} is not a number, in field {field} of the line {shown(line)}{hint}"


class Aggregated(Wrapped):
    """Sorts partial results, and gives each key's final one."""

    def __init__(self, inner: Ordering, aggregation: Aggregation) -> None:
        super().__init__(inner)
        self._aggregation, self.uses_place = aggregation, aggregation.uses_place

    def read(self, merge: Merge, slices: Sequence[Slice]) -> Blocks:
        return self._aggregation.results(super().read(merge, slices))

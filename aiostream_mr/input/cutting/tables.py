"""Reads a sample as a table: what divides its fields, and which lines above it are a header."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

T = TypeVar("T")

SEPARATORS = b"\t", b"\x01", b";", b"|", b","  # A decimal comma makes the last the least telling.
COMMENT_MARKS = b"#", b"@", b"%"
MOST_ROWS = 256
MOST_TITLE_LINES = 20
AGREEMENT = 0.9  # Of the rows, for something to count as true of the table.
ENOUGH_ROWS = 32  # To tell anything from the lengths or the repeats in a column.

_NAME = rb"(?s)[^\d\s.+-].{0,63}|(19|20)\d\d([-/Q]\d\d?)*"
_NUMBER = rb"[-+]?[\d.]*\d"
_MARKED_RECORD = rb"[#@%](?![#\s]|[A-Z]{2}\t)"  # SAM's header has tags such as @SQ.
_RULE = rb"[-=+|: \t]*(--|==)[-=+|: \t]*"
# A date, an address or a decimal.
_PLAIN_VALUE = rb"\W*\d+[-.:/]\d"
_SHAPES = bytes.maketrans(
    bytes([*range(48, 58), *range(65, 91), *range(97, 123)]), b"9" * 10 + b"A" * 26 + b"a" * 26
)


class Table(NamedTuple):
    separator: bytes  # Empty if rows do not agree on one. Fields are then the words.
    width: int
    has_quotes: bool
    rows: list[bytes]  # With separators and newlines inside quotes blanked out.

    def fields(self, row: bytes) -> list[bytes]:
        if not self.separator:
            return row.split()
        return [field.strip(b' "') for field in row.split(self.separator)]


def comment_bytes(sample: bytes) -> int:
    """Return the length of the comments and empty lines at the top."""
    if not sample.lstrip(b"\r\n").startswith(COMMENT_MARKS):
        return len(sample) - len(sample.lstrip(b"\r\n"))
    block = re.match(rb"(?:[#@%].*\n|\r?\n)*+", sample)
    return block.end() if block else 0


def table_in(text: bytes, named: bytes | None = None) -> Table:
    """Find the separator that most rows hold equally often, and best of all the first row too."""
    choices = [named] if named else [each for each in SEPARATORS if each in text]
    ranked = []
    for separator in choices:
        masked = _masked(text, separator) if b'"' in text else text
        rows = masked.split(b"\n", MOST_ROWS)[:-1]
        counts = [row.count(separator) for row in rows if row.strip()]
        if not counts:
            continue
        # Titles and comments may outnumber the rows of a short table.
        ((count, times),) = Counter(reversed(body := counts[len(counts) // 2 :])).most_common(1)
        is_indent = separator == b"\t" and 2 * sum(row[:1] == separator for row in rows) > len(rows)
        if named or (count and times >= AGREEMENT * len(body) and not is_indent):
            table = Table(separator, count + 1, masked != text, rows)
            ranked.append((counts.count(count), table))
    if ranked:
        return max(ranked, key=lambda pair: pair[0])[1]
    return Table(b"", 1, False, text.split(b"\n", MOST_ROWS)[:-1])


def csv_table(text: bytes, named: bytes | None) -> Table:
    """Read what is known to be CSV, though its rows may be ragged or have one field."""
    if (table := table_in(text, named)).separator:
        return table
    first_row = re.sub(rb'"[^"]*"', b"", text).partition(b"\n")[0]
    return table_in(text, max(reversed(SEPARATORS), key=first_row.count))


def _masked(text: bytes, separator: bytes) -> bytes:
    """Blank out what quoted fields hide, and their quotes. The length stays."""
    blanks = bytes.maketrans(b'\n"' + separator[:1], b"___")
    mark = re.escape(separator[:1])
    quoted = rb'"(?:(?<![^\n%b]")|(?<=%b "))(?:[^"]++|"")*+(?:"|\Z)' % (mark, mark)
    return re.sub(quoted, lambda field: b" %b " % field[0][1:-1].translate(blanks), text)


def starts_unlike_its_body(table: Table) -> bool:
    """Tell whether the first row may be a header. A wrong yes costs only time."""
    first, *rest = table.rows
    # Files that were joined repeat their header.
    body = [table.fields(row) for row in rest[len(rest) // 8 :] if row.strip() and row != first]
    row = table.fields(first)
    if not body or not row:
        return False
    widths = set(map(len, body))
    if table.separator and len(row) != table.width:
        is_alone = _share(body, lambda fields: len(fields) == len(row)) < 0.01
        return is_alone or _are_names(table, 1, True)
    if len(widths) == 1 and len(row) not in widths:
        return True
    if re.match(_PLAIN_VALUE, row[0]) and _share(body, lambda f: re.match(_PLAIN_VALUE, f[0])):
        return False
    if table.separator or len(widths) == 1:
        return _differs(row, body) or (bool(table.separator) and _could_be_names(row, body))
    # In ragged text, only the first few words line up.
    columns = zip(row[: min(widths)], *body, strict=False)
    return any(_lacks_digits(value, column) for value, *column in columns)


def header_bytes(sample: bytes, named: bytes | None, is_csv: bool) -> int:
    """Return the length of the header, in a file that is known to have one."""
    start = comment_bytes(sample)
    text, comments = sample[start:], sample[:start].split(b"\n")
    if _records_are_marked(comments[0], comments[1:-1], text):
        return len(comments[0]) + 1
    table = csv_table(text, named) if is_csv else table_in(text)
    rows, ends = table.rows, list(accumulate(len(row) + 1 for row in table.rows))
    above = 0
    while above < min(MOST_TITLE_LINES, len(rows) - 1) and _is_title(table, above):
        above += 1
    last_comment = next(filter(bytes.strip, reversed(comments)), b"")
    has_named_columns = table.width > 1 and len(table.fields(last_comment)) == table.width
    if rows and not has_named_columns and _are_names(table, above, bool(last_comment)):
        is_underlined = above + 1 < len(rows) and re.fullmatch(_RULE, rows[above + 1])
        return start + ends[above + bool(is_underlined)]
    if last_comment:
        return min(start, _first_marked_record(table_in(sample)) or start)
    return start + ends[0] if rows else start


def _records_are_marked(first: bytes, marked: list[bytes], below: bytes) -> bool:
    """Tell whether the marked lines after the first are records, as hashtags would be.

    They are if nothing else follows them, or if others like them come further down.
    """
    is_alike = {line.count(b"\t") for line in marked} == {first.count(b"\t")}
    if not (is_alike and all(re.match(_MARKED_RECORD, line) for line in marked)):
        return False
    later = {line for line in below.split(b"\n") if re.match(_MARKED_RECORD, line)}
    return not below.strip() or (later.isdisjoint(marked) and bool(later))


def _first_marked_record(table: Table) -> int | None:
    """Find a record that only looks like a comment, as a hashtag does: numbers below names."""
    offset = 0
    for above, row in pairwise(table.rows):
        offset += len(above) + 1
        names, values = table.fields(above), table.fields(row)
        if len(names) == len(values) == table.width > 1 and not re.match(rb".[#\s]", row):
            has_number = [any(re.fullmatch(_NUMBER, it) for it in each) for each in (names, values)]
            if any(has_number):
                return None if has_number[0] else offset
    return None


def _is_title(table: Table, number: int) -> bool:
    """Tell whether a row at the top is a title, a comment or an empty row."""
    row, following = table.rows[number : number + 2]
    filled = sum(map(bool, fields := table.fields(row)))
    if not filled or (number and row.startswith(COMMENT_MARKS)):
        return True
    below = table.fields(following)
    is_set_off = not any(below) and all(map(bytes.strip, table.rows[-8:][2:]))
    if not table.separator:
        return is_set_off
    # A spreadsheet pads a title, or a name for several columns, with separators.
    is_padded = filled < len(fields) and bool(fields[0]) and (filled == 1 or all(below))
    return is_set_off or is_padded or len(fields) != table.width


def _are_names(table: Table, number: int, follows_comments: bool) -> bool:
    """Tell whether this row is the last of the header. Taking a record for it would lose that."""
    if not number and not follows_comments:
        return True
    row = table.fields(table.rows[number])
    body = [table.fields(row) for row in table.rows[number + 1 :] if row.strip()]
    if not any(row) or not all(re.fullmatch(_NAME, field) for field in row if field):
        return False
    follows_names = number > 0 and sum(map(bool, table.fields(table.rows[number - 1]))) > 1
    may_be_words = (bool(table.separator) or not follows_comments) and not follows_names
    return not body or _differs(row, body) or (may_be_words and _could_be_names(row, body))


def _differs(row: list[bytes], body: list[list[bytes]]) -> bool:
    """Tell whether some field of the row lacks what the values below it have in common."""
    if _counts_up(row) and _share(body, _counts_up) < 1 / 10:
        return True
    alike = [fields for fields in body if len(fields) == len(row)]
    columns = zip(row, *alike, strict=True) if alike else ()
    return any(_stands_out(value, column) for value, *column in columns)


def _counts_up(row: list[bytes]) -> bool:
    """Columns are often named for years, or numbered from 0 by pandas."""
    numbers = [int(field) for field in row if field.isdigit() and len(field) <= 4]
    if len(numbers) < max(2, len(row) - 4) or not (numbers[0] == 0 or 1800 < numbers[0] < 2200):
        return False
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _stands_out(value: bytes, column: Sequence[bytes]) -> bool:
    if _lacks_digits(value, column):
        return True
    if len(column) < ENOUGH_ROWS or _has_digit(value) > value[:1].isalpha():
        return False
    values = set(column)
    shape, shapes = _shape(value), set(map(_shape, values))
    is_category = 1 < len(values) <= len(column) // 16 and not _has_digit(value)
    return (
        (is_category and value not in values)
        or shape[:1] not in {each[:1] for each in shapes}
        or bool(set.intersection(*map(set, shapes)) - set(shape))
        or (len(lengths := set(map(len, values))) == 1 and len(value) not in lengths)
    )


def _lacks_digits(value: bytes, column: Sequence[bytes]) -> bool:
    """Tell whether value is a word above numbers. One that comes again, as NA would, is not."""
    if _has_digit(value) or value in column:
        return False
    return _share(column, _has_digit) >= 1 / 2


def _could_be_names(row: list[bytes], body: list[list[bytes]]) -> bool:
    """Words above other words show no difference, and may still be names."""
    is_named = all(re.fullmatch(_NAME, field) for field in row) and len(set(row)) == len(row)
    has_value = any(map(_has_digit, row))
    columns = zip(row, *(fields for fields in body if len(fields) == len(row)), strict=True)
    return is_named and not has_value and not any(name in rest for name, *rest in columns)


def _shape(value: bytes) -> bytes:
    return value.translate(_SHAPES)


def _has_digit(value: bytes) -> bool:
    return b"9" in _shape(value)


def _share(items: Sequence[T], is_so: Callable[[T], object]) -> float:
    return sum(map(bool, map(is_so, items))) / len(items)

"""Reads the value of `--aggregate`."""

import re

from aiostream_mr.aggregate.inline.partials import FUNCTION_NAMES
from aiostream_mr.errors import SettingsError

MOST_COLUMNS = 64


def parse_columns(text: str) -> list[tuple[int, int]]:
    """Return each column's function and field."""
    columns = []
    for item in str(text).split(","):
        match = re.fullmatch(r"\s*(?:count|([a-z]+):([1-9][0-9]{0,8}))\s*", item)
        if not match or (match[1] and match[1] not in FUNCTION_NAMES[1:]):
            raise SettingsError(
                f"--aggregate takes count, and {', '.join(FUNCTION_NAMES[1:])} with a field's "
                f"number, as in count,sum:3. It does not take {item!r}. For other summaries, "
                "write a --reducer"
            )
        columns.append((FUNCTION_NAMES.index(match[1] or "count"), int(match[2] or 0)))
    if len(columns) > MOST_COLUMNS:
        raise SettingsError(f"--aggregate takes at most {MOST_COLUMNS} values")
    return columns

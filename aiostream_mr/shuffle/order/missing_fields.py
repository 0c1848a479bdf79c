"""Notices when a job sorts or groups on a field that none of its records has."""

import re
from collections.abc import Callable, Sequence

from aiostream_mr.blocks import Blocks
from aiostream_mr.errors import RecordError
from aiostream_mr.shuffle.order.ordering import Fields
from aiostream_mr.shuffle.order.sort_keys import SortKey

FOUND = ""
LOOKED_AT_BYTES = 4096
LIKELY_SEPARATORS = {
    b"\t": r"tabs, so try --separator '\t'",
    b"\x01": r"Ctrl-A, so try --separator '\001'",
    b";": "semicolons, so try --separator ';'",
    b"|": "bars, so try --separator '|'",
    b",": "commas, so try --separator ,",
    b" ": "blanks, so try --separator blank",
    b":": "colons, so try --separator :",
}


def last_needed(keys: Sequence[SortKey], group_fields: int) -> int:
    """A key such as -k1,9 may run past the last field, but should reach a second."""
    return max(group_fields, *(max(key.first_field, min(2, key.last_field)) for key in keys))


def watched(blocks: Blocks, fields: Fields, needed: int, note: Callable[[str], None]) -> Blocks:
    """Pass lines on. Note what they seem to be divided by, and FOUND if one has the field."""
    mark = re.escape(fields.separator) or rb"[^ \t\n][ \t]"
    pattern, is_first = re.compile(rb"%b(?>.*?%b){%d}" % (mark, mark, needed - 2)), True
    for block in blocks:
        is_found = pattern.search(block)
        if is_found or (is_first and block):
            note(FOUND if is_found else _likely_separator(bytes(block[:LOOKED_AT_BYTES]), fields))
        is_first = is_first and not block
        yield block
        if is_found:
            yield from blocks


def _likely_separator(head: bytes, fields: Fields) -> str:
    lines = [line for line in head.split(b"\n") if line]
    ours = (fields.separator,) if fields.separator else (b" ", b"\t")
    if any(mark in head for mark in ours if fields.separator):
        return "fewer fields than that"
    found = (
        mark for mark in LIKELY_SEPARATORS if 2 * sum(mark in line for line in lines) > len(lines)
    )
    return next(
        (LIKELY_SEPARATORS[mark] for mark in found if mark not in ours), "no other separator"
    )


def check_field_exists(notes: Sequence[str], fields: Fields, needed: int) -> None:
    if notes and FOUND not in notes:
        shown = repr(fields.separator)[1:] if fields.separator else "blank"
        raise RecordError(
            f"the job sorts or groups on field {needed}, but with --separator {shown} no record "
            f"has one. The records seem to have {notes[0]}."
        )

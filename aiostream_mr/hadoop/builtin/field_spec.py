"""Reads the `KEY:VALUE` spec of FieldSelectionMapReduce."""

import re
from typing import NamedTuple

from aiostream_mr.errors import SettingsError

_LAST_FIELD = 999_999


class Fields(NamedTuple):
    numbers: tuple[int, ...] = ()
    rest_from: int = -1  # Every field from this one on follows, unless it is -1.

    def last_named(self) -> int:
        return max(0, self.rest_from, *self.numbers)


def parse_field_spec(setting: str, spec: str) -> tuple[Fields, Fields]:
    key, _, value = spec.partition(":")
    try:
        return _fields(key), _fields(value)
    except ValueError as problem:
        raise SettingsError(f"{setting}={spec!r}: {problem}") from None


def _fields(spec: str) -> Fields:
    numbers: list[int] = []
    rest_from = -1
    for part in filter(None, map(str.strip, spec.split(","))):
        match = re.fullmatch(r"([0-9]*)(-?)([0-9]*)", part)
        if match is None:
            raise ValueError(f"{part!r} is not a field (2) or a range (1-3, -3 or 1-)")
        first = int(match[1] or 0)
        last = int(match[3] or first)
        if last < first:
            raise ValueError(f"the range {part} runs backwards")
        if last > _LAST_FIELD:
            raise ValueError(f"fields are numbered up to {_LAST_FIELD}")
        if match[2] and not match[3]:
            rest_from = first
        else:
            numbers += range(first, last + 1)
    return Fields(tuple(numbers), rest_from)

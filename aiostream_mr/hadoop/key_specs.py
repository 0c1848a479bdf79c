"""The options of KeyFieldBasedPartitioner and KeyFieldBasedComparator."""

import re
from typing import NamedTuple

from aiostream_mr.errors import SettingsError

GLOBAL_FLAGS = ("-n", "-r", "-nr", "-rn")
POSITION = r"([0-9]{1,9})(?:\.([0-9]{1,9}))?([nr]*)"


class KeySpec(NamedTuple):
    """A slice of a key. Fields and bytes count from 1; 0 for either end means "the last"."""

    first_field: int = 1
    first_byte: int = 1
    last_field: int = 0
    last_byte: int = 0
    numeric: bool = False
    reverse: bool = False


def parse_specs(options: str) -> list[KeySpec]:
    words = _words(options)
    flags = "".join(word for word in words if word in GLOBAL_FLAGS)
    specs = [_parse_spec(word, flags) for word in words if word.startswith("-k")]
    return [_parse_spec("-k1", flags)] if flags and not specs else specs


def ignored_words(options: str) -> list[str]:
    """Return the words that have no effect."""
    return [word for word in _words(options) if word not in GLOBAL_FLAGS and word[:2] != "-k"]


def _words(options: str) -> list[str]:
    words = iter(options.split())
    return [word + next(words, "") if word == "-k" else word for word in words]


def _parse_spec(word: str, global_flags: str) -> KeySpec:
    match = re.fullmatch(f"-k{POSITION}(?:,{POSITION})?", word)
    if not match:
        raise SettingsError(f"key spec {word!r} is not of the form -kF[.C][nr][,F[.C][nr]]")
    field, byte, flags, last_field, last_byte, last_flags = match.groups("")
    if 0 in (int(field), int(byte or 1), int(last_field or 1)):
        raise SettingsError(f"key spec {word!r} has a 0, but fields and bytes count from 1")
    flags = flags + last_flags or global_flags
    ends = int(field), int(byte or 1), int(last_field or 0), int(last_byte or 0)
    return KeySpec(*ends, numeric="n" in flags, reverse="r" in flags)

"""Reads GNU sort's key options, and checks that an order keeps each group together."""

import re
from typing import NamedTuple

from aiostream_mr.errors import SettingsError
from aiostream_mr.shuffle import keys_kernel as kernel

FLAGS = {
    "b": kernel.START_BLANKS | kernel.END_BLANKS,
    "d": kernel.DICTIONARY,
    "f": kernel.FOLD_CASE,
    "g": kernel.GENERAL,
    "h": kernel.HUMAN,
    "i": kernel.PRINTABLE,
    "n": kernel.NUMERIC,
    "r": kernel.REVERSE,
}
LONG_OPTIONS = {
    "--dictionary-order": "-d",
    "--general-numeric-sort": "-g",
    "--human-numeric-sort": "-h",
    "--ignore-case": "-f",
    "--ignore-leading-blanks": "-b",
    "--ignore-nonprinting": "-i",
    "--key": "-k",
    "--numeric-sort": "-n",
    "--reverse": "-r",
}
ADVICE = {
    "t": "give the separator with --separator",
    "s": "records that tie are always ordered by the whole line",
    "u": "use the reducer `uniq`",
}
POSITION = r"0*([1-9]\d{0,8})(?:\.(\d{1,9}))?([a-zA-Z]*)"


class SortKey(NamedTuple):
    """Fields and characters count from 1. 0 for either end means "the last"."""

    first_field: int
    first_character: int
    last_field: int
    last_character: int
    flags: int

    @classmethod
    def of_fields(cls, first: int, last: int, flags: int = 0) -> "SortKey":
        return cls(first, 1, last, 0, flags)


def parse_flags(letters: str) -> int:
    flags = 0
    for letter in letters:
        if letter not in FLAGS:
            advice = ADVICE.get(letter, f"the options are k, {', '.join(FLAGS)}")
            raise SettingsError(f"--sort does not take the option {letter!r}: {advice}")
        flags |= FLAGS[letter]
    return flags


def parse_key(text: str) -> SortKey:
    match = re.fullmatch(f"{POSITION}(?:,{POSITION})?", text, re.ASCII)
    if not match or int(match[2] or 1) == 0:
        raise SettingsError(f"--sort has a bad key {text!r}: keys look like -k2,2nr or -k1.3,1.5")
    flags = parse_flags(match[3]) & ~kernel.END_BLANKS
    flags |= parse_flags(match[6] or "") & ~kernel.START_BLANKS
    return SortKey(int(match[1]), int(match[2] or 1), int(match[4] or 0), int(match[5] or 0), flags)


def parse_sort(options: str) -> list[SortKey]:
    """Return the keys that order lines as `sort OPTIONS` does, up to a last look at the line."""
    keys, shared = [], 0
    words = iter(options.split())
    for word in words:
        name, _, value = word.partition("=")
        short = LONG_OPTIONS[name] + value if name in LONG_OPTIONS else word
        if not re.match("-[a-zA-Z]", short):
            raise SettingsError(f"--sort does not take {word!r}: write it like '-k1,1 -k2,2nr'")
        letters, has_key, text = short[1:].partition("k")
        shared |= parse_flags(letters)
        if has_key:
            keys.append(parse_key(text or next(words, "")))
    keys = [key if key.flags else key._replace(flags=shared) for key in keys]
    whole_line = SortKey.of_fields(1, 0, shared & kernel.REVERSE)
    keys = keys or [whole_line._replace(flags=shared)]
    for key in keys:
        kinds = kernel.NUMERIC, kernel.GENERAL, kernel.HUMAN, kernel.DICTIONARY | kernel.PRINTABLE
        if sum(bool(key.flags & kind) for kind in kinds) > 1:
            raise SettingsError(f"--sort={options!r} mixes n, g, h and d or i in one key")
    if whole_line.flags and whole_line not in keys:
        keys.append(whole_line)
    return keys


def keep_groups_together(keys: list[SortKey], group_fields: int) -> tuple[list[SortKey], int]:
    """Return keys for the same order, and how many of the first depend on the group alone."""
    covered: set[int] = set()
    for number, key in enumerate([*keys, SortKey.of_fields(1, 0)]):
        whole_fields = key.first_character == 1 and not key.last_character
        if whole_fields and 0 < key.last_field <= group_fields:
            covered.update(range(key.first_field, key.last_field + 1))
            if len(covered) == group_fields:
                return keys, number + 1
            continue
        missing = next(field for field in range(1, group_fields + 1) if field not in covered)
        runs_past_group = key.last_field == 0 or key.last_field > group_fields
        is_text = not key.flags & ~kernel.REVERSE
        if whole_fields and runs_past_group and is_text and key.first_field <= missing:
            # Such a key starts with the rest of the group, which can be a key of its own.
            start = SortKey.of_fields(key.first_field, group_fields, key.flags | kernel.AS_PREFIX)
            return [*keys[:number], start, *keys[number:]], number + 1
        break
    raise SettingsError(
        "this --sort would scatter the records of a group among the reducers. Start it with "
        f"-k1,{group_fields}, change --group-fields, or use one reducer."
    )


def keep_groups_adjacent(keys: list[SortKey], group_fields: int) -> tuple[list[SortKey], int]:
    """Like `keep_groups_together`, but groups that tie, as 7 and 07 can, are not interleaved."""
    try:
        keys, group_keys = keep_groups_together(keys, group_fields)
    except SettingsError:
        raise SettingsError(
            "this --sort would scatter the values of a key, which a reducer function gets in one "
            f"call. Start it with -k1,{group_fields}, change --group-fields, or use a command."
        ) from None
    if any(key.flags & ~(kernel.REVERSE | kernel.AS_PREFIX) for key in keys[:group_keys]):
        exact = SortKey.of_fields(1, group_fields)
        keys = [*keys[:group_keys], exact, *keys[group_keys:]]
    return keys, group_keys

"""Reads GNU sort's key options, and checks that an order keeps each group together."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from aiostream_mr.errors import SettingsError
from aiostream_mr.shuffle.order import keys_kernel as kernel

# Each option that decides the order: its letter, its long name and its flag.
_ORDERS = (
    ("b", "ignore-leading-blanks", kernel.START_BLANKS | kernel.END_BLANKS),
    ("d", "dictionary-order", kernel.DICTIONARY),
    ("f", "ignore-case", kernel.FOLD_CASE),
    ("g", "general-numeric-sort", kernel.GENERAL),
    ("h", "human-numeric-sort", kernel.HUMAN),
    ("i", "ignore-nonprinting", kernel.PRINTABLE),
    ("M", "month-sort", kernel.MONTH),
    ("n", "numeric-sort", kernel.NUMERIC),
    ("R", "random-sort", kernel.RANDOM),
    ("r", "reverse", kernel.REVERSE),
    ("V", "version-sort", kernel.VERSION),
)
FLAGS = {letter: flag for letter, _, flag in _ORDERS}
# In getopt's form, with the letter that each stands for.
LONG_OPTIONS = {
    **{name: letter for letter, name, _ in _ORDERS},
    **{"key=": "k", "stable": "s", "unique": "u", "field-separator=": "t", "sort=": ""},
}
SHORT_OPTIONS = "".join(FLAGS) + "k:sut:"
# A key takes flags from only one of these groups.
_EXCLUSIVE = ("g", "h", "M", "n", "diRV")
POSITION = r"\s*\+?(\d+)(?:\.\s*\+?(\d+))?([a-zA-Z]*)"
FARTHEST = 2**40  # No record has so many fields or characters.

Options: TypeAlias = list[tuple[str, str]]  # Each a letter, or else a long name, and its value.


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


WHOLE_LINE = SortKey.of_fields(1, 0)


class Order(NamedTuple):
    """Records that tie on all the keys go by the whole line, unless the order is stable."""

    keys: list[SortKey]
    is_stable: bool = False  # They keep their order in the input.
    is_unique: bool = False  # Only the first of them is kept.
    seed: int = 0

    @property
    def is_random(self) -> bool:
        return any(key.flags & kernel.RANDOM for key in self.keys)


def read_options(
    words: Sequence[str], more_short: str = "", more_long: Mapping[str, str] = {}
) -> tuple[Options, list[str]]:
    """Return sort's options and its operands. Raises ValueError."""
    import getopt

    names = {**LONG_OPTIONS, **more_long}
    try:
        options, operands = getopt.gnu_getopt(list(words), SHORT_OPTIONS + more_short, list(names))
    except getopt.GetoptError as error:
        raise ValueError(error.msg.replace("not recognized", "is not supported")) from None
    letters = {f"--{name.rstrip('=')}": letter for name, letter in names.items()}
    return [(letters.get(name) or name.lstrip("-"), value) for name, value in options], operands


def order_of(options: Options) -> Order:
    """Return the order that sort gives with these options. Raises ValueError."""
    letters = [_letter_for(value) if name == "sort" else name for name, value in options]
    shared = _flags_of([letter for letter in letters if letter in FLAGS])
    keys = [_parse_key(value) for name, value in options if name == "k"] or [WHOLE_LINE]
    keys = [key if key.flags else key._replace(flags=shared) for key in keys]
    for key in keys:
        if sum(bool(key.flags & _flags_of(group)) for group in _EXCLUSIVE) > 1:
            used = "".join(letter for letter in "dghiMnRV" if key.flags & FLAGS[letter])
            raise ValueError(f"the options -{used} are incompatible")
    if len(keys) == 1 and keys[0]._replace(flags=keys[0].flags & ~kernel.REVERSE) == WHOLE_LINE:
        return Order(keys, is_unique="u" in letters)  # Only equal lines tie.
    if "s" in letters or "u" in letters:
        return Order(keys, True, "u" in letters)
    return Order([*keys, WHOLE_LINE._replace(flags=kernel.REVERSE)] if "r" in letters else keys)


def parse_sort(text: str) -> Order:
    """Read the value of --sort."""
    try:
        options, operands = read_options(text.split())
        if operands:
            raise ValueError(f"{operands[0]!r} is not an option; write it like '-k1,1 -k2,2nr'")
        if "t" in dict(options):
            raise ValueError("give the separator with --separator, not -t")
        return order_of(options)
    except ValueError as error:
        raise SettingsError(f"--sort: {error}") from None


def _letter_for(word: str) -> str:
    kinds = {name[:-5]: letter for letter, name, _ in _ORDERS if name.endswith("-sort")}
    found = [letter for kind, letter in kinds.items() if kind.startswith(word)]
    if len(found) != 1:
        raise ValueError(f"--sort takes one of {', '.join(kinds)}, not {word!r}")
    return found[0]


def _flags_of(letters: Iterable[str]) -> int:
    return sum({FLAGS[letter] for letter in letters})


def _parse_key(text: str) -> SortKey:
    match = re.fullmatch(f"{POSITION}(?:,{POSITION})?", text, re.ASCII)
    if not match or not set(match[3] + (match[6] or "")) <= FLAGS.keys():
        raise ValueError(f"the key {text!r} is not valid: keys look like -k2,2nr or -k1.3,1.5")
    if any(digits and not digits.strip("0") for digits in match.group(1, 2, 4)):
        raise ValueError(f"the key {text!r} is not valid: fields and characters count from 1")
    numbers = (match[1], match[2] or "1", match[4] or "0", match[5] or "0")
    first, character, last, last_character = (int(min(float(n), FARTHEST)) for n in numbers)
    flags = _flags_of(match[3]) & ~kernel.END_BLANKS
    flags |= _flags_of(match[6] or "") & ~kernel.START_BLANKS
    return SortKey(first, character, last, last_character, flags)


def keep_groups_together(keys: list[SortKey], group_fields: int) -> tuple[list[SortKey], int]:
    """Return keys for the same order, and how many of the first depend on the group alone."""
    covered: set[int] = set()
    for number, key in enumerate([*keys, WHOLE_LINE]):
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
            "this --sort would scatter the values of a key, which must come together. "
            f"Start it with -k1,{group_fields}."
        ) from None
    if any(key.flags & ~(kernel.REVERSE | kernel.AS_PREFIX) for key in keys[:group_keys]):
        exact = SortKey.of_fields(1, group_fields)
        keys = [*keys[:group_keys], exact, *keys[group_keys:]]
    return keys, group_keys

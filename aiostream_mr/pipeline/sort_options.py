"""Reads GNU sort's command line."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aiostream_mr.pipeline.step import Sorting
from aiostream_mr.shuffle.order.sort_keys import POSITION, Options, order_of, read_options

_SHORT = "cCmo:S:T:z"
_LONG = {
    **{"check": "c", "merge": "m", "output=": "o", "zero-terminated": "z"},
    **{"buffer-size=": "S", "temporary-directory=": "T"},
    **dict.fromkeys(["parallel=", "files0-from=", "seed=", "help", "version"], ""),
}
_CHECKS = {"diagnose-first": "-c", "quiet": "-C", "silent": "-C"}


class SortCommand(NamedTuple):
    sorting: Sorting
    files: list[str]
    options: dict[str, str]  # By letter, or else by long name.


def read_sort(words: Sequence[str]) -> SortCommand:
    """Raises ValueError."""
    options, files = read_options(list(_modernised(words)), _SHORT, _LONG)
    given = dict(options)
    separators = {"\0" if value == "\\0" else value for value in _values(options, "t")}
    separator = os.fsencode(min(separators, default=""))
    if len(separators) > 1:
        raise ValueError("incompatible tabs")
    if separators and len(separator) != 1:
        hint = ". For a tab, write -t$'\\t'" * (separator == b"\\t")
        raise ValueError(f"-t takes one byte, not {given['t']!r}{hint}")
    if len(set(_values(options, "o"))) > 1:
        raise ValueError("multiple output files specified")
    if len(clash := [letter for letter in "cCo" if letter in given]) > 1:
        raise ValueError(f"the options -{''.join(clash)} are incompatible")
    if not re.fullmatch(
        r"[0-9]{1,19}", seed := given.get("seed", str(int.from_bytes(os.urandom(7))))
    ):
        raise ValueError(f"--seed must be a whole number, not {seed!r}")
    order = order_of(options)._replace(seed=int(seed))
    return SortCommand(Sorting(order, separator, "z" in given, "m" in given), files, given)


def _values(options: Options, wanted: str) -> list[str]:
    return [value for name, value in options if name == wanted]


def _modernised(words: Sequence[str]) -> Iterator[str]:
    """Rewrite what getopt cannot read: `--check=quiet`, and the old keys `+1 -2`."""
    left = list(words)
    while left and left[0] != "--":
        word = left.pop(0)
        if checks := re.fullmatch(r"--ch(?:e|ec|eck)?=(.*)", word):
            found = {flag for name, flag in _CHECKS.items() if name.startswith(checks[1])}
            if len(found) != 1:
                raise ValueError(f"--check takes one of {', '.join(_CHECKS)}, not {checks[1]!r}")
            word = found.pop()
        elif start := re.fullmatch(rf"(?=\+\d){POSITION}", word, re.ASCII):
            word = f"-k{int(start[1]) + 1}.{int(start[2] or 0) + 1}{start[3]}"
            if left and re.match(r"-[0-9]", left[0]):
                if not (end := re.fullmatch(f"-{POSITION}", left[0], re.ASCII)):
                    raise ValueError(f"the key's end {left[0]!r} is not valid")
                character = int(end[2] or 0)
                word += f",{max(1, int(end[1]) + bool(character))}.{character}{end[3]}"
                del left[0]
        yield word
        if left and _takes_value(word):
            yield left.pop(0)
    yield from left


def _takes_value(word: str) -> bool:
    try:
        return word.startswith("-") and not read_options([word, "x"], _SHORT, _LONG)[1]
    except ValueError:  # It is reported when all the words are read.
        return False

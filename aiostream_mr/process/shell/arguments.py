"""Separates a program's options from its operands, as GNU's getopt does."""

from collections.abc import Container, Sequence
from typing import NamedTuple

JQ_PAIRS = ("arg", "argjson", "rawfile", "slurpfile")  # A variable's name, and then its value.


class Arguments(NamedTuple):
    options: list[tuple[str, str]]  # Each with its dashes, and its value or "".
    operands: dict[int, str]  # By index in the command.


def split_arguments(
    words: Sequence[str],
    valued: Container[str],
    *,
    attached: str = "",
    pairs: Container[str] = (),
    options_first: bool = False,
) -> Arguments:
    """Read a command whose first word is the program. The other arguments have no dashes.

    `valued` options take a value and `pairs` take two, of which the second is kept. The value of
    an `attached` letter, if any, is the rest of its word. With `options_first`, all that follows
    an operand is an operand.
    """
    options: list[tuple[str, str]] = []
    operands: dict[int, str] = {}
    rest = enumerate(words[1:], 1)

    def next_word() -> str:
        return next(rest, (0, ""))[1]

    for index, word in rest:
        if word == "-" or not word.startswith("-") or (options_first and operands):
            operands[index] = word
        elif word == "--":
            operands.update(rest)
        elif word.startswith("--"):
            option, equals, value = word.partition("=")
            if option[2:] in pairs:
                next_word()
            options.append((option, next_word() if option[2:] in valued and not equals else value))
        else:
            for after, letter in enumerate(word[1:], 2):
                if letter in valued or letter in attached:
                    is_apart = letter in valued and after == len(word)
                    options.append(("-" + letter, next_word() if is_apart else word[after:]))
                    break
                options.append(("-" + letter, ""))
    return Arguments(options, operands)

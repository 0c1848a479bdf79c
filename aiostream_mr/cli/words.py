"""Reads a command line before argparse does, which would lose the order of inputs."""

import argparse
from collections.abc import Iterable

# Their values may look like flags, as in `--sort -k2`.
TAKE_ANY_WORD = ("--sort", "--separator", "--record-delimiter", "--record-start")


def nearest(word: str, names: Iterable[str]) -> str:
    """Return the end of an error message, which suggests a name if one is close."""
    from difflib import get_close_matches

    by_letters = {name.lstrip("-"): name for name in names}
    letters = word.lstrip("-").lower()
    close = [name for name in by_letters if len(letters) > 1 and name.startswith(letters)]
    close = get_close_matches(letters, close or by_letters, 1, cutoff=0 if close else 0.6)
    return f"; did you mean {by_letters[close[0]]}?" if close else ""


def spelt_out(parser: argparse.ArgumentParser, words: list[str]) -> list[str]:
    """Give each bare input its --input, and refuse unknown flags.

    A short flag must stand alone, or `-reducers` would mean the reducer `educers`.
    """
    actions, waiting, result = parser._option_string_actions, iter(words), list[str]()
    takes_inputs = "--input" in actions
    wanted: int | str | None = 0  # The nargs of the last flag, while it still takes values.
    for word in waiting:
        flag, equals, _ = word.partition("=")
        if word == "--":
            result += [f"--input={name}" for name in waiting] if takes_inputs else [word, *waiting]
        elif flag in actions:
            wanted = 0 if equals else actions[flag].nargs
            if word in TAKE_ANY_WORD and (value := next(waiting, None)) is not None:
                word, wanted = f"{word}={value}", 0
            result.append(word)
        elif wanted is None:
            result.append(word)
            wanted = 0
        elif word.startswith("-") and word != "-" and " " not in flag:
            parser.error(f"unknown flag {flag}{nearest(flag, actions)}")
        else:
            result.append(f"--input={word}" if takes_inputs and not wanted else word)
    return result

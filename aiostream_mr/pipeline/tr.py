"""Works out what tr does to newlines."""

import os
import re

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r"\t ",
    "cntrl": r"\0-\37\177",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": "!-/:-@[-`{-~",
    "space": r"\t-\r ",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_ESCAPES = dict(zip("abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_CHARACTER = r"\\[0-3][0-7]{2}|\\[0-7]{1,2}|\\.|."
_NEWLINE = ord("\n")


def squeezes_newlines(flags: set[str], sets: list[str]) -> bool | None:
    """Return None unless a newline stays a newline. `flags` has tr's letters c, d and s."""
    # GNU's tr works on bytes in every locale.
    texts = [os.fsencode(text).decode("latin-1") for text in sets]
    if len(texts) == 2 and (repeat := re.fullmatch(rf"(?s)\[({_CHARACTER})\*\]", texts[1])):
        texts[1] = repeat[1]  # The last character is repeated anyway.
    members = [_members(text) for text in texts]
    if len(members) not in (1, 2) or not members[0] or not members[-1]:
        return None
    first = members[0]
    if "c" in flags:
        first = [byte for byte in range(256) if byte not in first]
    last = members[-1] if len(members) == 2 else first
    if _NEWLINE in first:
        replacements = {byte: last[min(at, len(last) - 1)] for at, byte in enumerate(first)}
        if "d" in flags or replacements[_NEWLINE] != _NEWLINE:
            return None
    return "s" in flags and _NEWLINE in last


def _members(text: str) -> list[int] | None:
    members: list[int] = []
    unknown = rf"\[[:=]|\[(?:{_CHARACTER})\*"
    item = rf"(?s)\[:({'|'.join(_CLASSES)}):\]|({unknown})|({_CHARACTER})(?:-({_CHARACTER}))?"
    for name, is_unknown, low, high in re.findall(item, text):
        if is_unknown:
            return None
        if name:
            members += _members(_CLASSES[name]) or []
        else:
            members += range(_byte(low), _byte(high or low) + 1)
    return members


def _byte(character: str) -> int:
    if len(character) == 1:
        return ord(character)
    if character[1] in "01234567":
        return int(character[1:], 8)
    return _ESCAPES.get(character[1], ord(character[1]))

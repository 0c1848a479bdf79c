"""Compiles Java's regular expressions with Python's `re`, refusing what cannot be translated."""

import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby

_POSIX = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "ASCII": r"\x00-\x7f",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "Punct": r"!-/:-@\[-`{-~",
    "Graph": "!-~",
    "Print": " -~",
    "Blank": r" \t",
    "Cntrl": r"\x00-\x1f\x7f",
    "XDigit": "0-9a-fA-F",
    "Space": r" \t-\r",
}
_SETS = {"h": r" \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000", "v": r"\n-\r\x85\u2028\u2029"}
_CATEGORY = re.compile(
    r"(?:Is|gc=)?(L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfson]?)"
)
_LINE_END = r"\n\r\x85\u2028\u2029"
_AT_END = r"(?=(?:\r\n|(?<!\r)\n|[\r\x85\u2028\u2029])?\Z)"
_OUTSIDE_CLASSES = {
    r"\z": r"\Z",
    r"\Z": _AT_END,
    r"\R": rf"(?:\r\n|[{_SETS['v']}])",
    # In Java 17 a word boundary knows every letter, although \w does not.
    r"\b": r"(?u:\b)",
    r"\B": r"(?u:\B)",
}
_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{[^}]*\}|\\[pPc].|\\k<\w+>|\\0[0-3]?[0-7]{1,2}|\\."
    r"|\(\?<(?=[a-zA-Z])|\[\^?\]?|&&|.",
    re.DOTALL,
)


def compile_java(pattern: str) -> re.Pattern[str]:
    """Raise ValueError if the pattern is wrong, or has no translation."""
    leading = re.match(r"\(\?([a-zA-Z]+)\)", pattern)
    flags = leading[1] if leading else ""
    python_flags = "(?" + flags.replace("u", "").replace("U", "") + ("u)" if "U" in flags else "a)")
    if "u" in flags and "U" not in flags:
        raise ValueError("the flag (?u) is supported only together with (?U)")
    body = "".join(_translate(pattern[leading.end() if leading else 0 :], flags))
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return re.compile(python_flags + body)
    except (re.error, OverflowError, RecursionError) as problem:
        raise ValueError(getattr(problem, "msg", str(problem))) from None


def _translate(pattern: str, flags: str) -> Iterator[str]:
    outside = dict(_OUTSIDE_CLASSES)
    if "s" not in flags and not re.search(r"\(\?[a-z-]*s", pattern):
        outside["."] = f"[^{_LINE_END}]"
    if "m" not in flags and not re.search(r"\(\?[a-z-]*m", pattern):
        outside["$"] = _AT_END
    depth = 0
    for token in _TOKEN.findall(pattern):
        if depth and (token == "&&" or token.startswith("[^")):
            raise ValueError(f"{token} inside a character class is not supported")
        if token[0] == "[":
            # A class inside a class is a union, so its brackets can go.
            yield token[1:].replace("]", r"\]") if depth else token
            depth += 1
        elif token == "]" and depth:
            depth -= 1
            yield "" if depth else token
        elif not depth and token in outside:
            yield outside[token]
        elif not depth and token == "(?<":
            yield "(?P<"
        elif token[0] == "\\" and token[1:2] in ("p", "P", "h", "H", "v", "V"):
            members = _members(token, unicode_classes="U" in flags)
            yield members if depth else f"[{members}]"
        else:
            yield _escape(token)


def _escape(token: str) -> str:
    kind, rest = token[:2], token[2:]
    if kind == r"\Q":
        return re.escape(rest.removesuffix(r"\E"))
    if kind == r"\k" and rest:
        return f"(?P={rest[1:-1]})"
    if kind == r"\x" and rest:
        return rf"\U{int(rest[1:-1], 16):08x}"
    if kind == r"\0" and rest:
        return rf"\x{int(rest, 8):02x}"
    if kind == r"\c" and rest:
        return rf"\U{ord(rest) ^ 64:08x}"
    return r"\x1b" if kind == r"\e" else token


def _members(token: str, unicode_classes: bool) -> str:
    """Return the inside of a character class for an escape that names a set."""
    name = token[2:].strip("{}")
    if token[1].lower() in _SETS:
        members = _SETS[token[1].lower()]
    elif name in _POSIX and not unicode_classes:
        members = _POSIX[name]
    elif category := _CATEGORY.fullmatch("L" if name == "IsLetter" else name):
        import unicodedata

        categories = map(unicodedata.category, _characters())
        members = _ranges(found.startswith(category[1]) for found in categories)
    else:
        raise ValueError(f"the character class {token} is not supported")
    if token[1].islower():
        return members
    return _ranges(map(bool, map(re.compile(f"[^{members}]").match, _characters())))


def _characters() -> Iterator[str]:
    return map(chr, range(sys.maxunicode + 1))


def _ranges(is_member: Iterable[bool]) -> str:
    ranges, first = [], 0
    for inside, run in groupby(is_member):
        end = first + len(list(run))
        if inside:
            ranges.append(rf"\U{first:08x}-\U{end - 1:08x}")
        first = end
    return "".join(ranges)

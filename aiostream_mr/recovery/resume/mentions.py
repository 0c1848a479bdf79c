"""Guesses from a command's or a script's text what it may use. It errs towards too much."""

import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress

_TARGET = r"""["']?[\w$./{}~+-]+["']?"""
_WRITTEN = re.compile(rf">[>|]?[ \t]*{_TARGET}|\btee(?:[ \t]+{_TARGET})+")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_COMMENT = re.compile(r"""^[ \t]*(?:#|//).*|[ \t]#[ \t][^"'\n]*$""", re.MULTILINE)
_IMPORT = re.compile(r"import|require|include|load|\b(?:source|use|from|do)\b|^\s*\.\s")
_FROM = re.compile(r"\s*from\s+(\w+)[\w.]*\s+import\b[^;]*$")
_COMPUTED_IMPORT = re.compile(r"__import__|importlib|runpy|pkgutil")


def identifiers(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def without_comments(text: str) -> str:
    return _COMMENT.sub("", text)


def without_written(text: str) -> str:
    """Leave out the targets of `>`, `>>` and `tee`."""
    return _WRITTEN.sub(" ", text)


def only_written(text: str) -> set[str]:
    """Return the variables that are used for nothing but naming where to write."""
    used = {match[1] or match[2] for match in _VARIABLE.finditer(text)}
    return used - identifiers(without_written(text))


def expanded(text: str, env: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda match: env.get(match[1] or match[2], match[0]), text)


def possible_paths(text: str) -> set[str]:
    """Split text in several ways, and return every word that could be a file's name."""
    words = {text, *re.findall(r"""[^\s'"`;|&<>(),=:{}@\\]+""", text)}
    words.update(re.findall(r'"([^"]+)"', text), re.findall(r"'([^']+)'", text))
    with suppress(ValueError):
        lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        words.update(lexer)
    words |= {word.partition("=")[2] for word in words}
    words |= {word[2:] for word in words if word.startswith("-")}  # As in -fcount.awk.
    return {word for word in words if word and "\0" not in word}


def imported_names(text: str) -> set[str]:
    """Return the words on lines that look like imports."""
    names: set[str] = set()
    joined = re.sub(r"\bimport\s*\([^)]*\)|\\\n", lambda match: match[0].replace("\n", " "), text)
    for line in filter(_IMPORT.search, joined.splitlines()):
        source = _FROM.match(line)
        is_standard = source and source[1] in sys.stdlib_module_names
        names |= {source[1]} if source and is_standard else set(re.findall(r"[\w-]+", line))
    return names


def modules_run(command: str) -> set[str]:
    """Return the modules of `python -m` and `python -c`, as paths without a suffix."""
    dotted = re.findall(r"""\s-\w*?m\s*["']?([\w.]+)""", command)
    return {name.replace(".", "/").lstrip("/") for name in dotted} | imported_names(command)


def computes_imports(text: str) -> bool:
    return bool(_COMPUTED_IMPORT.search(text))

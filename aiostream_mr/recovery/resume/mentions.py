"""Picks out of a command's or a script's text the words that may name a file or a variable."""

import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

_TARGET = r"""["']?[\w$./{}~+-]+["']?"""
_REDIRECT = re.compile(rf"(?<![-=])>[>|]?[ \t]*({_TARGET})|\btee((?:[ \t]+{_TARGET})+)")
_OPENED_TO_WRITE = re.compile(
    r"""\bopen\(((?:[^()\n]|\([^()\n]*\))+?),\s*(?:mode=)?(["'][aw][bt]?["'])"""
)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_COMMENT = re.compile(r"""^[ \t]*(?:#(?!!)|// ).*|[ \t]#[ \t][^"'\n]*$""", re.MULTILINE)
_WORD = re.compile(r"""[^\s'"`;|&<>(),=:{}@\\\0]+""")
_QUOTED = re.compile(r"""(?="([^"\n\0]{1,255})"|'([^'\n\0]{1,255})')""")
_IMPORT = re.compile(
    r"(?:\bfrom(?= +[\w.]+ +import\b| +['\"])|\bimport\b|\brequire\w*|^[ \t@]*(?:use|include) "
    r"| -\w?m)((?:\([^)]*\)|\\\n|[^\n;])+)",
    re.MULTILINE,
)
_ANY_SCRIPT = re.compile(r"__import__|import_module|spec_from_file|runpy|pkgutil|\bexec\(")
_ANY_VARIABLE = re.compile(
    r"""(?:environ(?:\.get)?|getenv|ENVIRON)[\[(](?!\s*(["'])\w+\1\s*[]),])"""
)
# Where a program that starts a job says what the job itself reads and writes.
_JOB_SETTING = re.compile(r"\b(?:inputs|output)=(?:\[[^]]*\]|[^,\n]*)")
_MAIN_BLOCK = re.compile(r"^if __name__ ==.*\n(?:[ \t].*\n?|\n)*", re.MULTILINE)


class Mentions(NamedTuple):
    identifiers: set[str]
    paths: set[str]  # Words that may name a file or a folder to read.
    outside_paths: set[str]  # More of those, in code that tasks do not run.
    written: set[str]
    imported: set[str]
    may_run_any_script: bool
    may_read_any_variable: bool


def mentions_in(text: str, is_shell: bool, env: Mapping[str, str]) -> Mentions:
    def expanded(text: str) -> str:
        return _VARIABLE.sub(lambda match: env.get(match[1] or match[2], match[0]), text)

    text, written, outside = _COMMENT.sub("", text), set[str](), set[str]()
    for target, _ in _OPENED_TO_WRITE.findall(text):
        written |= _paths(target, is_shell=False)
    text = _OPENED_TO_WRITE.sub(" ", text)
    if is_shell:
        for targets in _REDIRECT.findall(text):
            written.update(_WORD.findall(expanded("".join(targets))))
        text = _REDIRECT.sub(" ", text)
    starts_jobs = "Job(" in text
    text = _JOB_SETTING.sub("", text) if starts_jobs else text
    identifiers = set(re.findall(r"\w+", text))
    if starts_jobs:
        outside = _paths("".join(_MAIN_BLOCK.findall(text)), is_shell=False)
        text = _MAIN_BLOCK.sub("", text)
    return Mentions(
        identifiers,
        _paths(expanded(text), is_shell),
        outside,
        written,
        _imported(text),
        bool(_ANY_SCRIPT.search(text)),
        bool(_ANY_VARIABLE.search(text)),
    )


def _imported(text: str) -> set[str]:
    names: set[str] = set()
    for line in _IMPORT.findall(text):
        words = re.findall(r"[\w-]+", line)
        # `from functools import reduce` does not reach a reduce.py.
        is_standard = words[1:2] == ["import"] and words[0] in sys.stdlib_module_names
        names.update(words[:1] if is_standard else words)
    return names


def _paths(text: str, is_shell: bool) -> set[str]:
    """In a shell any word may be a name. Elsewhere it has quotes, a dot or a slash."""
    words = {word for word in _WORD.findall(text) if "/" in word or "." in word}
    words.update(double or single for double, single in _QUOTED.findall(text))
    if is_shell:
        # Single quotes hold another language, such as awk, unless they are for a shell again.
        bare = text if re.search(r"sh -\w*c|\beval\b", text) else re.sub("'[^']*'", " ", text)
        words.update(_WORD.findall(re.sub(r"\b(for|case) +\S+ +in\b", " ", bare)))
    elif text.startswith("#!"):
        words.update(text[2:].partition("\n")[0].split())
    # As in -fcount.awk.
    return words | {word[2:] for word in words if word.startswith("-") and "." in word}

"""Expands globs, by the shell's rules or by Hadoop's."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from heapq import heapify, heappop, heappush
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from aiostream_mr.errors import InputError
from aiostream_mr.storage.files import HIDDEN, InputFile, LocalTree
from aiostream_mr.urls import is_remote

if TYPE_CHECKING:
    from aiostream_mr.storage.remote_tree import RemoteEntry, RemoteTree

Tree: TypeAlias = "LocalTree | RemoteTree"
Entry: TypeAlias = "os.DirEntry[str] | RemoteEntry"

MAX_BRACE_CHOICES = 1_000_000

_MARKER = (
    r"(?s)_(SUCCESS|FAILED|temporary|logs|(common_|spark_)?metadata|delta_log|partition\.lst)"
    r"|_(started|committed)_[0-9]+|.*(\._COPYING_|_\$folder\$)"
)
_CHARACTER = r"(?s)\\.|."
_RANGE = r"(?:([-+]?[0-9]{1,18})\.\.([-+]?[0-9]{1,18})|([A-Za-z])\.\.([A-Za-z]))"
_RANGE += r"(?:\.\.[-+]?([0-9]{1,18}))?"
_NAMED = r"\[:\w+:\]|\[\..\.\]|\[=.=\]"  # Inside brackets: [:digit:], [.a.] or [=a=].
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}


class Rules(NamedTuple):
    """Where the two kinds of glob differ."""

    token: str  # Matches one escape, set in brackets, or character.
    wild: str  # A part is matched against a listing if one of its tokens starts with one of these.
    bash_braces: bool  # Braces need a comma or a range, and take no notice of brackets.
    bash_folders: bool  # `**` is any depth, and a final slash asks for a folder.
    hides: bool  # Wildcards pass over dot names and markers.
    checks_ranges: bool  # `[z-a]` is an error, not an empty set.


SHELL = Rules(
    token=rf"(?s)\\.|\[(?>[!^]?\]?)(?>{_NAMED}|\\.|[^]\\])*\]|.",
    wild="*?[",
    bash_braces=True,
    bash_folders=True,
    hides=True,
    checks_ranges=False,
)
HADOOP = Rules(
    token=r"(?s)\\.|\[\^?(?:\\.|[^]\\])+\]|.",
    wild="*?[{\\",
    bash_braces=False,
    bash_folders=False,
    hides=False,
    checks_ranges=True,
)


def rooted(pattern: str, folder: str) -> tuple[str, Tree]:
    """Return the name to look up for a path or URL, and where."""
    if not is_remote(pattern):
        return pattern, LocalTree(folder)
    from aiostream_mr.storage.remote_tree import RemoteTree

    tree = RemoteTree(pattern)
    return tree.pattern, tree


def children(name: str, tree: Tree) -> Iterator[tuple[str, InputFile | None]]:
    """Yield a folder's visible entries in order, each with its file, or None for a subfolder."""
    for entry in sorted((entry.name for entry in tree.entries(name)), key=os.fsencode):
        if not entry.startswith(HIDDEN):
            inner = os.path.join(name, entry)
            yield inner, tree.describe(inner)


def name_exists(name: str, tree: Tree) -> bool:
    is_remote_folder = name.endswith("/") and not isinstance(tree, LocalTree)
    return tree.is_folder(name) if is_remote_folder else tree.exists(name)


def is_marker(name: str) -> bool:
    """Is this one of the files or folders that Hadoop and its kin leave beside data?"""
    return re.fullmatch(_MARKER, name) is not None


def is_hidden(name: str) -> bool:
    """Does the shell's `*` pass over this name?"""
    return name.startswith(".") or is_marker(name)


def has_wildcard(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def is_glob(text: str) -> bool:
    """Could text, by the shell's rules, mean something other than itself?"""
    return has_wildcard(text) or "\\" in text or any(_brace_groups(text, SHELL))


def brace_choices(pattern: str, rules: Rules) -> list[str]:
    """Return the patterns that the braces stand for, in their written order."""
    choices, done = [""], 0
    for start, end in _brace_groups(pattern, rules):
        words: list[str] = []
        for word in _brace_words(pattern[start + 1 : end], rules):
            words.append(word)
            _check_count(pattern, len(choices) * len(words))
        choices = [choice + pattern[done:start] + word for choice in choices for word in words]
        done = end + 1
    return [choice + pattern[done:] for choice in choices]


def split_at_commas(text: str) -> list[str]:
    """Cut at the commas that are outside braces."""
    pieces, depth = [""], 0
    for token in re.findall(_CHARACTER, text):
        depth = max(0, depth + (token == "{") - (token == "}"))
        if token == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


def _brace_groups(pattern: str, rules: Rules) -> Iterator[tuple[int, int]]:
    """Yield where the outermost braces that expand open and close."""
    opened, pairs = [], []
    for token in re.finditer(_CHARACTER if rules.bash_braces else rules.token, pattern):
        if token[0] == "{":
            opened.append(token.start())
        elif token[0] == "}" and opened:
            pairs.append((opened.pop(), token.start()))
    done = 0
    for start, end in sorted(pairs):
        if start < done:
            continue
        if rules.bash_braces:
            inside = pattern[start + 1 : end]
            expands = len(split_at_commas(inside)) > 1 or bool(re.fullmatch(_RANGE, inside))
        else:
            expands = not opened or start < opened[0]  # A brace left open makes the rest plain.
        if expands:
            yield start, end
            done = end


def _brace_words(inside: str, rules: Rules) -> Iterable[str]:
    span = re.fullmatch(_RANGE, inside) if rules.bash_braces else None
    if span is None:
        return (word for piece in split_at_commas(inside) for word in brace_choices(piece, rules))
    first, last = (int(span[1]), int(span[2])) if span[1] else (ord(span[3]), ord(span[4]))
    sign = 1 if first <= last else -1
    numbers = range(first, last + sign, sign * (int(span[5] or 1) or 1))
    _check_count(f"{{{inside}}}", len(numbers))
    if not span[1]:
        return map(chr, numbers)
    is_padded = any(re.match("-?0.", end) for end in span.group(1, 2))
    width = max(len(span[1]), len(span[2])) if is_padded else 0
    return (str(number).zfill(width) for number in numbers)


def _check_count(pattern: str, count: int) -> None:
    if count > MAX_BRACE_CHOICES:
        raise InputError(pattern, f"stands for over {MAX_BRACE_CHOICES:,} names; use a wildcard")


def glob_expression(glob: str, rules: Rules) -> re.Pattern[str]:
    """Translate one part of a path, which has no braces left to expand, for `fullmatch`."""
    runs = [""]  # What lies between the stars.
    try:
        for token in re.findall(rules.token, glob):
            if token == "*":
                runs.append("")
            elif token.startswith("[") and token != "[":
                runs[-1] += _set_expression(token, rules)
            else:
                runs[-1] += "." if token == "?" else re.escape(token[-1])
        # A run's first fit is as good as any. Trying them all takes exponential time.
        middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
        return re.compile(f"{runs[0]}{middle}.*{runs[-1]}" if runs[1:] else runs[0], re.DOTALL)
    except re.error as error:
        raise InputError(glob, f"is not a valid glob: {error.msg}") from None


def _set_expression(token: str, rules: Rules) -> str:
    negated = token[1] in "^!"
    member, inside = rf"{_NAMED}|\\.|.", ""
    spans = rf"(?s)\[:(\w+):\]|({member})(?:-({member}))?"
    for name, *ends in re.findall(spans, token[1 + negated : -1]):
        if name and name not in _CLASSES:
            raise re.error(f"there is no class [:{name}:]")
        letters = [end[2] if len(end) > 2 else end[-1] for end in ends if end]
        if name:
            inside += _CLASSES[name]
        elif letters[0] <= letters[-1] or rules.checks_ranges:
            inside += "-".join(map(re.escape, letters))
        else:
            inside += "/"  # No name has one, and `re` takes no empty set.
    return f"[{'^' * negated}{inside}]"


def is_recursive(pattern: str) -> bool:
    return "**" in pattern.split("/")


def matches(pattern: str, tree: Tree, rules: Rules) -> list[str]:
    """Return the names that match a pattern whose braces are expanded, in no order.

    Unlike `glob`, this reports a folder that it cannot list.
    """
    start = re.match("/?" if isinstance(tree, LocalTree) else ".*?:///?", pattern)
    base = start[0] if start else ""
    parts = [part for part in pattern[len(base) :].split("/") if part]
    if rules.bash_folders and pattern.endswith("/"):
        parts.append("")  # Only a folder has this entry.
    elif rules.bash_folders and parts[-1:] == ["**"]:
        parts.append("*")
    walk, names = _Walk(tree, rules), [base]
    for part in parts:
        tokens = re.findall(rules.token, part)
        if part == "**" and rules.bash_folders:
            names = walk.folders_below(names)
        elif any(token[0] in rules.wild for token in tokens):
            names = walk.entries_matching(names, part)
        else:
            plain = "".join(token[-1] for token in tokens)
            names = [os.path.join(name, plain) for name in names]
    return [name for name in names if name_exists(name, tree)]


class _Visit(NamedTuple):
    """A folder for `**` to read. The way to it through the fewest links sorts first."""

    links: int
    name: str
    real: str  # With every link resolved.
    trail: tuple[str, ...]  # The real folders where the walk began and where it took a link.


class _Walk:
    """Takes names down one part of a pattern at a time."""

    def __init__(self, tree: Tree, rules: Rules) -> None:
        self._tree, self._rules = tree, rules
        entries: Callable[[str], Sequence[Entry]] = tree.entries
        self._entries = cache(entries)
        # Folders that `**` read under another name, or None for loops. Without this, a later
        # wildcard would lead into them after all.
        self._instead: dict[str, str | None] = {}

    def entries_matching(self, names: list[str], part: str) -> list[str]:
        folders = [name for name in names if self._tree.is_folder(name)]
        if not folders:
            return []
        expression = glob_expression(part, self._rules)
        hides = is_marker if part.startswith((".", "\\.")) else is_hidden
        found = (
            os.path.join(name, entry.name)
            for name in folders
            for entry in self._entries(name)
            if expression.fullmatch(entry.name) and not (self._rules.hides and hides(entry.name))
        )
        return list(filter(None, dict.fromkeys(self._instead.get(name, name) for name in found)))

    def folders_below(self, names: list[str]) -> list[str]:
        """Return the folders among names and all those below them, each real one once."""
        waiting = [self._start(name) for name in names if self._tree.is_folder(name)]
        heapify(waiting)
        read: dict[str, str] = {}
        self._instead = {}
        while waiting:
            visit = heappop(waiting)
            if visit.real in read:
                self._instead[visit.name] = read[visit.real]
                continue
            read[visit.real] = visit.name
            for inner in self._subfolders(visit):
                heappush(waiting, inner)
        return list(read.values())

    def _start(self, name: str) -> _Visit:
        if not isinstance(self._tree, LocalTree):
            return _Visit(0, name, name, ())
        path = os.path.join(self._tree.folder, name).rstrip("/") or "/"
        trail = [os.path.realpath(path)]
        while (parent := os.path.dirname(path)) != path:
            if os.path.islink(path):
                trail.append(os.path.realpath(parent))
            path = parent
        return _Visit(len(trail) - 1, name, trail[0], tuple(trail))

    def _subfolders(self, visit: _Visit) -> Iterator[_Visit]:
        for entry in self._entries(visit.name):
            is_link = isinstance(entry, os.DirEntry) and entry.is_symlink()
            if not (is_link or entry.is_dir()) or is_hidden(entry.name):
                continue
            name, real = os.path.join(visit.name, entry.name), os.path.join(visit.real, entry.name)
            if not is_link:
                yield _Visit(visit.links, name, real, visit.trail)
            elif os.path.isdir(real):
                real, trail = os.path.realpath(real), (*visit.trail, visit.real)
                if any(f"{place}/".startswith(os.path.join(real, "")) for place in trail):
                    self._instead[name] = None
                else:
                    yield _Visit(visit.links + 1, name, real, trail)

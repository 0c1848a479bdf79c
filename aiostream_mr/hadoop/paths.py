"""Hadoop's paths: URIs, comma lists and globs."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeAlias

from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.inputs import (
    HIDDEN,
    InputFile,
    describe_file,
    list_folder,
    path_exists,
    unreadable,
)
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.property_names import IGNORE_SUBDIRS, RECURSIVE

# "file" is what Hadoop looks for on the client (-file, -files, -archives, -conf), and "cache" is
# what it looks for on the cluster (-cacheFile, -cacheArchive).
Kind: TypeAlias = Literal["input", "output", "file", "cache"]
Locate: TypeAlias = Callable[[str, Kind], str]

_GLOB_TOKEN = r"(?s)\\.|\[\^?(?:\\.|[^]\\])+\]|."


def local_path(text: str, kind: Kind) -> str:
    """Return the local path, perhaps relative, that a path or URI means."""
    if not text:
        raise SettingsError(f"the {kind} path is empty")
    uri = re.match(r"([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)|(?=/))", text)
    if uri is None:
        return text
    if uri[1].lower() != "file" or uri[2] not in (None, "", "localhost"):
        raise SettingsError(
            f"the {kind} path {text} is not on this machine; give a local path or a file:/// URI"
        )
    return text[uri.end() :] or "/"


def split_at_commas(text: str) -> list[str]:
    """Cut at the commas that are outside braces."""
    pieces, depth = [""], 0
    for token in re.findall(r"(?s)\\.|.", text):
        depth = max(0, depth + (token == "{") - (token == "}"))
        if token == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


def find_input_files(
    patterns: Sequence[str], folder: str, properties: Properties
) -> list[InputFile]:
    """Expand local globs. A file that two of them match is there twice."""
    files: list[InputFile] = []
    for pattern in patterns:
        names = matching(pattern, folder)
        if not names:
            problem = "matches no file" if _is_glob(pattern) else "no such file or folder"
            raise InputError(pattern, problem)
        for name in names:
            file = describe_file(name, folder)
            files += [file] if file else _files_in(name, folder, properties)
    return files


def matching(pattern: str, folder: str) -> list[str]:
    """Return the names that match. A hidden one must be spelt out."""
    names: set[str] = set()
    try:
        for choice in _brace_choices(pattern):
            parts = [part for part in choice.split("/") if part]
            names.update(_matches("/" if choice.startswith("/") else "", parts, folder))
        if _is_glob(os.path.basename(pattern.rstrip("/"))):
            names = {name for name in names if not os.path.basename(name).startswith(HIDDEN)}
        if not names and path_exists(os.path.join(folder, pattern)):
            return [pattern]
    except OSError as error:
        raise unreadable(pattern, error) from None
    return sorted(names, key=os.fsencode)


def _is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[{\\")


def _brace_choices(pattern: str) -> Iterator[str]:
    depth = opening = 0
    for token in re.finditer(_GLOB_TOKEN, pattern):
        if token[0] == "{":
            opening = opening if depth else token.start()
            depth += 1
        elif token[0] == "}" and depth and not (depth := depth - 1):
            for choice in split_at_commas(pattern[opening + 1 : token.start()]):
                yield from _brace_choices(pattern[:opening] + choice + pattern[token.end() :])
            return
    yield pattern


def _matches(base: str, parts: list[str], folder: str) -> Iterator[str]:
    path = os.path.join(folder, base)
    if not parts:
        if base and path_exists(path):
            yield base
    elif not _is_glob(parts[0]):
        yield from _matches(os.path.join(base, parts[0]), parts[1:], folder)
    elif os.path.isdir(path):
        expression = _expression(parts[0])
        for entry in list_folder(base, folder, hidden=True):
            if expression.fullmatch(entry.name):
                yield from _matches(os.path.join(base, entry.name), parts[1:], folder)


def _expression(glob: str) -> re.Pattern[str]:
    def translated(token: str) -> str:
        if token.startswith("[") and token != "[":
            negated = token[1] in "^!"
            members = re.findall(r"(?s)\\.|.", token[1 + negated : -1])
            inside = "".join(each if each == "-" else re.escape(each[-1]) for each in members)
            return f"[{'^' * negated}{inside}]"
        return {"*": ".*", "?": "."}.get(token) or re.escape(token[-1])

    try:
        return re.compile("".join(map(translated, re.findall(_GLOB_TOKEN, glob))), re.DOTALL)
    except re.error as error:
        raise InputError(glob, f"is not a valid glob: {error.msg}") from None


def _files_in(name: str, folder: str, properties: Properties) -> Iterator[InputFile]:
    for entry in sorted(list_folder(name, folder), key=lambda entry: os.fsencode(entry.name)):
        inner = os.path.join(name, entry.name)
        if file := describe_file(inner, folder):
            yield file
        elif properties.flag(RECURSIVE):
            yield from _files_in(inner, folder, properties)
        elif not properties.flag(IGNORE_SUBDIRS):
            raise InputError(inner, f"is a subfolder; to read it too, give -D {RECURSIVE}=true")

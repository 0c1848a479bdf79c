"""From what the user typed after `--input` to a list of files."""

import os
from collections.abc import Iterator, Sequence

from aiostream_mr.errors import InputError
from aiostream_mr.storage.files import STDIN, InputFile, unreadable
from aiostream_mr.storage.globs import (
    SHELL,
    Tree,
    brace_choices,
    children,
    has_wildcard,
    is_glob,
    is_hidden,
    is_recursive,
    matches,
    rooted,
)
from aiostream_mr.urls import bare, without_file_scheme


def find_inputs(patterns: Sequence[str], folder: str) -> list[InputFile]:
    """Expand files, folders and globs, which are relative to folder."""
    folder = os.path.abspath(folder)
    files: list[InputFile] = []
    for pattern in patterns:
        try:
            found = _expand(*rooted(without_file_scheme(pattern), folder))
        except OSError as error:
            raise unreadable(pattern, error) from None
        if not found:
            raise InputError(bare(pattern), "holds no file to read (hidden names do not count)")
        files += found
    return files


def _expand(pattern: str, tree: Tree) -> list[InputFile]:
    if not pattern or "\0" in pattern:
        raise InputError(repr(pattern), "is not a file name")
    if pattern == STDIN or (pattern == "-" and not _is_there("-", tree)):
        return [InputFile(STDIN, STDIN, None)]
    if not is_glob(pattern) or _is_there(pattern, tree):
        return list(_files_at(pattern, tree))
    choices = [choice for choice in brace_choices(pattern, SHELL) if choice] or [pattern]
    return [file for choice in choices for file in _files_matching(choice, tree)]


def _files_matching(pattern: str, tree: Tree) -> list[InputFile]:
    if _is_there(pattern, tree):
        return list(_files_at(pattern, tree))
    names = matches(pattern, tree, SHELL)
    if not names:
        problem = "matches no file" if has_wildcard(pattern) else "no such file or folder"
        raise InputError(pattern, problem)
    names.sort(key=os.fsencode)  # So that the first of several errors is always the same one.
    if is_recursive(pattern):
        files = list(_files_among(names, tree))
    else:
        files = [file for name in names for file in _files_at(name, tree)]
    return sorted(files, key=lambda file: os.fsencode(file.name))


def _is_there(name: str, tree: Tree) -> bool:
    try:
        return tree.exists(name)
    except (InputError, OSError):  # A server may refuse to be asked about a glob.
        return False


def _files_at(name: str, tree: Tree) -> Iterator[InputFile]:
    """Yield the file called name, or the entries of the folder called name."""
    if file := tree.describe(name):
        yield file
        return
    for inner, file in children(name, tree):
        if file:
            yield file
        else:
            everything = os.path.join(name, "**")
            raise InputError(inner, f"is a subfolder; to read subfolders too, give '{everything}'")


def _files_among(names: list[str], tree: Tree) -> Iterator[InputFile]:
    """Yield what a glob with `**` matched, once. A folder stands for the files that `*` takes."""
    matched = set(names)
    for name in names:
        if file := tree.describe(name):
            yield file
            continue
        for entry in tree.entries(name):
            inner = os.path.join(name, entry.name)
            is_wanted = inner not in matched and not is_hidden(entry.name)
            if is_wanted and (file := tree.describe(inner)):
                yield file

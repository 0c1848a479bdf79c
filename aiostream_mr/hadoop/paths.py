"""Hadoop's paths: URIs, comma lists and globs."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeAlias

from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.property_names import IGNORE_SUBDIRS, RECURSIVE
from aiostream_mr.storage import globs
from aiostream_mr.storage.files import HIDDEN, InputFile, unreadable
from aiostream_mr.storage.globs import HADOOP, Tree, name_exists, rooted
from aiostream_mr.urls import bare, is_remote

# "file" is what Hadoop looks for on the client (-file, -files, -archives, -conf), and "cache" is
# what it looks for on the cluster (-cacheFile, -cacheArchive).
Kind: TypeAlias = Literal["input", "output", "file", "cache"]
Locate: TypeAlias = Callable[[str, Kind], str]

URI_START = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)|(?=/))")  # Scheme, and any host.


def local_path(text: str, kind: Kind) -> str:
    """Return the local path, perhaps relative, that a path or URI means."""
    if not text:
        raise SettingsError(f"the {kind} path is empty")
    uri = URI_START.match(text)
    if uri is None:
        return text
    if uri[1].lower() != "file" or uri[2] not in (None, "", "localhost"):
        raise SettingsError(
            f"the {kind} path {bare(text)} is not on this machine; "
            "give a local path or a file:/// URI"
        )
    return text[uri.end() :] or "/"


def keeping_urls(locate: Locate) -> Locate:
    """Let URLs pass. HDFS is left to locate if it has no host, or if locate stands in for HDFS."""

    def located(text: str, kind: Kind) -> str:
        hdfs = re.match("(?i)hdfs://([^/]*)", text)
        is_url = bool(hdfs[1]) and locate is local_path if hdfs else is_remote(text)
        return text if is_url else locate(text, kind)

    return located


def find_input_files(
    patterns: Sequence[str], folder: str, properties: Properties
) -> list[InputFile]:
    """Expand globs. A file that two of them match is there twice."""
    files: list[InputFile] = []
    for pattern, root in (rooted(pattern, folder) for pattern in patterns):
        names = matching(pattern, root)
        if not names:
            problem = "matches no file" if is_glob(pattern) else "no such file or folder"
            raise InputError(pattern, problem)
        for name in names:
            file = root.describe(name)
            files += [file] if file else _files_in(name, root, properties)
    return files


def matching(pattern: str, tree: Tree) -> list[str]:
    """Return the names that match. A hidden one must be spelt out."""
    names: set[str] = set()
    try:
        for choice in filter(None, globs.brace_choices(pattern, HADOOP)):
            names.update(globs.matches(choice, tree, HADOOP))
        if is_glob(os.path.basename(pattern.rstrip("/"))):
            names = {name for name in names if not os.path.basename(name).startswith(HIDDEN)}
        if not names and name_exists(pattern, tree):
            return [pattern]
    except OSError as error:
        raise unreadable(pattern, error) from None
    return sorted(names, key=os.fsencode)


def is_glob(text: str) -> bool:
    return any(mark in text for mark in HADOOP.wild)


def _files_in(name: str, tree: Tree, properties: Properties) -> Iterator[InputFile]:
    for inner, file in globs.children(name, tree):
        if file:
            yield file
        elif properties.flag(RECURSIVE):
            yield from _files_in(inner, tree, properties)
        elif not properties.flag(IGNORE_SUBDIRS):
            raise InputError(inner, f"is a subfolder; to read it too, give -D {RECURSIVE}=true")

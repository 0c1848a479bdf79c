"""Lists and describes what is behind a URL, for the rules that find input files.

A name here is a URL with no credentials, and of a chained URL just the link that has the path.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from aiostream_mr.errors import InputError
from aiostream_mr.storage.files import InputFile, Remote
from aiostream_mr.storage.remote import Info, RemoteError, version_in
from aiostream_mr.storage.services.choice import store_for
from aiostream_mr.urls import bare, is_web, links, parts_of

# What drivers call the facts that change with a file's content, best first.
VERSION_FIELDS = (
    *("ETag", "etag", "generation", "mtime", "modificationTime", "LastModified"),
    *("Last-Modified", "last_modified", "modify", "CRC", "created"),
)
FOLDER: Info = {"type": "directory"}


class RemoteEntry(NamedTuple):
    name: str
    is_dir: Callable[[], bool]


class RemoteTree:
    def __init__(self, url: str) -> None:
        self._infos: dict[str, Info | None] = {}
        self._listed_keys: dict[str, str] = {}
        with self._errors(bare(url)):
            self._store = store_for(url, fresh=True)
        self._chain = links(bare(url))
        self.pattern = next(link for link in self._chain if "://" in link)
        self._is_web = is_web(self.pattern)

    def exists(self, name: str) -> bool:
        return name in self._listed_keys or self._info(name) is not None

    def is_folder(self, name: str) -> bool:
        is_known = name in self._infos or name in self._listed_keys
        if self._is_web and not is_known:  # Only the URL's form can tell.
            return name.endswith("/") or name != self.pattern
        info = self._info(name)
        return info is not None and info["type"] == "directory"

    def entries(self, name: str) -> list[RemoteEntry]:
        if self._is_web and self._store.is_chained:
            raise InputError(self._whole(name), "is a web folder, which a chained URL cannot list")
        found: dict[str, Info] = {}
        with self._errors(name):
            for last, info in self._store.entries(self._folder_key(name)):
                found[last] = _merged(found[last], info) if last in found else info
        if self._is_web and not found and name.rstrip("/") == self.pattern.rstrip("/"):
            raise InputError(name, "is not an index page that links to files in its folder")
        for last, info in found.items():
            inner = os.path.join(name, last)
            self._listed_keys[inner] = info["name"]
            if info["type"] != "unknown":
                self._infos[inner] = info
        return [
            RemoteEntry(last, partial(self.is_folder, os.path.join(name, last))) for last in found
        ]

    def describe(self, name: str) -> InputFile | None:
        """Return None for a folder."""
        key, info = self._key(name), self._info(name)
        if info and "problem" in info:
            raise InputError(self._whole(name), info["problem"])
        with self._errors(name):
            is_vague = info and (info.get("size") is None or info["type"] == "link")
            if is_vague and not self._is_web and not self.is_folder(name):
                info = self._store.info(key)
            if info is None:
                raise InputError(self._whole(name), "no such file or folder")
            if info["type"] == "directory":
                return None
            size = info.get("size")
            if self._is_web and not (size and self._store.has_ranges(key)):
                size = None
        field = next((field for field in VERSION_FIELDS if info.get(field)), "")
        remote = Remote(self._store.url, key, field, version_in(info, field))
        return InputFile(name, self._whole(name), size, remote)

    def _info(self, name: str) -> Info | None:
        if name not in self._infos:
            with self._errors(name):
                self._infos[name] = self._look_up(name)
        return self._infos[name]

    def _look_up(self, name: str) -> Info | None:
        # Globs take the final slash off the names on their way.
        means_folder = name.endswith("/") or self.pattern.startswith(f"{name}/")
        key = self._folder_key(name) if means_folder else self._key(name)
        info = self._store.info(key)
        if info is None or info["type"] == "directory":
            return info
        if self._is_web:
            return FOLDER if means_folder else info
        # In an object store, a key may be an object and a folder too. Drivers see only the object.
        if self._store.fs.async_impl and (means_folder or info.get("size") == 0):
            try:
                if any(self._store.entries(key)):
                    return FOLDER
            except RemoteError as error:
                if means_folder or not error.is_final:  # An empty file needs no right to list.
                    raise
            return None if means_folder else info
        return info

    def _folder_key(self, name: str) -> str:
        key = self._key(os.path.join(name, "") if self._is_web else name)
        return key if self._is_web else key.rstrip("/") or key

    def _key(self, name: str) -> str:
        if name in self._listed_keys:
            return self._listed_keys[name]
        if name == self.pattern:
            return self._store.key
        scheme, user, _, query = parts_of(self._store.link)
        place = name.partition("://")[2]
        return self._store.key_of(scheme + user + place + query * (not self._is_web))

    def _whole(self, name: str) -> str:
        return "::".join(name if link == self.pattern else link for link in self._chain)

    @contextmanager
    def _errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except RemoteError as error:
            raise InputError(name, f"cannot be read: {error}") from None


def _merged(one: Info, other: Info) -> Info:
    """Settle a name that is listed twice. An empty object beside a folder only marks it."""
    folder, file = (one, other) if one["type"] == "directory" else (other, one)
    if folder["type"] != "directory" or file["type"] == "directory" or not file.get("size"):
        return folder
    return {**folder, "problem": "is both a file and a folder; give it by name, or with a final /"}

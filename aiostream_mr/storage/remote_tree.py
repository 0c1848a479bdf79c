"""Lists and describes what is behind a URL, for the rules that find input files.

A name here is a URL with no credentials, and of a chained URL just the link that has the path.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from aiostream_mr.errors import InputError
from aiostream_mr.storage.files import InputFile, Remote
from aiostream_mr.storage.remote import RemoteError, Store, version_in
from aiostream_mr.urls import bare, is_web, links, parts_of

# What drivers call the facts that change with a file's content, best first.
VERSION_FIELDS = (
    *("ETag", "etag", "generation", "mtime", "modificationTime", "LastModified"),
    *("Last-Modified", "last_modified", "modify", "CRC", "created"),
)


class RemoteEntry(NamedTuple):
    name: str
    is_folder: bool

    def is_dir(self) -> bool:
        return self.is_folder


class RemoteTree:
    def __init__(self, url: str) -> None:
        self._infos: dict[str, dict[str, Any] | None] = {}
        with self._errors(bare(url)):
            self._store = Store(url, fresh=True)
        self._chain = links(bare(url))
        self.pattern = next(link for link in self._chain if "://" in link)
        self._is_web = is_web(self.pattern)

    def exists(self, name: str) -> bool:
        return self._info(name) is not None

    def is_folder(self, name: str) -> bool:
        if self._is_web and name not in self._infos:  # Only the URL's form can tell.
            return name.endswith("/") or name != self.pattern
        info = self._info(name)
        return info is not None and info["type"] == "directory"

    def entries(self, name: str) -> list[RemoteEntry]:
        key = self._key(os.path.join(name, "") if self._is_web else name)
        with self._errors(name):
            listing = self._store.call(self._store.fs.ls, key, detail=True)
        entries = {}
        for info in listing:
            # Object stores list the marker of the folder itself, and index pages link anywhere.
            parent, _, last = info["name"].rstrip("/").rpartition("/")
            if parent.strip("/") == key.strip("/") and not (self._is_web and "?" in last):
                self._infos[os.path.join(name, last)] = info
                entries[last] = RemoteEntry(last, info["type"] == "directory")
        return list(entries.values())

    def describe(self, name: str) -> InputFile | None:
        """Return None for a folder."""
        if self.is_folder(name):
            return None
        key, info = self._key(name), self._info(name)
        with self._errors(name):
            if info and (info.get("size") is None or info["type"] == "link"):
                info = self._store.info(key)
            if info is None:
                raise InputError(self._whole(name), "no such file or folder")
            size = info.get("size")
            if self._is_web and not (size and self._serves_ranges(key)):
                size = None
        field = next((field for field in VERSION_FIELDS if info.get(field)), "")
        remote = Remote(self._store.url, key, field, version_in(info, field))
        return InputFile(name, self._whole(name), size, remote)

    def _serves_ranges(self, key: str) -> bool:
        """A server that does not would answer each range with the whole file."""
        call = self._store.call
        file = call(self._store.fs.open, key, "rb", block_size=0, headers={"Range": "bytes=0-0"})
        try:
            return bool(file.r.status == 206)
        finally:
            call(file.close)

    def _info(self, name: str) -> dict[str, Any] | None:
        if name not in self._infos:
            with self._errors(name):
                self._infos[name] = self._store.info(self._key(name))
            if self._is_web and name.endswith("/") and (info := self._infos[name]):
                info["type"] = "directory"
        return self._infos[name]

    def _key(self, name: str) -> str:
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

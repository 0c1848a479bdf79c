"""The distributed cache: what the options ship, and under which names."""

import os
from typing import NamedTuple

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.options import Options
from aiostream_mr.hadoop.paths import Kind, Locate, matching
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.job import Shipped
from aiostream_mr.storage.files import LocalTree
from aiostream_mr.storage.globs import rooted
from aiostream_mr.urls import bare, is_remote, links

_JOB_JAR_FOLDERS = {".jar": "lib", ".zip": "lib", ".class": "classes"}


class DistributedCache(NamedTuple):
    files: list[Shipped]
    packaged: list[Shipped]  # Those given by `-file`, which a command may name by their source.


def libjars_of(options: Options, properties: Properties, folder: str, locate: Locate) -> list[str]:
    """Return absolute paths, or URLs. Only a job that runs Java needs them to exist."""
    paths: list[str] = []
    for text in ",".join([*options.all("libjars"), properties.get("tmpjars") or ""]).split(","):
        try:
            path = locate(text.strip(), "file")
        except SettingsError:  # Only a job that runs Java may be refused for it.
            paths += filter(None, [text.strip()])
            continue
        if is_remote(path):
            paths.append(path)
        else:
            names = matching(path, LocalTree(folder)) or [path]
            paths += (os.path.abspath(os.path.join(folder, name)) for name in names)
    return paths


def cache_for(
    options: Options, properties: Properties, folder: str, locate: Locate
) -> DistributedCache:
    def shipped(path: str, link: str = "", unpack: bool = False) -> list[Shipped]:
        if is_remote(path):
            pattern, root = rooted(path, folder)
            is_plain = len(links(path)) == 1 and bare(path) == path  # A match would lose the rest.
            found = {url: url for url in matching(pattern, root)} if is_plain else {}
            return [
                Shipped(url, link or os.path.basename(name.rstrip("/")), unpack)
                for url, name in (found or {path: pattern}).items()
            ]
        is_there = os.path.lexists(os.path.join(folder, path))
        names = [path] if is_there else matching(path, LocalTree(folder)) or [path]
        sources = (os.path.abspath(os.path.join(folder, name)) for name in names)
        return [Shipped(source, link or os.path.basename(source), unpack) for source in sources]

    def listed(lists: list[str], kind: Kind, unpack: bool) -> list[Shipped]:
        entries = (entry.strip().partition("#") for text in lists for entry in text.split(","))
        return [
            file
            for uri, _, link in entries
            if uri or link
            for file in shipped(locate(uri, kind), link, unpack)
        ]

    packaged = [file for text in options.all("file") for file in shipped(locate(text, "file"))]
    files = list(packaged)
    for file in packaged:
        if inner := _JOB_JAR_FOLDERS.get(os.path.splitext(file.name)[1]):
            files.append(file._replace(name=f"{inner}/{file.name}"))
    for plural, cache_option in ("files", "cacheFile"), ("archives", "cacheArchive"):
        on_client = [*options.all(plural), properties.get(f"tmp{plural}") or ""]
        cached = [*options.all(cache_option), properties.get(f"mapreduce.job.cache.{plural}") or ""]
        files += listed(on_client, "file", plural == "archives")
        files += listed(cached, "cache", plural == "archives")
    return DistributedCache(files, packaged)

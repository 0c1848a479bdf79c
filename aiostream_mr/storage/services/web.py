"""HTTP, where a folder is a page of links and a file may come with a Content-Encoding."""

from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from itertools import chain, tee
from typing import Any

from aiostream_mr.blocks import Blocks
from aiostream_mr.formats.codecs.registry import CODECS
from aiostream_mr.storage.remote import Info, RemoteError, Store
from aiostream_mr.urls import bare

_INDEX_PAGES = ("", "index.html", "index.htm")
_AS_SENT = {"block_size": 0, "auto_decompress": False}


class WebStore(Store):
    def info(self, key: str) -> Info | None:
        info = super().info(key)
        # A server redirects a folder's name to its index, which must not be read as data.
        if info and info.get("mimetype") == "text/html" and bare(info["url"]).endswith("/"):
            info["type"] = "directory"
        return info

    def entries(self, key: str) -> Iterator[tuple[str, Info]]:
        """fsspec joins links as they are written, so `./a` is lost and `#top` is a file."""
        folder = key.partition("?")[0].rstrip("/")
        queries: dict[str, set[str]] = {}
        for name, query in self._links(key):
            queries.setdefault(name, set()).add(query)
        for name, found in queries.items():
            if name.endswith("/"):
                yield name[:-1], {"name": f"{folder}/{name}", "type": "directory"}
            elif "" in found or len(found) == 1:
                url = f"{folder}/{name}?{min(found)}".removesuffix("?")
                yield name, {"name": url, "type": "unknown"}  # A folder's link may lack its `/`.
            else:
                problem = "is linked with several queries; give the URL of each that you want"
                yield name, {"name": f"{folder}/{name}", "type": "file", "problem": problem}

    def _links(self, key: str) -> Iterator[tuple[str, str]]:
        """Yield the name and query of each link into the folder. A subfolder's ends in `/`."""

        async def request() -> tuple[Any, list[str]]:
            session, parser = await self.fs.set_session(), _LinkParser()
            async with session.get(self.fs.encode_url(key), **self.fs.kwargs) as response:
                response.raise_for_status()
                if "html" in response.headers.get("Content-Type", "html"):
                    parser.feed(await response.text(errors="replace"))
                return response.url, parser.links

        page, links = self.run(request)
        folder = page.raw_path.rpartition("/")[0] + "/"
        for link in links:
            with suppress(ValueError):  # It is no URL.
                url = page.join(type(page)(link))
                is_here = (url.host, url.explicit_port) == (page.host, page.explicit_port)
                name, slash, _ = url.raw_path[len(folder) :].partition("/")
                if is_here and url.raw_path.startswith(folder) and name not in _INDEX_PAGES:
                    yield name + slash, url.raw_query_string

    def has_ranges(self, key: str) -> bool:
        """A server that has none would answer each range with the whole file."""
        file = self.call(self.fs.open, key, "rb", **_AS_SENT, headers={"Range": "bytes=0-0"})
        try:
            return file.r.status == 206 and _encoding(file) not in CODECS
        finally:
            self.call(file.close)

    def open_stream(self, key: str) -> Any:
        return self.call(self.fs.open, key, "rb", **_AS_SENT)

    def decoded(self, key: str, stream: Any, sent: Blocks) -> Blocks:
        """Undo the Content-Encoding, unless it is only the gzip of a file named for that."""
        encoding = _encoding(stream)
        if encoding == "br":
            raise RemoteError("the server compresses it with Brotli, though asked not to")
        if encoding not in CODECS:
            return sent
        sent, copy = tee(sent)
        inside = CODECS[encoding].decode(copy)
        head = bytes(next(inside, b""))
        is_named = encoding == "gzip" and bare(key).lower().endswith((".gz", ".tgz"))
        if is_named and not head.startswith(b"\x1f\x8b"):
            return sent
        return chain([memoryview(head)], inside)


def _encoding(stream: Any) -> str:
    return str(stream.r.headers.get("Content-Encoding", "")).lower().removeprefix("x-")


class _LinkParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.links.append(link.strip())

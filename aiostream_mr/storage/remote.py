"""Reaches the filesystem behind a URL. Only this module imports fsspec, and only when used."""

import errno
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime
from importlib import import_module
from typing import Any, TypeAlias, TypeVar
from urllib.parse import unquote

from aiostream_mr.blocks import Blocks
from aiostream_mr.errors import SettingsError
from aiostream_mr.flow.pool import waiting
from aiostream_mr.urls import bare, is_azure, is_s3, is_web, links, parts_of, redacted_about

T = TypeVar("T")
R = TypeVar("R")
Info: TypeAlias = dict[str, Any]  # What a driver says of a file or folder.

PARALLEL_REQUESTS = 16
WEB_SILENCE_SECONDS = 60
_THREAD_SAFE = {"hdfs", "webhdfs", "memory"}  # Besides every asynchronous driver.
_connections: dict[str, tuple[Any, AbstractContextManager[Any]]] = {}
_connecting = threading.Lock()


class RemoteError(Exception):
    """What a driver raised, in words that hold no credentials."""

    def __init__(self, problem: str, code: int | None = None) -> None:
        super().__init__(problem)
        self.is_missing = code == errno.ENOENT
        self.is_final = code is not None  # Asking again would not help.


def doubled_slash(folder: str) -> RemoteError:
    return RemoteError(
        f"some keys start with {folder}//, which no folder or glob reaches; "
        "rename them, or give each in full"
    )


class Store:
    """A URL's filesystem. `key` is what that calls the URL's path. See `services/` for more."""

    def __init__(self, url: str, fresh: bool = False) -> None:
        """With fresh, an archive that an earlier job opened is opened again."""
        self.url = url
        chain, options = _for_fsspec(url)
        # Links before the first one with a path only wrap it, as `simplecache::` does.
        self.link = next(link for link in chain if "://" in link)
        scheme, _, place, _ = parts_of(self.link)
        self.scheme, self.is_chained = scheme[:-3].lower(), len(chain) > 1
        _, user, _, query = parts_of(url)
        host = scheme + user + place.partition("/")[0] + ("" if is_web(self.link) else query)
        name = url if self.is_chained else host
        with _connecting:
            if name not in _connections or (fresh and self.is_chained):
                _connections[name] = self._connect(chain, options)
            self.fs, self._lock = _connections[name]
        self.key = self.key_of(self.link)

    def _connect(
        self, chain: list[str], options: dict[str, Any]
    ) -> tuple[Any, AbstractContextManager[Any]]:
        name = bare(self.url)
        try:
            fsspec = import_module("fsspec")
        except ImportError:
            raise SettingsError(
                f"{name} needs the `remote` extra: pip install 'aiostream-mr[remote]'"
            ) from None
        for scheme in (link.partition("://")[0] for link in chain):
            try:
                fsspec.get_filesystem_class(scheme)
            except ImportError as error:
                package = (getattr(error.__cause__, "name", None) or "").partition(".")[0]
                remedy = f"pip install {package}" if package else str(error)
                raise SettingsError(f"{name} needs a driver for {scheme}://: {remedy}") from None
            except ValueError:
                raise SettingsError(f"{name}: no fsspec driver knows {scheme}://") from None
            if scheme in ("http", "https"):
                options[scheme] = _web_options()
        if not self.is_chained:
            options = options.get(self.scheme, {})
        try:
            fs, _ = fsspec.core.url_to_fs("::".join(chain), **options)
        except ImportError as error:
            raise SettingsError(f"{name} needs a driver: {self._failure(error)}") from None
        except Exception as error:
            raise self._failure(error) from None
        is_safe = not self.is_chained and (fs.async_impl or self.scheme in _THREAD_SAFE)
        return fs, nullcontext() if is_safe else threading.RLock()

    def key_of(self, link: str) -> str:
        return str(self.call(self.fs._strip_protocol, link))

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Every use of a driver goes through here, since each has its own exceptions."""
        try:
            with waiting(), self._lock:
                return function(*arguments, **options)
        except Exception as error:
            failure = self._failure(error)
        raise failure  # Out here, it does not carry the driver's error as its context.

    def run(self, request: Callable[[], Awaitable[Any]]) -> Any:
        """Await something on an asynchronous driver's own loop."""
        return self.call(import_module("fsspec.asyn").sync, self.fs.loop, request)

    def info(self, key: str) -> Info | None:
        """Ask the server, never a cache. Return None if nothing is there."""
        self.call(self.fs.invalidate_cache)
        try:
            return dict(self.call(self.fs.info, key))
        except RemoteError as error:
            if error.is_missing:
                return None
            raise

    def entries(self, key: str) -> Iterator[tuple[str, Info]]:
        """Yield the name of each thing in a folder, with an info whose "name" is its key."""
        for info in self._list(key):
            # Object stores list the marker of the folder itself.
            parent, _, name = info["name"].rstrip("/").rpartition("/")
            if parent.strip("/") == key.strip("/"):
                yield name, {**info, "name": info["name"].rstrip("/")}

    def _list(self, key: str) -> list[Info]:
        return list(self.call(self.fs.ls, key, detail=True))

    def has_ranges(self, key: str) -> bool:
        return True

    def read(self, key: str, start: int, end: int) -> bytes:
        return bytes(self.call(self.fs.cat_file, key, start=start, end=end))

    def open_stream(self, key: str) -> Any:
        return self.call(self.fs.open, key, "rb", block_size=0)

    def decoded(self, key: str, stream: Any, sent: Blocks) -> Blocks:
        """Return the file's own bytes, given those that its stream sends."""
        return sent

    def copy(self, source: str, target: str) -> None:
        """Return only when target is whole, so that source can be removed."""
        if (original := self.info(source)) is None:
            raise RemoteError(f"{source} was removed")
        self._copy(source, target, size := original["size"])
        if (copied := (self.info(target) or {}).get("size")) != size:
            raise RemoteError(f"the copy to {target} has {copied or 0} of {size} bytes")

    def _copy(self, source: str, target: str, size: int) -> None:
        self.call(self.fs.cp_file, source, target)

    def abort_uploads(self, folder: str, is_ours: Callable[[str], bool]) -> None:
        """Drop unfinished uploads below folder, where the service would keep and bill them."""

    def abandon(self, file: Any) -> None:
        """Let go of a file that is being written, without finishing its upload."""
        with suppress(RemoteError):
            if isinstance(file, import_module("fsspec.spec").AbstractBufferedFile):
                file.closed = True  # Or collecting it would finish the upload.
                self.call(file.discard)
            else:
                self.call(file.close)

    def _failure(self, error: BaseException) -> RemoteError:
        if isinstance(error, FileNotFoundError) and is_web(self.link) and error.__cause__:
            error = error.__cause__  # The HTTP driver calls every failure a missing file.
        status = getattr(error, "status", None) or getattr(error, "status_code", None)
        code = None
        if isinstance(error, FileNotFoundError | NotADirectoryError) or status == 404:
            code = errno.ENOENT
        elif isinstance(error, PermissionError) or status in (401, 403):
            code = errno.EACCES
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
        return RemoteError(" ".join(redacted_about(text, self.url).split()), code)


def _for_fsspec(url: str) -> tuple[list[str], dict[str, Any]]:
    """Return the links, and the options for each scheme. Drivers read no keys from a URL."""
    chain: list[str] = []
    options: dict[str, Any] = {}
    for link in links(url):
        scheme, user, place, query = parts_of(link)
        scheme = scheme.lower()
        if scheme == "hdfs://" and not place.partition("/")[0]:
            raise SettingsError(f"{bare(url)} names no host; write hdfs://HOST/PATH")
        if is_s3(link):
            if user:
                key, _, secret = user[:-1].partition(":")
                options["s3"] = {"key": unquote(key), "secret": unquote(secret)}
            scheme, user = "s3://", ""
        elif is_azure(link) and "sig=" in query:
            options[scheme[:-3]], query = {"sas_token": query}, ""
        chain.append(scheme + user + place + query)
    return chain, options


def _web_options() -> dict[str, Any]:
    """Ranges count stored bytes, and only silence ends a long download."""
    wait = WEB_SILENCE_SECONDS
    timeout = import_module("aiohttp").ClientTimeout(total=None, sock_connect=wait, sock_read=wait)
    return {"client_kwargs": {"timeout": timeout, "headers": {"Accept-Encoding": "identity"}}}


def version_in(info: Info, field: str) -> str:
    """A listing and `info` may differ in form: a number or a date, with quotes or without."""
    value = info.get(field) or ""
    return str(value.timestamp() if isinstance(value, datetime) else value).strip('"')


def in_parallel(request: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Overlap round trips. None is still under way when this returns or raises."""
    with waiting(), ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(request, items))

"""Reads a remote file in ranges, a few at a time, each checked to be of the same version."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from aiostream_mr.blocks import BLOCK_BYTES, MIB, POLL_SECONDS, Blocks
from aiostream_mr.errors import InputError, Stopped
from aiostream_mr.flow.pool import waiting
from aiostream_mr.formats.codecs.registry import CodecError
from aiostream_mr.storage.files import InputFile, Remote
from aiostream_mr.storage.remote import RemoteError, Store, version_in
from aiostream_mr.storage.services.choice import store_for

T = TypeVar("T")

FIRST_RANGE_BYTES = MIB  # It is fetched alone, since many readers want only a header.
RANGE_BYTES, RANGES_AHEAD = 4 * MIB, 4
RETRY_PAUSES = (0.05, 0.25, 1.0, 3.0)  # In seconds.


def read_remote(
    file: InputFile, remote: Remote, start: int, end: int, stop: threading.Event
) -> Blocks:
    done = threading.Event()
    try:
        store = _result(_started(partial(store_for, remote.url)), stop)
        contents: Iterator[bytes | memoryview]
        if file.size is None:
            contents = _streamed(store, remote.key, stop)
        else:
            contents = _ranges(partial(_fetch, store, file, remote, done), start, end, stop)
        for content in contents:
            for at in range(0, len(content), BLOCK_BYTES):
                if stop.is_set():
                    raise Stopped
                yield memoryview(content)[at : at + BLOCK_BYTES]
    except RemoteError as error:
        raise InputError(file.name, f"cannot be read: {error}") from None
    except CodecError as error:
        raise InputError(file.name, error.problem, error.offset) from None
    finally:
        done.set()


def _ranges(
    fetch: Callable[[int, int], bytes], start: int, end: int, stop: threading.Event
) -> Iterator[bytes]:
    if start >= end:
        return
    second = min(end, start + FIRST_RANGE_BYTES)
    yield _result(_started(partial(fetch, start, second)), stop)
    requests = (
        _started(partial(fetch, at, min(end, at + RANGE_BYTES)))
        for at in range(second, end, RANGE_BYTES)
    )
    ahead = deque(islice(requests, RANGES_AHEAD))
    while ahead:
        yield _result(ahead.popleft(), stop)
        ahead.extend(islice(requests, 1))


def _fetch(
    store: Store, file: InputFile, remote: Remote, done: threading.Event, start: int, end: int
) -> bytes:
    """Return exactly this range. A short answer is taken up from where it broke."""
    content, pauses = b"", iter(RETRY_PAUSES)
    while not done.is_set():
        try:
            if (at := start + len(content)) < end:
                more = store.read(remote.key, at, end)
                if not 0 < len(more) <= end - at:
                    raise RemoteError(f"asked for {end - at} bytes, but got {len(more)}")
                content += more
            else:
                _check_unchanged(store, file, remote)
                return content
        except RemoteError as error:
            if error.is_final or (pause := next(pauses, None)) is None:
                with suppress(RemoteError):
                    _check_unchanged(store, file, remote)
                raise InputError(file.name, f"cannot be read: {error}", at) from None
            done.wait(pause)
    raise Stopped


def _check_unchanged(store: Store, file: InputFile, remote: Remote) -> None:
    info = store.info(remote.key)
    if info is None:
        raise InputError(file.name, "was removed while the job ran")
    version = version_in(info, remote.version_field) or remote.version
    if (info.get("size"), version) != (file.size, remote.version):
        raise InputError(file.name, "changed while the job ran")


def _streamed(store: Store, key: str, stop: threading.Event) -> Blocks:
    """Read in one request, which cannot be taken up again if it breaks."""
    stream = _result(_started(partial(store.open_stream, key)), stop)

    def sent() -> Blocks:
        while content := _result(_started(partial(store.call, stream.read, RANGE_BYTES)), stop):
            yield memoryview(content)

    try:
        yield from store.decoded(key, stream, sent())
    finally:
        with suppress(RemoteError):
            store.call(stream.close)


def _started(request: Callable[[], T]) -> Future[T]:
    """A driver's call cannot be interrupted, so it gets a thread that nothing has to wait for."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(request())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="aiomr-remote", daemon=True).start()
    return future


def _result(future: Future[T], stop: threading.Event) -> T:
    while not stop.is_set():
        with waiting():
            if wait([future], POLL_SECONDS).done:
                return future.result()
    raise Stopped

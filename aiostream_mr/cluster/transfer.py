"""Moves a range of keys from one worker to another, over Dask's own connections.

The sender merges its runs, so a reducer gets one run from each worker however many tasks made it.
"""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import wait
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from distributed import Worker
from distributed.comm import Comm, connect
from distributed.protocol import to_serialize

from aiostream_mr.blocks import MIB, POLL_SECONDS, Blocks
from aiostream_mr.cluster.messages import FETCH, MapOutputLost, MapOutputRef
from aiostream_mr.errors import Stopped
from aiostream_mr.flow.steps import offload
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.runs import Run, RunStore, Slice
from aiostream_mr.shuffle.runs_kernel import new_index

T = TypeVar("T")
MESSAGE_BYTES = 2 * MIB
CONNECT_SECONDS = 5


async def send(comm: Comm, slices: list[Slice], store: RunStore, memory_bytes: int) -> None:
    """Write the size of the merged slices, then their bytes, and then their index."""
    stop, index = threading.Event(), new_index(sum(piece.work for piece in slices))
    rest = memoryview(b"")

    def next_message(blocks: Blocks) -> bytearray:
        nonlocal rest
        message = bytearray()
        while len(message) < MESSAGE_BYTES and (rest := rest or next(blocks, rest)):
            message += rest[:MESSAGE_BYTES]
            rest = rest[MESSAGE_BYTES:]
        return message

    await comm.write(sum(piece.end - piece.start for piece in slices))
    with closing(Merge(store, memory_bytes, stop).entries(slices, index)) as blocks:
        while message := await offload(partial(next_message, blocks), stop.set):
            # In a list, or a connection within one process would not unwrap it.
            await comm.write([to_serialize(memoryview(message))])
    await comm.write(bytes(index))


class Receiver:
    """Fetches from a pool thread, through the worker's loop."""

    def __init__(self, worker: Worker, store: RunStore, stop: threading.Event) -> None:
        self._worker, self._store, self._stop = worker, store, stop

    def fetch(self, job_id: str, source: MapOutputRef, keys: tuple[bytes, bytes]) -> Run | None:
        self._source = source
        details = self._worker.connection_args
        comm = self._await(connect(source.address, timeout=CONNECT_SECONDS, **details))
        try:
            request = {"job_id": job_id, "number": source.number, "keys": keys, "reply": False}
            self._await(comm.write({"op": FETCH, **request}))
            size, index = self._await(comm.read()), new_index(0)
            return self._store.store(size, index, self._blocks(comm, size, index)) if size else None
        finally:
            self._worker.loop.add_callback(comm.abort)

    def _blocks(self, comm: Comm, size: int, index: memoryview) -> Blocks:
        while size:
            block = memoryview(self._await(comm.read())[0]).cast("B")
            size -= len(block)
            yield block
        index[:] = self._await(comm.read())

    def _await(self, step: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(step, self._worker.loop.asyncio_loop)
        while not wait([future], POLL_SECONDS).done:
            if self._stop.is_set():
                future.cancel()
                raise Stopped
        try:
            return future.result()
        except (OSError, asyncio.CancelledError):
            raise MapOutputLost(self._source) from None

"""Turns a stream of records into sorted runs, in bounded memory."""

import threading
from contextlib import ExitStack

from aiostream_mr.blocks import (
    GIB,
    KIB,
    MAX_RECORD_BYTES,
    MIB,
    Blocks,
    free_if_long,
    record_too_long,
)
from aiostream_mr.errors import RecordError, Stopped
from aiostream_mr.shuffle.budget import HUGE_PAGE, allocate
from aiostream_mr.shuffle.collect_kernel import Collector, record_size
from aiostream_mr.shuffle.order.ordering import Ordering, Place
from aiostream_mr.shuffle.runs import Run, RunStore
from aiostream_mr.shuffle.runs_kernel import PADDING_BYTES
from aiostream_mr.shuffle.sort_kernel import SortedBatch

# A batch this small is sorted within the cache. Larger ones serve only to keep the runs few.
FAST_BATCH_BYTES = 8 * MIB
# While records repeat, a larger batch leaves fewer to sort and merge.
REPEATING_BATCH_BYTES = 64 * MIB
BATCH_BYTES_PER_WORKER = 512 * KIB
MIN_BATCH_BYTES = 2 * KIB


class Sorter:
    """One task's sorter. Its runs belong to the caller once `finish` has returned them."""

    def __init__(
        self,
        store: RunStore,
        ordering: Ordering,
        memory_bytes: int,
        stop: threading.Event,
        place: Place = (0, 0),
    ) -> None:
        self._store, self._ordering, self._stop = store, ordering, stop
        self._memory_bytes = memory_bytes - 2 * store.block_bytes - store.pipe_buffer_bytes
        self._encoder = ordering.new_encoder(place)
        self._runs: list[Run] = []
        self._buffer = self._encoded = self._batch = memoryview(b"")
        self._is_repeating = False
        self._collector: Collector | None = None

    def add(self, block: memoryview) -> None:
        """Take whole records."""
        at = 0
        while at < len(block):
            collector = self._collector = self._collector or self._start_batch()
            at = collector.take(block, at)
            if at < len(block):
                self._collector = None
                if collector.records:
                    self._flush(collector, self._batch)
                else:
                    at = self._sort_long_record(block, at)
            del collector  # Or its buffer would outlive the next one's allocation.

    def finish(self) -> list[Run]:
        if self._collector:
            self._flush(self._collector, self._batch)
        if self._buffer:
            self._store.return_buffer(self._buffer)
        self._drop_buffers()
        return self._runs

    def discard(self) -> None:
        self._drop_buffers()
        self._store.discard(*self._runs)

    def _drop_buffers(self) -> None:
        self._collector = None
        self._buffer = self._encoded = self._batch = memoryview(b"")

    def _start_batch(self) -> Collector:
        # Each reducer takes a slice of each run, so many workers need fewer runs.
        for_workers = self._store.budget.workers * BATCH_BYTES_PER_WORKER
        size = max(FAST_BATCH_BYTES, for_workers, self._store.sorted_bytes // 256)
        size = max(1 << size.bit_length() - 1, REPEATING_BATCH_BYTES * self._is_repeating)
        if self._store.spill_count or size > self._memory_bytes:
            size = max(self._memory_bytes, 4 * MIN_BATCH_BYTES)
        if size > HUGE_PAGE:
            size -= size % HUGE_PAGE
        if size != len(self._buffer):
            self._drop_buffers()
            self._buffer = self._store.borrow_buffer(size)
        split = size * (7 if self._ordering.is_mostly_plain else 4) // 8 // 16 * 16
        self._batch, self._encoded = self._buffer[:split], self._buffer[split:]
        return Collector(self._batch, self._ordering.pairs, split, self._ordering.collapses)

    def _sort_long_record(self, block: memoryview, at: int) -> int:
        size = record_size(block, at, self._ordering.pairs)
        if size > MAX_RECORD_BYTES + 8:
            raise record_too_long()
        with self._store.budget.overdraft(size, self._stop):
            batch = allocate(size + MIN_BATCH_BYTES)
            collector = Collector(batch, self._ordering.pairs, 1)
            if collector.take(block[: at + size], at) == at:
                raise ValueError("a block ends inside a record")
            if at + size == len(block):
                free_if_long(block)
            self._flush(collector, batch)
        return at + size

    def _flush(self, collector: Collector, batch: memoryview) -> None:
        self._is_repeating = collector.records > 2 * collector.distinct()
        if not self._encoder.is_needed(batch):
            self._make_run(batch)
            return
        done, finished = 0, False
        while not finished:
            target, before = self._encoded, done
            with ExitStack() as overdrafts:
                done, finished = self._encoder.encode(batch, done, target)
                while done == before:
                    if len(target) >= 2 * GIB:
                        raise RecordError("a record's sort keys are longer than the limit of 2 GiB")
                    size = min(2 * GIB, 2 * len(target))
                    overdrafts.enter_context(self._store.budget.overdraft(size, self._stop))
                    target = allocate(size)
                    done, finished = self._encoder.encode(batch, done, target)
                self._make_run(target)

    def _make_run(self, batch: memoryview) -> None:
        if self._stop.is_set():
            raise Stopped
        ordered = SortedBatch(batch)
        run = self._store.hold(ordered.run_bytes, ordered.index, ordered.write)
        self._runs.append(run or self._store.spill(ordered.index, self._blocks_of(ordered)))

    def _blocks_of(self, ordered: SortedBatch) -> Blocks:
        block = allocate(self._store.block_bytes + PADDING_BYTES)
        while filled := ordered.write(block):
            yield block[:filled]

"""The two tasks. Each runs from start to end in one thread, and shares nothing with another."""

import errno
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.ahead import ahead
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.dialect import Dialect
from aiostream_mr.engine.output import Output
from aiostream_mr.engine.scratch import Scratch
from aiostream_mr.errors import OUT_OF_MEMORY, JobError, MachineError, RecordError
from aiostream_mr.input.pieces import Split
from aiostream_mr.input.selection import Selection
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.ordering import Ordering
from aiostream_mr.shuffle.runs import Run, RunStore, Slice
from aiostream_mr.shuffle.sorter import Sorter


class Tasks(NamedTuple):
    dialect: Dialect
    store: RunStore
    scratch: Scratch
    output: Output
    is_map_only: bool

    def perform(self, attempt: Attempt, memory_bytes: int) -> None:
        """Leave a map task's runs in the attempt, or write a part. Accept or discard it next."""
        source = attempt.work.source
        with self._running(attempt):
            self.output.begin(attempt)
            if isinstance(source, list):
                self._reduce(attempt, source, memory_bytes)
            else:
                self._map(attempt, source, memory_bytes)
            self.output.finish(attempt)

    def probe(self, attempt: Attempt) -> None:
        """Run the mapper only to see whether it fails."""
        assert not isinstance(attempt.work.source, list)
        try:
            with self._running(attempt):
                self.output.begin(attempt)
                deque(self.dialect.map(attempt, attempt.work.source), maxlen=0)
        finally:
            self.discard(attempt)

    def count_records(self, attempt: Attempt) -> int:
        assert not isinstance(attempt.work.source, list)
        attempt.selection = Selection([])
        with self._running(attempt):
            deque(self.dialect.read(attempt, attempt.work.source), maxlen=0)
        return attempt.selection.records

    def accept(self, attempt: Attempt) -> None:
        with self._running(attempt):
            self.output.accept(attempt, attempt.task.phase == "reduce" or self.is_map_only)

    @contextmanager
    def _running(self, attempt: Attempt) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            attempt.supervision.kill()
            if isinstance(error, RecordError):
                where = f"task {attempt.task}, on {attempt.work.describe()}"
                raise RecordError(f"{where}: {error}") from None
            if isinstance(error, OSError | MemoryError):
                raise self.explain(error) from error
            raise
        finally:
            attempt.close_stages()

    def discard(self, attempt: Attempt) -> None:
        for run in attempt.runs:
            self.store.discard(run)
        self.output.reject(attempt)

    def explain(self, error: OSError | MemoryError) -> JobError:
        if isinstance(error, MemoryError) or error.errno == errno.ENOMEM:
            return MachineError(OUT_OF_MEMORY)
        if error.errno in (errno.EMFILE, errno.ENFILE):
            return MachineError(f"{error.strerror}. Raise `ulimit -n`, or use fewer --workers.")
        return self.scratch.failure(error)

    def _map(self, attempt: Attempt, source: Split, memory_bytes: int) -> None:
        records = attempt.count_out(attempt.owned(self.dialect.map(attempt, source)))
        ordering = self.dialect.combiner_ordering
        if self.is_map_only:
            self._write(attempt, records)
            return
        attempt.runs = self._sort(attempt, records, ordering or self.dialect.ordering, memory_bytes)
        if ordering and attempt.runs:
            # Sorting again keeps the result right even if the combiner changes keys.
            uncombined = attempt.runs
            slices = [Slice.of(run) for run in uncombined]
            merged = Merge(self.store, memory_bytes // 2, attempt.stop).records(
                slices, ordering.pairs
            )
            records = attempt.owned(self.dialect.combine(attempt, attempt.owned(merged)))
            attempt.bytes_out = 0
            records = attempt.count_out(records)
            attempt.runs = self._sort(attempt, records, self.dialect.ordering, memory_bytes // 2)
            for run in uncombined:
                self.store.discard(run)

    def _sort(self, attempt: Attempt, records: Blocks, order: Ordering, memory: int) -> list[Run]:
        return Sorter(self.store, order, memory, attempt.stop).sort(records)

    def _reduce(self, attempt: Attempt, slices: list[Slice], memory_bytes: int) -> None:
        merge = Merge(self.store, memory_bytes, attempt.stop)
        records = attempt.count_in(
            attempt.owned(merge.records(slices, self.dialect.ordering.pairs))
        )
        output = self.dialect.reduce(attempt, records)
        has_spare_cores = memory_bytes > self.store.budget.slot_bytes
        if output is records and has_spare_cores:  # No program's feeder does the merging.
            output = attempt.owned(ahead(records))
        if header := attempt.work.header:
            output = chain([memoryview(header)], output)
        self._write(attempt, attempt.count_out(output))

    def _write(self, attempt: Attempt, records: Blocks) -> None:
        if (part := self.dialect.encode(attempt, records)) is not None:
            if attempt.copy_part:
                part = attempt.owned(attempt.copy_part(attempt, part))
            self.output.write(attempt, part)

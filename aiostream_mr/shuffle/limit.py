"""Keeps the first records of an order, and drops the others as soon as they are known to be late.

A task's bound comes from its own records, so its runs are right whatever other tasks write.
"""

from collections import deque
from collections.abc import Sequence

from aiostream_mr.blocks import Blocks, converted
from aiostream_mr.shuffle.distinct_kernel import Repeats, drop_above, nth_distinct
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.order.ordering import Ordering, Wrapped
from aiostream_mr.shuffle.runs import Slice
from aiostream_mr.shuffle.sorter import Sorter

LEAST_SAMPLE_ROWS, SAMPLE_GROWTH = 4096, 8


class Limited(Wrapped):
    """Unless it drops early, all is sorted, and only the reading stops."""

    def __init__(self, inner: Ordering, lines: int, drops_early: bool = True) -> None:
        super().__init__(inner)
        self._lines, self.limit = lines, lines if drops_early else None

    def fixed_cuts(self) -> list[bytes]:
        return []

    def read(self, merge: Merge, slices: Sequence[Slice]) -> Blocks:
        return first_lines(self._lines, super().read(merge, slices))


def first_lines(count: int, blocks: Blocks) -> Blocks:
    for block in blocks:
        data = bytes(block)
        if (lines := data.count(b"\n")) >= count:
            yield block[: len(data) - len(data.split(b"\n", count)[-1])]
            return
        count -= lines
        yield block


class LimitedSorter(Sorter):
    """Its bound is the last wanted entry, of those so far. Repeats count once, to suit `uniq`."""

    _bound: bytes | None = None
    _rows_since_merge = 0

    def _make_run(self, batch: memoryview) -> None:
        limit, position_bytes = self._ordering.limit or 0, self._ordering.position_bytes
        rows, sample = drop_above(batch, self._bound, position_bytes), 0
        while max(sample, 2 * limit) < rows:
            sample = max(SAMPLE_GROWTH * sample, 2 * limit, LEAST_SAMPLE_ROWS)
            is_whole = sample >= rows
            if (bound := nth_distinct(batch, sample, limit, position_bytes)) is not None:
                self._bound, rows = bound, drop_above(batch, bound, position_bytes)
            if is_whole:
                break
        if rows:
            super()._make_run(batch)
        self._rows_since_merge += rows
        if self._rows_since_merge > max(2 * limit, LEAST_SAMPLE_ROWS):
            self._tighten(Repeats(position_bytes, False, limit))

    def _tighten(self, repeats: Repeats) -> None:
        """Look through all the runs, since one batch may hold fewer records than the limit."""
        merge = Merge(self._store, self._memory_bytes // 8, self._stop)
        for block in merge.whole_entries(list(map(Slice.of, self._runs))):
            deque(converted(iter([block]), repeats.step), maxlen=0)
            if (bound := repeats.bound()) is not None:
                self._bound = bound
                break
        self._rows_since_merge = 0

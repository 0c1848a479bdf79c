"""Merges slices of runs in bounded memory, in several passes if they are too many for one."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext

from aiostream_mr.blocks import KIB, Blocks
from aiostream_mr.errors import Stopped
from aiostream_mr.shuffle import merge_kernel
from aiostream_mr.shuffle.budget import allocate
from aiostream_mr.shuffle.merge_kernel import Merger
from aiostream_mr.shuffle.runs import FileRun, Run, RunStore, Slice, window_bytes
from aiostream_mr.shuffle.runs_kernel import HEADER_BYTES, PADDING_BYTES, body_of, new_index

# Below this, another pass costs less than the extra reads.
MIN_READ_BYTES = 24 * KIB
MAX_READ_BYTES = 256 * KIB
NEWLINE = memoryview(b"\n")


def window_for(piece: Slice, read_bytes: int) -> int:
    """Return the memory needed to merge a slice while reading about read_bytes at a time."""
    if not isinstance(piece.run, FileRun):
        return 0
    return window_bytes(min(max(read_bytes, piece.run.longest), piece.end - piece.start))


class Merge:
    """One task's merge, within memory_bytes plus two of the longest record."""

    def __init__(self, store: RunStore, memory_bytes: int, stop: threading.Event) -> None:
        self._store, self._stop = store, stop
        self._memory_bytes = memory_bytes - 2 * store.block_bytes - store.pipe_buffer_bytes

    def records(self, slices: Sequence[Slice], pairs: bool) -> Blocks:
        """Yield the records in order. Pairs come whole; a long line comes apart from its LF."""
        return self._in_passes(
            slices, merge_kernel.PAIRS if pairs else merge_kernel.LINES, new_index(0)
        )

    def entries(
        self, slices: Sequence[Slice], index: memoryview
    ) -> Generator[memoryview, None, None]:
        """Yield the bytes of one run, and fill in its index."""
        return self._in_passes(slices, merge_kernel.ENTRIES, index)

    def whole_entries(self, slices: Sequence[Slice]) -> Blocks:
        """Yield blocks that cut no entry."""
        blocks = self.entries(slices, new_index(0))
        with closing(blocks):
            for block in blocks:
                start, length, _ = body_of(memoryview(bytes(block[:HEADER_BYTES]) + bytes(8)))
                is_cut = start + length > len(block)
                yield memoryview(b"".join([bytes(block), next(blocks)])) if is_cut else block

    def combined(self, runs: Sequence[Run]) -> Run:
        """Put one run in the place of many."""
        index = new_index(sum(run.work for run in runs))
        entries = self.entries(list(map(Slice.of, runs)), index)
        run = self._store.store(sum(run.size for run in runs), index, entries)
        self._store.discard(*runs)
        return run

    def _in_passes(
        self, slices: Sequence[Slice], form: int, index: memoryview
    ) -> Generator[memoryview, None, None]:
        ours: set[Run] = set()
        try:
            waiting = [piece for piece in slices if piece.start < piece.end]
            while group := self._take_group(waiting):
                merged = self.to_run(group)
                ours.add(merged)
                waiting.append(Slice.of(merged))
                self._store.discard(*ours & {piece.run for piece in group})
            yield from self._merge(waiting, form, index)
        finally:
            self._store.discard(*ours)

    def to_run(self, slices: Sequence[Slice]) -> FileRun:
        """Merge slices whose windows fit in memory together into one run on disk."""
        index = new_index(sum(piece.work for piece in slices))
        self._store.merge_count += 1
        return self._store.spill(index, self._merge(slices, merge_kernel.ENTRIES, index))

    def _take_group(self, waiting: list[Slice]) -> list[Slice]:
        """Remove and return the smallest slices worth merging first, or none if all fit at once."""
        windows = sorted(window_for(piece, MIN_READ_BYTES) for piece in waiting)
        excess = sum(windows[:-2]) - max(0, self._memory_bytes)
        if excess <= 0:
            return []
        waiting.sort(key=lambda piece: (isinstance(piece.run, FileRun), piece.start - piece.end))
        group: list[Slice] = []
        total = 0
        while waiting and isinstance(waiting[-1].run, FileRun):
            window = window_for(waiting[-1], MIN_READ_BYTES)
            enough = total - window_bytes(MIN_READ_BYTES) >= excess
            if len(group) >= 2 and (enough or total + window > self._memory_bytes):
                break
            group.append(waiting.pop())
            total += window
        return group

    def _merge(self, slices: Sequence[Slice], form: int, index: memoryview) -> Blocks:
        if not slices:
            return
        read_bytes = MAX_READ_BYTES
        while True:
            sizes = [window_for(piece, read_bytes) for piece in slices]
            excess = sum(sizes) - self._memory_bytes
            if excess <= 0 or read_bytes == MIN_READ_BYTES:
                break
            read_bytes = max(MIN_READ_BYTES, read_bytes * 7 // 8)
        needs_room = excess > 2 * window_bytes(MIN_READ_BYTES)
        with self._store.budget.overdraft(excess, self._stop) if needs_room else nullcontext():
            yield from self._drain(Windows(slices, sizes, Merger(len(slices), form, index)), form)

    def _drain(self, windows: "Windows", form: int) -> Blocks:
        merger = windows.merger
        block = allocate(self._store.block_bytes + PADDING_BYTES)
        while not self._stop.is_set():
            if filled := merger.fill(block):
                yield block[:filled]
            if merger.stopped == merge_kernel.FINISHED:
                return
            if merger.stopped == merge_kernel.NEEDS_WINDOW:
                windows.slide(merger.winner, merger.resume_at)
            elif merger.stopped == merge_kernel.TOO_LONG:
                body, skip, count = merger.take_long()
                if form == merge_kernel.ENTRIES:
                    yield body
                    continue
                record = body[skip:]
                for _ in range(count):
                    yield from [record, NEWLINE] if form == merge_kernel.LINES else [_pair(record)]
        raise Stopped


def _pair(record: memoryview) -> memoryview:
    """Put back the value's length, which runs leave out."""
    key = 4 + int.from_bytes(record[:4])
    return memoryview(b"".join([record[:key], (len(record) - key).to_bytes(4), record[key:]]))


class Windows:
    """Shows a merger its slices: whole if they are in memory, a window at a time if on disk."""

    def __init__(self, slices: Sequence[Slice], sizes: Sequence[int], merger: Merger) -> None:
        self.merger, self._slices = merger, slices
        self._origins = [piece.start for piece in slices]  # The run offset of each window.
        self._windows = []
        memory = allocate(sum(sizes))
        for source, (run, start, end) in enumerate(slices):
            self._windows.append(memory[: sizes[source]])
            memory = memory[sizes[source] :]
            if sizes[source]:
                self.slide(source, 0)
            else:
                merger.show(source, run.view(start, end - start), 0, end - start, True)

    def slide(self, source: int, at: int) -> None:
        """Move a window on to the entry that starts `at` bytes into it."""
        run, _, end = self._slices[source]
        assert isinstance(run, FileRun)
        offset, window = self._origins[source] + at, self._windows[source]
        origin, reach = run.load(window, offset, end)
        self._origins[source] = origin
        self.merger.show(source, window, offset - origin, reach - origin, reach == end)

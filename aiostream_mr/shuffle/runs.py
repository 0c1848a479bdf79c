"""Sorted runs, in memory or on disk, and the store that decides which."""

import os
import threading
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from aiostream_mr.blocks import BLOCK_BYTES, KIB, MIB, Blocks
from aiostream_mr.errors import MachineError
from aiostream_mr.shuffle import runs_kernel
from aiostream_mr.shuffle.arena import Arena
from aiostream_mr.shuffle.budget import MemoryBudget, allocate
from aiostream_mr.shuffle.runs_kernel import HEADER_BYTES, PADDING_BYTES, PAGE_BYTES, PAGE_DATA
from aiostream_mr.shuffle.spill_compression import FRAME_BYTES, Frames

# A window starts up to a page before the entry it is read for, and ends in padding.
WINDOW_OVERHEAD = 2 * PAGE_BYTES + PADDING_BYTES
RUN_OVERHEAD = 3 * KIB  # Its index and its Python objects.
SEEK_BYTES = 256 * KIB


def window_bytes(data_bytes: int) -> int:
    """Return the size of a window that can show data_bytes from any offset."""
    return data_bytes * PAGE_BYTES // PAGE_DATA + WINDOW_OVERHEAD


class Run:
    """Sorted entries, in the format that `inline/entries.py` describes.

    It is no ABC, since `isinstance` on those is slow, and a merge asks for each slice.
    """

    def __init__(self, index: memoryview) -> None:
        self.size, self.work, self.longest, self._marks = runs_kernel.read_index(index)

    @property
    def marks(self) -> memoryview:
        """Offsets of entries that divide the run's work evenly."""
        return memoryview(self._marks).cast("q")

    def view(self, offset: int, length: int) -> memoryview:
        """Return at least `length` bytes from offset, or all that are left, and padding."""
        raise NotImplementedError

    def for_seeking(self) -> "Run":
        """Return a run with the same entries, for one thread's many seeks in rising order."""
        return self

    def head(self, offset: int, most: int) -> bytes:
        """Return the start of the body of the entry at offset."""
        view = self.view(offset, HEADER_BYTES + min(most, self.longest))
        start, length, _ = runs_kernel.body_of(view)
        return bytes(view[start : start + min(length, most)])

    def record_head(self, offset: int, most: int) -> bytes:
        """Return the start of the record at offset, without its sort key."""
        start, length, skip = runs_kernel.body_of(self.view(offset, HEADER_BYTES))
        size = min(length - skip, most)
        return bytes(self.view(offset + start + skip, size)[:size])

    def seek(self, key: bytes, start: int = 0) -> int:
        """Return the offset of the first entry that is not below key. All before start are."""
        marks = self.marks
        low = bisect_left(marks, start)
        below = bisect_left(marks, key, low, key=lambda mark: self.head(mark, len(key)))
        offset = max(start, marks[below - 1] if below else 0)
        end = marks[below] if below < len(marks) else self.size
        while offset < end:
            step = min(end - offset, SEEK_BYTES)
            view = self.view(offset, step + HEADER_BYTES + len(key))
            passed, found = runs_kernel.skip_below(view, step, memoryview(key))
            offset += passed
            if found:
                break
        return offset


class MemoryRun(Run):
    def __init__(self, index: memoryview, memory: memoryview) -> None:
        super().__init__(index)
        self.memory = memory

    def view(self, offset: int, length: int) -> memoryview:
        return self.memory[offset:]

    def seek(self, key: bytes, start: int = 0) -> int:
        return runs_kernel.seek(self.memory, self.size, self._marks, key)


class FileRun(Run):
    """A run in checksummed pages. It holds no descriptor, so there can be any number of them."""

    is_scratch = True  # Otherwise its file is not ours to remove.

    def __init__(self, index: memoryview, path: str) -> None:
        super().__init__(index)
        self.path = path

    def view(self, offset: int, length: int) -> memoryview:
        window = allocate(window_bytes(min(length, self.size - offset)))
        return window[offset - self.load(window, offset, offset + length)[0] :]

    def for_seeking(self) -> Run:
        return _SeekingRun(self)

    def load(self, window: memoryview, offset: int, end: int) -> tuple[int, int]:
        """Read from the page of offset towards end. Return the range that window then holds."""
        first = offset // PAGE_DATA
        wanted = -(-min(end, self.size) // PAGE_DATA) - first
        count = min(wanted, (len(window) - PADDING_BYTES) // PAGE_BYTES)
        pages = window[: count * PAGE_BYTES]
        if self.read(pages, first * PAGE_BYTES) < len(pages) or not runs_kernel.open_pages(
            pages, first, count
        ):
            raise self._lost("is damaged")
        return first * PAGE_DATA, min(end, (first + count) * PAGE_DATA)

    def read(self, pages: memoryview, offset: int) -> int:
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            raise self._lost("has been removed") from None
        try:
            return os.preadv(descriptor, [pages], offset)
        finally:
            os.close(descriptor)

    def _lost(self, how: str) -> MachineError:
        return MachineError(
            f"the spill file {self.path} {how}. Point --tmp-dir at a sound disk that no other "
            "program cleans, and run the job again."
        )


class _SeekingRun(Run):
    """Keeps what it has read of a spill, since the next seek will look at much the same."""

    def __init__(self, run: FileRun) -> None:
        self._run, self._marks = run, run._marks
        self.size, self.work, self.longest = run.size, run.work, run.longest
        self._window, self._origin, self._reach = memoryview(b""), 0, 0
        self._heads: dict[int, tuple[int, bytes]] = {}  # By offset, with the length asked for.

    def head(self, offset: int, most: int) -> bytes:
        if self._origin <= offset <= self._reach - HEADER_BYTES - min(most, self.longest):
            return super().head(offset, most)
        asked, head = self._heads.get(offset, (-1, b""))
        if asked < most:
            _, head = self._heads[offset] = most, self._run.head(offset, most)
        return head[:most]

    def view(self, offset: int, length: int) -> memoryview:
        if not self._origin <= offset <= min(offset + length, self.size) <= self._reach:
            if len(self._window) < window_bytes(length):
                self._window = allocate(window_bytes(min(2 * length, self.size)))
            self._origin, self._reach = self._run.load(self._window, offset, offset + 2 * length)
        return self._window[offset - self._origin :]


class Slice(NamedTuple):
    run: Run
    start: int
    end: int

    @classmethod
    def of(cls, run: Run) -> "Slice":
        return cls(run, 0, run.size)

    @property
    def work(self) -> int:
        """An estimate, from how many of the run's marks are in it."""
        marks = self.run.marks
        inside = bisect_left(marks, self.end) - bisect_left(marks, self.start)
        return self.run.work * inside // len(marks)


class CompressedRun(FileRun):
    """Its pages are in LZ4 frames."""

    def __init__(self, index: memoryview, path: str, frames: Frames) -> None:
        super().__init__(index, path)
        self._frames = frames

    def read(self, pages: memoryview, offset: int) -> int:
        return self._frames.read(super().read, pages, offset)


def paged(blocks: Blocks, block_bytes: int) -> Blocks:
    pages = allocate(max(1, block_bytes // PAGE_BYTES) * PAGE_BYTES)
    capacity = len(pages) // PAGE_BYTES * PAGE_DATA
    first_page = filled = 0
    for block in blocks:
        while block:
            taken = runs_kernel.add_to_pages(pages, first_page, filled, block)
            block, filled = block[taken:], filled + taken
            if filled == capacity:
                yield pages
                first_page, filled = first_page + capacity // PAGE_DATA, 0
    filler = memoryview(bytes(-filled % PAGE_DATA))
    filled += runs_kernel.add_to_pages(pages, first_page, filled, filler)
    yield pages[: filled // PAGE_DATA * PAGE_BYTES]


def write_pages(path: str, blocks: Blocks, block_bytes: int, frames: Frames | None = None) -> None:
    with open(path, "xb") as file:
        for pages in paged(blocks, block_bytes):
            file.write(frames.compressed(pages) if frames else pages)


class RunStore:
    """Owns one job's runs and working buffers. Any thread may call it."""

    def __init__(
        self, budget: MemoryBudget, new_path: Callable[[], str], may_compress: bool = True
    ) -> None:
        self.budget, self._new_path, self._may_compress = budget, new_path, may_compress
        self.block_bytes = max(
            KIB, min(BLOCK_BYTES, 1 << (budget.slot_bytes // 16).bit_length() - 1)
        )
        self.pipe_buffer_bytes = max(2 * KIB, min(MIB, budget.slot_bytes // 8))
        self.sorted_bytes = self.spilled_bytes = self.spill_count = self.merge_count = 0
        self._arena = Arena(budget)
        self._spare_buffers: list[memoryview] = []
        self._lock = threading.Lock()

    def hold(self, size: int, index: memoryview, fill: Callable[[memoryview], int]) -> Run | None:
        """Make a run in memory, unless the budget refuses."""
        with self._lock:
            self.sorted_bytes += size
            if not (memory := self._arena.take(size + PADDING_BYTES, RUN_OVERHEAD)):
                return None
        fill(memory)
        return MemoryRun(index, memory)

    def spill(self, index: memoryview, blocks: Blocks) -> FileRun:
        """Make a run on disk. `index` must be complete once the blocks are."""
        path = self._new_path()
        frames = Frames() if self._may_compress and self.block_bytes >= FRAME_BYTES else None
        write_pages(path, blocks, self.block_bytes, frames)
        run = CompressedRun(index, path, frames) if frames and frames.pays else FileRun(index, path)
        with self._lock:
            self.spill_count += 1
            self.spilled_bytes += run.size
        return run

    def store(self, size: int, index: memoryview, blocks: Blocks) -> Run:
        """Make a run of blocks that add up to size, in memory if the budget allows."""

        def fill(memory: memoryview) -> int:
            for block in blocks:
                memory[: len(block)] = block
                memory = memory[len(block) :]
            return size

        return self.hold(size, index, fill) or self.spill(index, blocks)

    def discard(self, *runs: Run) -> None:
        for run in runs:
            if isinstance(run, FileRun) and run.is_scratch:
                with suppress(FileNotFoundError):
                    os.unlink(run.path)
            elif isinstance(run, MemoryRun) and run.memory:
                with self._lock:
                    self._arena.give_back(run.memory)
                run.memory = memoryview(b"")

    def borrow_buffer(self, size: int) -> memoryview:
        """Reuse a finished task's buffer if it has this size, since fresh pages are slow."""
        with self._lock:
            if self._spare_buffers and len(spare := self._spare_buffers.pop()) == size:
                return spare
        return allocate(size)

    def return_buffer(self, buffer: memoryview) -> None:
        self._spare_buffers.append(buffer)

    def drop_buffers(self) -> None:
        self._spare_buffers.clear()

    def close(self) -> None:
        """Return all memory to the budget. Files go when their folder does."""
        self.drop_buffers()
        self._arena.close()

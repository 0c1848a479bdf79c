"""Packs runs into large slabs, so that they fill whole huge pages."""

import mmap
import sys
import time
from contextlib import suppress

from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.shuffle.budget import HUGE_PAGE, MemoryBudget, allocate, footprint
from aiostream_mr.shuffle.runs_kernel import touch_pages

FIRST_SLAB_BYTES, LARGEST_SLAB_BYTES = 256 * KIB, 64 * MIB
# A huge page usually takes a tenth of this, and as many small pages a third.
SLOW_PAGE_SECONDS = 0.002


def with_cheapest_pages(size: int) -> memoryview:
    """Allocate memory of small pages if those come faster than huge ones just now.

    A virtual machine may hand its free huge pages back to its host, and then pay dearly for each.
    Its scattered small pages stay. A machine that is short of huge pages must first make them.
    """
    memory = allocate(size)
    mapping = memory.obj
    if sys.platform != "linux" or size < 3 * HUGE_PAGE or not isinstance(mapping, mmap.mmap):
        return memory

    def seconds_for(page: int) -> float:
        began = time.thread_time()
        touch_pages(memory[page * HUGE_PAGE : (page + 1) * HUGE_PAGE])
        return time.thread_time() - began

    if seconds_for(0) > SLOW_PAGE_SECONDS:
        with suppress(OSError):
            mapping.madvise(mmap.MADV_NOHUGEPAGE)
            if seconds_for(1) > SLOW_PAGE_SECONDS:
                mapping.madvise(mmap.MADV_HUGEPAGE)
    return memory


class Slab:
    def __init__(self, size: int) -> None:
        self.unused = with_cheapest_pages(size)
        self.cost = size
        self.pieces = 0


class Arena:
    """A slab counts against the budget until all of its pieces are back. The caller locks."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._slabs: dict[int, Slab] = {}  # By the identity of their memory.
        self._newest: Slab | None = None
        self._held_bytes = 0

    def take(self, size: int, overhead: int) -> memoryview | None:
        """Return memory, unless the budget refuses. overhead is charged but not handed out."""
        if not self._newest or len(self._newest.unused) < size + overhead:
            usual = min(max(self._held_bytes, FIRST_SLAB_BYTES), LARGEST_SLAB_BYTES)
            for wanted in (max(usual, size + overhead), size + overhead):
                if self._budget.try_reserve(footprint(wanted)):
                    self._add_slab(footprint(wanted))
                    break
            else:
                return None
        assert self._newest is not None
        slab = self._newest
        piece, slab.unused = slab.unused[:size], slab.unused[size + overhead :]
        slab.pieces += 1
        return piece

    def give_back(self, piece: memoryview) -> None:
        slab = self._slabs[id(piece.obj)]
        slab.pieces -= 1
        if not slab.pieces:
            del self._slabs[id(piece.obj)]
            self._held_bytes -= slab.cost
            self._budget.release(slab.cost)
            self._newest = None if slab is self._newest else self._newest

    def close(self) -> None:
        self._budget.release(self._held_bytes)
        self._slabs, self._newest, self._held_bytes = {}, None, 0

    def _add_slab(self, size: int) -> None:
        self._held_bytes += size
        self._newest = Slab(size)
        self._slabs[id(self._newest.unused.obj)] = self._newest

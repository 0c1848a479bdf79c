"""Lets a task that is only waiting for its program give up its slot."""

from aiostream_mr.blocks import MIB
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.capacity import DESCRIPTORS_PER_TASK, SPARE_DESCRIPTORS
from aiostream_mr.engine.slots import Slots
from aiostream_mr.process import machine
from aiostream_mr.shuffle.budget import MemoryBudget

PER_WORKER, MOST = 32, 1024
# What a sorter may have touched: this, and so many bytes for each that it was given.
SORTER_BYTES, SORTER_GROWTH = 8 * MIB, 4


class Lease:
    """A contender's claim to a slot, across its attempts."""

    def __init__(self, slots: Slots, slot: int) -> None:
        self._slots, self._slot = slots, slot
        self.is_held = True

    async def hold(self) -> int:
        """Return the slot, after waiting for a new one if it was given up."""
        if not self.is_held:
            self._slot = await self._slots.acquire()
            self.is_held = True
        return self._slot

    def release(self) -> None:
        if self.is_held:
            self.is_held = False
            self._slots.release(self._slot)


class Lingering:
    """The attempts that run without a slot. Descriptors and the budget bound their number."""

    def __init__(self, budget: MemoryBudget, is_possible: bool) -> None:
        self._budget = budget
        self._charges: dict[Attempt, int] = {}
        self.limit = 0
        if is_possible:
            tasks = (machine.descriptor_room() - SPARE_DESCRIPTORS) // DESCRIPTORS_PER_TASK
            self.limit = max(0, min(PER_WORKER * budget.workers, MOST, tasks - budget.workers))

    def admit(self, attempt: Attempt, lease: Lease) -> None:
        """Release the attempt's slot, if there is room for it to do without."""
        if not lease.is_held or len(self._charges) >= self.limit:
            return
        sorting = attempt.bytes_out and SORTER_BYTES + SORTER_GROWTH * attempt.bytes_out
        charge = MIB + min(sorting, self._budget.slot_bytes)  # The MiB is for its I/O buffers.
        if self._budget.try_reserve(charge):
            self._charges[attempt] = charge
            lease.release()

    def dismiss(self, attempt: Attempt) -> None:
        if attempt in self._charges:
            self._budget.release(self._charges.pop(attempt))

"""Lets a task that only waits for its sleeping binary give up its slot."""

from contextlib import ExitStack

from aiostream_mr import machine
from aiostream_mr.blocks import MIB
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.capacity import DESCRIPTORS_PER_TASK, SPARE_DESCRIPTORS

MAX_PER_WORKER, MAX_ATTEMPTS = 32, 1024
# What a sorter may have touched: this, and so many bytes for each that it was given.
SORTER_BYTES, SORTER_GROWTH = 8 * MIB, 4
BUFFER_BYTES = 2 * MIB


class Lingering:
    """The attempts that run without a slot. Descriptors and the budget bound their number."""

    def __init__(self, workers: int) -> None:
        tasks = (machine.descriptor_room() - SPARE_DESCRIPTORS) // DESCRIPTORS_PER_TASK
        self.limit = max(0, min(MAX_PER_WORKER * workers, MAX_ATTEMPTS, tasks - workers))
        self._attempts: set[Attempt] = set()

    def admit(self, attempt: Attempt, until: ExitStack) -> None:
        """Release the attempt's slot, if the budget has room for what it holds."""
        if not attempt.slot.is_held or len(self._attempts) >= self.limit:
            return
        sorting = attempt.bytes_out and SORTER_BYTES + SORTER_GROWTH * attempt.bytes_out
        charge = BUFFER_BYTES + min(sorting, attempt.budget.slot_bytes)
        if attempt.budget.try_reserve(charge):
            self._attempts.add(attempt)
            until.callback(attempt.budget.release, charge)
            until.callback(self._attempts.discard, attempt)
            attempt.slot.release()

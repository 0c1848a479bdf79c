"""How many tasks run at once, and in how much memory."""

import os
import threading
from typing import NamedTuple
from weakref import WeakValueDictionary

from aiostream_mr import machine
from aiostream_mr.blocks import MIB
from aiostream_mr.engine.slots import Cores
from aiostream_mr.errors import MachineError
from aiostream_mr.job import Job
from aiostream_mr.shuffle.budget import MemoryBudget

# Three pipes, a pidfd, an input or a spill, a part, and some that a spawn holds for a moment.
DESCRIPTORS_PER_TASK = 8
SPARE_DESCRIPTORS = 8
# With less for each task, spills are so many and small that merging them costs more than it gains.
TASK_FLOOR_BYTES = 16 * MIB
WORKERS_AT_ANY_BUDGET = 32
# Under `ulimit -v`, buffers and threads count in full, though most is never touched.
LEAST_ADDRESS_BYTES, ADDRESS_BYTES_PER_TASK = 64 * MIB, 384 * MIB

# By process id, so that a fork starts afresh. An entry lasts only while some job is using it.
_shared_cores: WeakValueDictionary[int, Cores] = WeakValueDictionary()
_shared_budgets: WeakValueDictionary[int, MemoryBudget] = WeakValueDictionary()
_sharing = threading.Lock()


class Capacity(NamedTuple):
    budget: MemoryBudget
    cores: Cores


def require_descriptors(least: int) -> int:
    """Return how many more can be opened."""
    if (room := machine.descriptor_room()) < least:
        raise MachineError("too few file descriptors are left to run a task. Raise `ulimit -n`.")
    return room


def budget_for(job: Job) -> MemoryBudget:
    # Half, because the user's programs and the page cache need memory too.
    memory = job.memory_bytes or machine.usable_memory() // 2
    workers = job.workers or machine.usable_cores()
    if (addresses := machine.address_room()) is not None:
        if addresses < LEAST_ADDRESS_BYTES:
            raise MachineError("too little memory is allowed to run a task. Raise `ulimit -v`.")
        memory = min(memory, addresses // 8)
        workers = min(workers, max(1, addresses // ADDRESS_BYTES_PER_TASK))
    descriptors = require_descriptors(SPARE_DESCRIPTORS + DESCRIPTORS_PER_TASK)
    room = (descriptors - SPARE_DESCRIPTORS) // DESCRIPTORS_PER_TASK
    affordable = max(WORKERS_AT_ANY_BUDGET, memory // TASK_FLOOR_BYTES)
    return MemoryBudget(memory, min(workers, room, affordable))


def capacity_for(job: Job) -> Capacity:
    """Jobs that run at once in one process share what they leave at its default."""
    budget = budget_for(job)
    if job.workers:
        return Capacity(budget, Cores(budget.workers))
    with _sharing:
        cores = _shared_cores.setdefault(os.getpid(), Cores(budget.workers))
        if job.memory is None:
            budget = _shared_budgets.setdefault(os.getpid(), budget)
    return Capacity(budget, cores)

"""Cuts the map output into the ranges of keys that the reducers get."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import pairwise
from typing import TypeAlias

from aiostream_mr import machine
from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.engine.attempt import TaskSpec
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.variables import REDUCES_VARIABLE
from aiostream_mr.events import FINDINGS, KeyShare, Partitioned, Task
from aiostream_mr.flow.steps import offload, offload_waiting, task_group
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.partition import MapOutput, Runs, choose_cuts, largest_keys
from aiostream_mr.shuffle.runs import Run

# With `--reducers auto`, less work than this is not worth another process.
AUTO_PARTITION_WORK = 8 * MIB
MOST_HELD_PARTS = 256
# With so many slices this small, handling them would cost more than a merge of all the runs.
MANY_SLICES, SLIVER_BYTES = 8192, 32 * KIB

# The last argument is the keys to cut at, or None to choose them.
Partitioner: TypeAlias = Callable[
    [JobContext, list[Run], list[bytes] | None], Awaitable[list[TaskSpec]]
]


async def partition_runs(
    context: JobContext, runs: list[Run], cuts: list[bytes] | None
) -> list[TaskSpec]:
    def output_of(runs: list[Run]) -> Runs:
        return Runs(runs, context.protocol.ordering, context.protocol.key_of)

    # Before any merge, since few runs have few places to sample.
    cuts = await cuts_for(context, output_of(runs), cuts)
    return await partition_output(context, output_of(await _few_enough(context, runs, cuts)), cuts)


async def _few_enough(context: JobContext, runs: list[Run], cuts: list[bytes]) -> list[Run]:
    """Merge runs first if each reducer would get only a sliver of each."""
    budget, partitions, stop = context.budget, len(cuts) + 1, threading.Event()
    size, slices = sum(run.size for run in runs), len(runs) * partitions
    if slices < MANY_SLICES or size > slices * SLIVER_BYTES:
        return runs
    cores = min(budget.workers, machine.usable_cores())
    if (groups := max(cores, size // (partitions * 16 * SLIVER_BYTES))) > len(runs) // 4:
        return runs
    merge = Merge(context.store, budget.slot_bytes * (budget.workers // cores), stop)
    room = asyncio.Semaphore(cores)

    async def merged(group: list[Run]) -> Run:
        async with room:
            with context.scratch.errors():
                return await offload(partial(merge.combined, group), stop.set)

    async with task_group() as tasks:
        merges = [tasks.create_task(merged(runs[first::groups])) for first in range(groups)]
    return [each.result() for each in merges]


async def cuts_for(context: JobContext, output: MapOutput, kept: list[bytes] | None) -> list[bytes]:
    findings = (name for group, name in context.progress.counters if group == FINDINGS)
    context.protocol.check_findings(sorted(findings))
    return await offload_waiting(partial(_choose_cuts, context, output)) if kept is None else kept


async def partition_output(
    context: JobContext, output: MapOutput, cuts: list[bytes]
) -> list[TaskSpec]:
    protocol, events = context.protocol, context.events
    partitions = await offload_waiting(partial(output.cut, cuts))
    total = sum(partition.work for partition in partitions) or 1
    specs = [
        TaskSpec(
            Task("reduce", number),
            partitions[number].slices,
            place=(number, 0),
            variables={REDUCES_VARIABLE: str(len(partitions))},
            keys=keys,
            share=partitions[number].work / total,
            memory_shares=max(1, context.budget.workers // len(partitions)),
            header=b"" if number else protocol.output_header(),
        )
        for number, keys in enumerate(pairwise([b"", *cuts, b""]))
    ]
    if events.is_heard:
        largest = await offload_waiting(partial(largest_keys, output))
        named = [KeyShare(key.decode(errors="backslashreplace"), share) for key, share in largest]
        events.tell(Partitioned([spec.share for spec in specs], named, events.now))
    return specs


def _choose_cuts(context: JobContext, output: MapOutput) -> list[bytes]:
    if (cuts := output.ordering.fixed_cuts()) is not None:
        return cuts
    reducers, protocol, slots = context.job.reducers, context.protocol, context.slots.count
    parts_are_joined = context.output.is_ordered or protocol.part_style.is_file
    if reducers != "auto" and not (
        reducers == 1 and protocol.may_add_reducers and parts_are_joined
    ):
        return choose_cuts(output, reducers, exact=True)
    count = min(slots, 1 + output.work // AUTO_PARTITION_WORK)
    if count > 1 and (held_bytes := protocol.part_style.held_bytes):
        # Parts that can wait for their turn in memory need no scratch file.
        count = max(count, min(output.work // held_bytes, MOST_HELD_PARTS))
    return choose_cuts(output, count, exact=False)

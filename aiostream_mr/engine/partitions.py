"""Cuts the map output into the ranges of keys that the reducers get."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import pairwise
from typing import TypeAlias

from aiostream_mr.blocks import MIB
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.task import TaskSpec
from aiostream_mr.engine.variables import REDUCES_VARIABLE
from aiostream_mr.events import FINDINGS, KeyShare, Partitioned, Task
from aiostream_mr.flow.steps import offload_waiting
from aiostream_mr.shuffle.partition import MapOutput, Runs, choose_cuts, largest_keys
from aiostream_mr.shuffle.runs import Run

# With `--reducers auto`, less work than this is not worth another process.
AUTO_PARTITION_WORK = 8 * MIB

# The last argument is the keys to cut at, or None to choose them.
Partitioner: TypeAlias = Callable[
    [JobContext, list[Run], list[bytes] | None], Awaitable[list[TaskSpec]]
]


async def partition_runs(
    context: JobContext, runs: list[Run], cuts: list[bytes] | None
) -> list[TaskSpec]:
    output = Runs(runs, context.protocol.ordering, context.protocol.key_of)
    return await partition_output(context, output, cuts)


async def partition_output(
    context: JobContext, output: MapOutput, cuts: list[bytes] | None
) -> list[TaskSpec]:
    protocol, events = context.protocol, context.events
    findings = (name for group, name in context.progress.counters if group == FINDINGS)
    protocol.check_findings(sorted(findings))
    if cuts is None:
        cuts = await offload_waiting(partial(_choose_cuts, context, output))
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
    reducers = context.job.reducers
    parts_are_joined = context.output.is_ordered or context.protocol.part_style.is_file
    is_unseen = context.protocol.may_add_reducers and parts_are_joined
    if reducers != "auto" and not (reducers == 1 and is_unseen):
        return choose_cuts(output, reducers, exact=True)
    worthwhile = 1 + output.work // AUTO_PARTITION_WORK
    return choose_cuts(output, min(context.slots.count, worthwhile), exact=False)

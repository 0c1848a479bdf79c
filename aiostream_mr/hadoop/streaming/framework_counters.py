"""Stages that count what passes through them, under the names of Hadoop's own counters."""

from aiostream_mr.blocks import Blocks, Feed, data_of
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.pair_sizes_kernel import count_groups, serialized_bytes
from aiostream_mr.formats.pairs import Pairs
from aiostream_mr.formats.record_ends_kernel import count_lines

GROUP = "Map-Reduce Framework"


def start_counters(attempt: Attempt, *names: str) -> None:
    """Have counters shown even if they stay at zero."""
    for name in names:
        attempt.own_counters[GROUP, name] += 0


def counted_lines(attempt: Attempt, feed: Feed, name: str) -> Feed:
    start_counters(attempt, name)
    for block in feed:
        attempt.own_counters[GROUP, name] += count_lines(data_of(block))
        yield block


def counted(
    attempt: Attempt, flow: Flow[Pairs], name: str, size_name: str | None = None
) -> Flow[Pairs]:
    def blocks(pairs: Pairs) -> Blocks:
        count = size = 0
        for block in pairs.blocks:
            if pairs.tally:
                count, size = pairs.tally()
            else:
                block_count, block_size = serialized_bytes(block, pairs.types)
                count, size = count + block_count, size + block_size
            attempt.own_counters[GROUP, name] = count
            if size_name:
                attempt.own_counters[GROUP, size_name] = size
            yield block

    start_counters(attempt, name, size_name or name)
    return flow.through(lambda pairs: Pairs(blocks(pairs), pairs.types))


def counted_groups(attempt: Attempt, blocks: Blocks) -> Blocks:
    start_counters(attempt, "Reduce input records", "Reduce input groups")
    previous = None
    for block in blocks:
        pairs, groups, first, last = count_groups(block)
        attempt.own_counters[GROUP, "Reduce input records"] += pairs
        attempt.own_counters[GROUP, "Reduce input groups"] += groups - (bytes(first) == previous)
        previous = bytes(last)
        yield block

"""Cuts sorted runs into partitions: ranges of about equal work that never split a group."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from aiostream_mr.shuffle.ordering import HEAD_BYTES, Ordering
from aiostream_mr.shuffle.runs import Run, Slice

MIN_SAMPLES = 512
SAMPLES_PER_PARTITION = 32
SHOWN_BYTES = 200
GOLDEN_RATIO = 0.6180339887498949


def samples(runs: Sequence[Run], count: int) -> Iterator[tuple[Run, int, int]]:
    """Yield the run and offset of entries, and how many of `count` even draws by work hit each."""
    step = sum(run.work for run in runs) / count
    taken, passed = 0, 0
    for run in runs:
        marks = run.marks
        offsets: Counter[int] = Counter()
        # The jitter keeps runs of equal size from all being sampled at the same places.
        while (place := (taken + taken * GOLDEN_RATIO % 1) * step - passed) < run.work:
            offsets[marks[min(int(place * len(marks) / run.work), len(marks) - 1)]] += 1
            taken += 1
        passed += run.work
        for offset, times in offsets.items():
            yield run, offset, times


def sample_groups(runs: Sequence[Run], ordering: Ordering, count: int) -> Counter[bytes]:
    """Return the lower bounds of groups, each counted in proportion to its work."""
    groups: Counter[bytes] = Counter()
    for run, offset, times in samples(runs, count):
        groups[ordering.group_bounds(run.head(offset, HEAD_BYTES))[0]] += times
    return groups


def largest_keys(
    runs: Sequence[Run], key_of: Callable[[bytes], bytes]
) -> list[tuple[bytes, float]]:
    """Return the keys with the most work, and their shares. One hit could be mere chance."""
    keys: Counter[bytes] = Counter()
    for run, offset, times in samples(runs, MIN_SAMPLES):
        keys[key_of(run.record_head(offset, SHOWN_BYTES))] += times
    return [(key, times / MIN_SAMPLES) for key, times in keys.most_common(10) if times > 1]


def work_in(slices: Sequence[Slice]) -> float:
    """Estimate the work in slices, from how many of their runs' marks they hold."""
    return sum(
        run.work * (bisect_left(run.marks, end) - bisect_left(run.marks, start)) / len(run.marks)
        for run, start, end in slices
    )


def balanced_cuts(groups: Counter[bytes], partitions: int) -> list[bytes]:
    cuts: list[bytes] = []
    left, current = groups.total(), 0
    for group, weight in sorted(groups.items()):
        unfilled = partitions - len(cuts)
        if current and unfilled > 1 and current + weight / 2 > left / unfilled:
            cuts.append(group)
            left, current = left - current, 0
        current += weight
    return cuts


def first_group(runs: Sequence[Run], ordering: Ordering, at_least: bytes) -> bytes | None:
    offsets = ((run, run.seek(at_least)) for run in runs)
    heads = [run.head(offset, HEAD_BYTES) for run, offset in offsets if offset < run.size]
    return ordering.group_bounds(min(heads))[0] if heads else None


def choose_cuts(
    runs: Sequence[Run], ordering: Ordering, partitions: int, exact: bool
) -> list[bytes]:
    """Return the keys at which the second and later partitions begin. None is empty.

    With `exact`, there are as many partitions as asked for unless there are fewer groups.
    """
    if partitions == 1 or not runs:
        return []
    groups = sample_groups(runs, ordering, max(MIN_SAMPLES, SAMPLES_PER_PARTITION * partitions))
    cuts = set(balanced_cuts(groups, partitions))
    if exact and len(cuts) < partitions - 1:
        # Samples miss rare groups, so walk on from the groups that are known.
        lowest = first_group(runs, ordering, b"")
        for group in [*sorted(cuts), lowest]:
            while group is not None and len(cuts) < partitions - 1:
                above = ordering.group_bounds(group)[1]
                group = None if above is None else first_group(runs, ordering, above)
                if group is None or group in cuts:
                    break
                cuts.add(group)
    return sorted(cuts)


def cut_runs(runs: Sequence[Run], cuts: Sequence[bytes]) -> list[list[Slice]]:
    """Return each partition's slices."""
    partitions: list[list[Slice]] = [[] for _ in range(len(cuts) + 1)]
    longest = max(map(len, cuts), default=0)
    for run in runs:
        start = 0
        while start < run.size:
            # Going by the next entry passes over the partitions that this run has nothing for.
            number = bisect_right(cuts, run.head(start, longest)) if cuts else 0
            end = run.seek(cuts[number], start) if number < len(cuts) else run.size
            partitions[number].append(Slice(run, start, end))
            start = end
    return partitions

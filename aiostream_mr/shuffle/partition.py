"""Cuts sorted runs into partitions: ranges of about equal work that never split a group."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from aiostream_mr.shuffle.order.ordering import HEAD_BYTES, Ordering
from aiostream_mr.shuffle.runs import FileRun, Run, Slice

MIN_SAMPLES = 512
SAMPLES_PER_PARTITION = 32
# Partitions that far outnumber the cores even each other out, and each sample of a spill is a read.
ENOUGH_SAMPLES, LEAST_SAMPLES_PER_PARTITION = 4096, 8
SHOWN_BYTES = 200
GOLDEN_RATIO = 0.6180339887498949


class Partition(NamedTuple):
    slices: list[Slice]
    work: float  # An estimate, in any unit.


class MapOutput(Protocol):
    """All that the mappers wrote, on this machine or on many. Samples are drawn by work."""

    ordering: Ordering
    work: int

    def sample_groups(self, count: int) -> Counter[bytes]:
        """Count the lower bounds of groups."""

    def sample_keys(self, count: int) -> Counter[bytes]:
        """Count keys as users know them."""

    def first_group(self, at_least: bytes) -> bytes | None: ...

    def cut(self, cuts: Sequence[bytes]) -> list[Partition]: ...


class Runs:
    """Map output on this machine. As a part of `whole` work, it draws its share of a sample."""

    def __init__(
        self, runs: Sequence[Run], ordering: Ordering, key_of: Callable[[bytes], bytes] = bytes
    ) -> None:
        self._runs, self.ordering, self._key_of = runs, ordering, key_of
        self.work = sum(run.work for run in runs)

    def sample_heads(self, count: int, whole: int = 0) -> Counter[bytes]:
        return self._sample(count, whole, lambda run, offset: run.head(offset, SHOWN_BYTES))

    def sample_groups(self, count: int, whole: int = 0) -> Counter[bytes]:
        bounds = self.ordering.group_bounds
        return self._sample(count, whole, lambda run, at: bounds(run.head(at, HEAD_BYTES))[0])

    def sample_keys(self, count: int, whole: int = 0) -> Counter[bytes]:
        key_of = self._key_of
        return self._sample(count, whole, lambda run, at: key_of(run.record_head(at, SHOWN_BYTES)))

    def _sample(self, count: int, whole: int, name: Callable[[Run, int], bytes]) -> Counter[bytes]:
        hits: Counter[bytes] = Counter()
        step = (whole or self.work) / count
        taken, passed = 0, 0
        for run in self._runs:
            marks = run.marks
            offsets: Counter[int] = Counter()
            # The jitter keeps runs of equal size from all being sampled at the same places.
            while (place := (taken + taken * GOLDEN_RATIO % 1) * step - passed) < run.work:
                offsets[marks[min(int(place * len(marks) / run.work), len(marks) - 1)]] += 1
                taken += 1
            passed += run.work
            for offset, times in offsets.items():
                hits[name(run, offset)] += times
        return hits

    def first_group(self, at_least: bytes) -> bytes | None:
        offsets = ((run, run.seek(at_least)) for run in self._runs)
        heads = [run.head(offset, HEAD_BYTES) for run, offset in offsets if offset < run.size]
        return self.ordering.group_bounds(min(heads))[0] if heads else None

    def cut(self, cuts: Sequence[bytes]) -> list[Partition]:
        return [
            Partition(slices, sum(piece.work for piece in slices))
            for slices in cut_runs(self._runs, cuts)
        ]

    def between(self, low: bytes, high: bytes) -> list[Slice]:
        """An empty bound is an open end."""
        return cut_runs(self._runs, [low, high] if high else [low])[1]


def largest_keys(output: MapOutput) -> list[tuple[bytes, float]]:
    """Return the keys with the most work, and their shares. One hit could be mere chance."""
    keys = output.sample_keys(MIN_SAMPLES)
    return [(key, times / keys.total()) for key, times in keys.most_common(10) if times > 1]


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


def choose_cuts(output: MapOutput, partitions: int, exact: bool) -> list[bytes]:
    """Return the keys at which the second and later partitions begin. No partition is empty.

    With `exact`, there are as many partitions as asked for unless there are fewer groups.
    """
    if partitions == 1 or not output.work:
        return []
    samples = min(SAMPLES_PER_PARTITION * partitions, ENOUGH_SAMPLES)
    samples = max(samples, MIN_SAMPLES, LEAST_SAMPLES_PER_PARTITION * partitions)
    groups = output.sample_groups(samples)
    cuts = set(balanced_cuts(groups, partitions))
    if exact and len(cuts) < partitions - 1:
        # Samples miss rare groups, so walk on from the groups that are known.
        lowest = output.first_group(b"")
        for group in [*sorted(cuts), lowest]:
            while group is not None and len(cuts) < partitions - 1:
                above = output.ordering.group_bounds(group)[1]
                group = None if above is None else output.first_group(above)
                if group is None or group in cuts or group <= (lowest or b""):
                    break
                cuts.add(group)
    return sorted(cuts)


def cut_runs(runs: Sequence[Run], cuts: Sequence[bytes]) -> list[list[Slice]]:
    """Return each partition's slices."""
    partitions: list[list[Slice]] = [[] for _ in range(len(cuts) + 1)]
    searches = (partial(_slices_of, run, cuts) for run in runs)
    if cuts and any(isinstance(run, FileRun) for run in runs):  # Reading spills needs no GIL.
        from aiostream_mr.flow.executor import all_of

        found = all_of(searches)
    else:
        found = [search() for search in searches]
    for slices in found:
        for number, piece in slices:
            partitions[number].append(piece)
    return partitions


def _slices_of(run: Run, cuts: Sequence[bytes]) -> list[tuple[int, Slice]]:
    slices, longest = [], max(map(len, cuts), default=0)
    number, start, seekable = 0, 0, run.for_seeking()
    while start < run.size:
        end = seekable.seek(cuts[number], start) if number < len(cuts) else run.size
        if end > start:
            slices.append((number, Slice(run, start, end)))
            number, start = number + 1, end
        else:  # Going by the next entry passes over the partitions that this run has nothing for.
            number = bisect_right(cuts, seekable.head(start, longest))
    return slices

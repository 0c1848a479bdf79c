"""The summary's advice, from made-up events."""

import pytest
from support import write

from aiostream_mr import Job
from aiostream_mr.blocks import GIB, MIB
from aiostream_mr.cli.display.history import History
from aiostream_mr.cli.display.summary import hints, summary
from aiostream_mr.cli.display.usage import MOST_SAMPLES, Usage
from aiostream_mr.events import (
    JobStarted,
    KeyShare,
    Partitioned,
    PhaseStarted,
    Progress,
    Task,
    TaskFinished,
    TaskStarted,
)

WORKERS = 4
EVEN = [("in, bytes 0 to 9", 64 * MIB, 1)] * WORKERS


@pytest.fixture(autouse=True)
def inputs(here):
    """A hint looks at the file that it is about."""
    rows = "12,34\n" * 50
    write("tiny", rows), write("big.txt", rows), write("big.csv", rows)
    write("named.csv", "id,n\n" + rows)
    write("reads.fq", "".join(f"@r{number}\nACGT\n+\nIIII\n" for number in range(50)))


def events(maps=EVEN, reduces=(0.1,), hottest=0.01, spilled=0):
    """Each of `maps` is a source, its size and its seconds."""
    yield JobStarted("job", 0)
    now = 0
    for phase, tasks in ("map", maps), ("reduce", [("part", MIB, time) for time in reduces]):
        if phase == "reduce":
            yield Partitioned([1 / len(tasks)] * len(tasks), [KeyShare("the", hottest)], now)
        yield PhaseStarted(phase, len(tasks), WORKERS, now)
        free = [now] * WORKERS
        for number, (source, size, seconds) in enumerate(tasks):
            slot = free.index(min(free))
            yield TaskStarted(Task(phase, number), 0, slot, source, free[slot])
            free[slot] += seconds
            yield TaskFinished(Task(phase, number), 0, size, size, {}, free[slot])
        now = max(free)
        yield Progress(phase, 1.0, 0, len(tasks), [], spilled, {}, now)


def history_of(*steps):
    history = History()
    for step in steps:
        for event in step:
            history.add(event)
    return history


@pytest.mark.parametrize(
    ("shape", "settings", "expected"),
    [
        ({"reduces": [9]}, {}, "--reducers auto; `aiomr check`"),
        ({"reduces": [9], "hottest": 0.95}, {}, "the key 'the' is about 95%"),
        ({"reduces": [9, 1, 1, 1], "hottest": 0.7}, {"reducers": 4}, "the key 'the'"),
        ({"spilled": GIB}, {}, "--memory"),
        ({"maps": [("tiny", 90, 0.02)] * 999}, {}, "--pack-files"),
        ({"maps": [("tiny", 400_000, 2.5)] * 12}, {}, "slow to start"),
        ({"maps": [("big.txt", 80 * MIB, 9)]}, {"split_size": None}, "try --split-size 10M"),
        ({"maps": [("big.txt", 30 * MIB, 9)]}, {"protocol": object}, "-D mapreduce.job.maps=8"),
    ],
)
def test_what_cost_time_gets_one_hint(shape, settings, expected):
    (hint,) = hints(history_of(events(**shape)), [Job(**settings)])
    assert expected in hint


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ({}, {}),
        ({"reduces": [0.9]}, {}),
        ({"reduces": [9]}, {"reducers": "auto"}),
        ({"reduces": [9], "maps": EVEN * 100}, {}),
        ({"reduces": [9] * 4, "hottest": 0.2}, {"reducers": 4}),
        ({"spilled": 10 * MIB}, {}),
        ({"maps": [("tiny", 90, 0.002)] * 99}, {}),
        ({"maps": [("tiny", 90, 0.02)] * 999}, {"header": True}),
        ({"maps": [("tiny", 400_000, 2.5)] * 12}, {"mapper": "py:model:score"}),
        ({"maps": [("big.csv", 80 * MIB, 0.5)]}, {}),
        ({"maps": [("named.csv", 80 * MIB, 9)]}, {}),  # It was told of --header at the start.
        ({"maps": [("named.csv", 90, 0.02)] * 999}, {}),
        ({"maps": [("reads.fq", 30 * MIB, 9)]}, {"protocol": object}),
        ({"maps": [("stdin, bytes 0 to 9 of its text", MIB, 9)]}, {}),
    ],
)
def test_what_cost_little_or_has_no_cure_gets_none(shape, settings):
    assert hints(history_of(events(**shape)), [Job(**settings)]) == []


def test_a_chain_is_summed_up_by_step():
    lines = summary(history_of(events(), events(reduces=[9])), [Job(), Job()])
    assert lines[0] == "aiomr: done in 11.1 s"
    assert lines[4].split()[:5] == ["step", "2", "reduce", "9.0", "s"]
    assert lines[5].startswith("  hint: in step 2, one reducer")


def test_a_long_jobs_samples_are_bounded_and_cover_it():
    usage = Usage()
    for second in range(1, 2001):
        usage.sample(second, ())
    times = [sample.at for sample in usage.samples]
    assert len(times) <= MOST_SAMPLES and times[-1] == 2000
    assert max(after - before for before, after in zip([0, *times], times, strict=False)) < 30

"""Says where a job's time went, and what would have saved some."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.cli.display.history import History, PhaseHistory, Step
from aiostream_mr.cli.terminal import count_text, duration_text, size_text
from aiostream_mr.job import Job
from aiostream_mr.references import is_function

# Advice must stand to save both this long and this share of the job.
LEAST_SECONDS, LEAST_SHARE = 1.0, 0.15
SPILL_BYTES_PER_SECOND = 300 * MIB  # A guess at writing a spill and reading it back.
TINY_BYTES, MANY_FILES = 256 * KIB, 50
SLOW_START_SECONDS = 0.3
OVERSIZED = 1.3  # Times a slot's fair share of the input.


class Advice(NamedTuple):
    seconds: float  # What it might save.
    text: str


def summary(history: History, jobs: Sequence[Job]) -> list[str]:
    lines = [f"aiomr: done in {duration_text(history.now)}"]
    for step in history.steps:
        label = f"step {step.number} " if len(jobs) > 1 else ""
        lines += (f"  {label}{_phase_line(phase)}" for phase in step.phases.values())
        other = step.seconds - sum(phase.seconds for phase in step.phases.values())
        if other >= LEAST_SECONDS:
            work = "planning splits and partitions"
            lines.append(f"  {label}{'other':<7}{duration_text(other):>7}  {work}")
        if step.spilled_bytes:
            lines.append(f"  {label}spilled {size_text(step.spilled_bytes)} to disk")
    return [*lines, *(f"  hint: {text}" for text in hints(history, jobs))]


def hints(history: History, jobs: Sequence[Job]) -> list[str]:
    return [
        f"in step {step.number}, {found.text}" if len(jobs) > 1 else found.text
        for step in history.steps
        for found in advice(step, jobs[step.number - 1])
        if found.seconds >= max(LEAST_SECONDS, LEAST_SHARE * history.now)
    ]


def advice(step: Step, job: Job) -> list[Advice]:
    """Return what might have saved time, the largest saving first."""
    found = [*_spills(step)]
    if phase := step.phases.get("map"):
        found += [*_tiny_files(phase, job), *_few_splits(phase, job)]
    if phase := step.phases.get("reduce"):
        found += _uneven_reduce(step, phase, job)
    return sorted(found, reverse=True)


def _phase_line(phase: PhaseHistory) -> str:
    return (
        f"{phase.name:<7}{duration_text(phase.seconds):>7}  {count_text(phase.tasks_done, 'task')}"
        f", {size_text(phase.bytes_in)} in, {size_text(phase.bytes_out)} out"
    )


def _uneven_reduce(step: Step, phase: PhaseHistory, job: Job) -> Iterator[Advice]:
    keys = step.partitioned.largest_keys if step.partitioned else []
    hottest = max(keys, key=lambda key: key.share, default=None)
    busy = sum(span.seconds for span in phase.spans)
    # No number of reducers gets below the time that the largest key takes.
    floor = busy * max(1 / phase.workers, hottest.share if hottest else 0)
    if hottest:
        yield Advice(
            min(phase.idle_seconds, floor - busy / phase.workers),
            f"the key {hottest.key!r} is about {hottest.share:.0%} of the reducers' work, and a "
            "key cannot be shared out. Shrink it with a combiner, or split it in the mapper.",
        )
    if phase.tasks == 1 and job.reducers == 1:
        flag = f"-numReduceTasks {phase.workers}" if job.protocol else "--reducers auto"
        yield Advice(
            busy - floor,
            f"one reducer ran alone for {duration_text(busy)}. If it handles each key "
            f"independently, use {flag}; `aiomr check` tests that.",
        )


def _spills(step: Step) -> Iterator[Advice]:
    yield Advice(
        min(step.seconds, step.spilled_bytes / SPILL_BYTES_PER_SECOND),
        f"{size_text(step.spilled_bytes)} went to disk and back. A larger --memory would keep "
        "more of it in RAM.",
    )


def _tiny_files(phase: PhaseHistory, job: Job) -> Iterator[Advice]:
    """A file is tiny if it is small, or if its task read so little that it was mostly starting."""
    done = (span for span in phase.spans if span.outcome == "done" and not _is_cut(span.source))
    tiny = [span for span in done if span.bytes_in < max(TINY_BYTES, span.seconds * MIB)]
    if len(tiny) <= phase.workers or job.pack_files or job.header or job.protocol:
        return
    # The quickest of them shows what starting a task costs.
    start_seconds = sorted(span.seconds for span in tiny)[len(tiny) // 10]
    is_slow = start_seconds >= SLOW_START_SECONDS
    if is_slow and is_function(job.mapper):  # Its workers started only once.
        return
    if (is_slow or len(tiny) >= MANY_FILES) and all(
        _is_free_to_cut(job, span.source) for span in (tiny[0], tiny[-1])
    ):
        yield Advice(
            start_seconds * (len(tiny) / phase.workers - 1),
            f"{len(tiny):,} small files each took a task of their own. If the mapper "
            f"{'is slow to start and ' * is_slow}does not need to know its file, use --pack-files.",
        )


def _few_splits(phase: PhaseHistory, job: Job) -> Iterator[Advice]:
    slowest = max(phase.spans, key=lambda span: span.seconds, default=None)
    fair_bytes = phase.bytes_in / phase.workers
    if not slowest or slowest.bytes_in <= max(OVERSIZED * fair_bytes, KIB):
        return
    size = max(1, int(fair_bytes / 2 / KIB))
    flag = f"--split-size {size}K" if size < KIB else f"--split-size {size // KIB}M"
    # A stream's pace is set by whatever writes or decodes it.
    if slowest.source.endswith(" of its text") or phase.idle_seconds < LEAST_SECONDS:
        return
    if not _is_free_to_cut(job, slowest.source):
        return
    flag = f"-D mapreduce.job.maps={2 * phase.workers}" if job.protocol else flag
    yield Advice(
        phase.idle_seconds,
        f"too few splits: one task spent {duration_text(slowest.seconds)} on {slowest.source} "
        f"while other workers were idle. If the mapper treats each record alone, try {flag}.",
    )


def _is_free_to_cut(job: Job, source: str) -> bool:
    from aiostream_mr.input.advice import natural_layout

    layout = natural_layout(job, re.sub(r", bytes \d+ to \d+$", "", source))
    if layout is None or layout.stays_whole:
        return False
    return not job.protocol or layout.is_line_by_line  # Hadoop's rules cut at any line end.


def _is_cut(source: str) -> bool:
    return bool(re.search(r", bytes \d+ to \d+( of its text)?$", source))

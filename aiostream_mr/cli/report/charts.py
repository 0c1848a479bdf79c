"""The report's charts, as SVG. Positions across are percentages, so they fit any window."""

import html
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from aiostream_mr.cli.terminal import count_text, duration_text, printable, size_text

Facts = dict[str, Any]
MOST_BARS = 600
CHART_HEIGHT, BAR_HEIGHT = 110, 240


def text(value: object) -> str:
    return html.escape(printable(str(value)))


def timeline(attempts: Sequence[Facts], seconds: float) -> str:
    slots = 1 + max(attempt["slot"] for attempt in attempts)
    row = max(3, min(26, 420 // slots))
    grain = seconds * slots / MOST_BARS if len(attempts) > MOST_BARS else 0
    shapes = []
    # Failures come last, so that nothing covers them.
    for group in sorted(_neighbours(attempts, grain), key=lambda g: g[0]["outcome"] == "failed"):
        first, length = group[0], _end(group[-1]) - group[0]["start"]
        shapes.append(
            f'<rect class="{_kind(first)}" x="{first["start"] / seconds:.2%}" '
            f'y="{first["slot"] * row}" width="{max(length / seconds, 0.002):.2%}" '
            f'height="{row - 1 - row // 10}"><title>{text(_caption(group))}</title></rect>'
        )
    labelled = range(0, slots, math.ceil(16 / row))
    labels = [((slot + 0.5) * row, f"slot {slot}") for slot in labelled]
    return _chart("Tasks by slot", slots * row, labels, _time_ticks(seconds), "".join(shapes))


def _end(attempt: Facts) -> float:
    return float(attempt["start"] + attempt["seconds"])


def _kind(attempt: Facts) -> str:
    is_done = attempt["outcome"] == "done"
    return str(attempt["task"].partition("-")[0] if is_done else attempt["outcome"])


def _neighbours(attempts: Sequence[Facts], grain: float) -> list[list[Facts]]:
    """Group like attempts in a slot that end within `grain` of the first one's start."""
    groups: list[list[Facts]] = []
    latest: dict[tuple[int, str], list[Facts]] = {}
    for attempt in attempts:
        lane = attempt["slot"], _kind(attempt)
        if lane not in latest or _end(attempt) - latest[lane][0]["start"] >= grain:
            latest[lane] = []
            groups.append(latest[lane])
        latest[lane].append(attempt)
    return groups


def _caption(group: list[Facts]) -> str:
    first = group[0]
    if len(group) > 1:
        return f"{len(group)} attempts {first['outcome']}, {first['task']} to {group[-1]['task']}"
    outcome = first["reason"] or f"{first['outcome']}, {size_text(first['bytes_in'])} in"
    return f"{first['task']}, {duration_text(first['seconds'])}: {outcome}\n{first['source'][:120]}"


def over_time(
    samples: Sequence[Facts], field: str, top: float, seconds: float, label: Callable[[float], str]
) -> str:
    """Each sample stands for the time since the one before."""
    path = "".join(
        f"V{100 - 100 * min(1, sample[field] / top):.1f}H{1000 * sample['at'] / seconds:.1f}"
        for sample in samples
    )
    area = (
        f'<svg viewBox="0 0 1000 100" preserveAspectRatio="none" height="{CHART_HEIGHT}">'
        f'<path class="{field}" d="M0 100{path}V100"/></svg>'
    )
    return _chart(field, CHART_HEIGHT, _levels(top, label), _time_ticks(seconds), area)


def partitions(sizes: Sequence[float], label: Callable[[float], str]) -> str:
    """With very many, each bar is the largest of its neighbours, so that skew still shows."""
    stride, top = math.ceil(len(sizes) / 200), max(sizes) or 1
    starts = range(0, len(sizes), stride)
    width = 1 / max(len(starts), 4)
    shapes = []
    for place, start in enumerate(starts):
        size, number = max((sizes[n], n) for n in range(start, min(start + stride, len(sizes))))
        height = max(1, BAR_HEIGHT * size / top)
        shapes.append(
            f'<rect class="reduce" x="{(place + 0.1) * width:.2%}" width="{0.8 * width:.2%}" '
            f'y="{BAR_HEIGHT - height:.1f}" height="{height:.1f}">'
            f"<title>partition {number}: {label(size)}</title></rect>"
        )
    named = range(0, len(starts), math.ceil(len(starts) / 8))
    ticks = [((place + 0.5) * width, str(starts[place])) for place in named]
    name = count_text(len(sizes), "partition")
    return _chart(
        name, BAR_HEIGHT, _levels(top, label, BAR_HEIGHT), ticks, "".join(shapes), has_grid=False
    )


def _levels(
    top: float, label: Callable[[float], str], height: int = CHART_HEIGHT
) -> list[tuple[float, str]]:
    return [(height * (1 - share), label(top * share)) for share in (0, 0.5, 1)]


def _time_ticks(seconds: float) -> list[tuple[float, str]]:
    step = next(step for step in _round_steps() if seconds / step <= 8)
    moments = (index * step for index in range(int(seconds / step) + 1))
    return [(at / seconds, f"{at:.3g} s" if at < 60 else duration_text(at)) for at in moments]


def _round_steps() -> Iterator[float]:
    yield from (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800)
    yield from (3600 * 2**power for power in range(32))


def _chart(
    name: str,
    height: int,
    levels: Sequence[tuple[float, str]],
    ticks: Sequence[tuple[float, str]],
    shapes: str,
    has_grid: bool = True,
) -> str:
    marks = [f'<text x="-8" y="{y + 4:.0f}" text-anchor="end">{name}</text>' for y, name in levels]
    for x, label in ticks:
        marks.append(f'<text x="{x:.2%}" y="{height + 17}" text-anchor="middle">{label}</text>')
        if has_grid:
            marks.append(f'<line x1="{x:.2%}" x2="{x:.2%}" y2="{height + 3}"/>')
    return (
        f'<div class="chart"><svg role="img" aria-label="{name}" width="100%" height="{height}">'
        f"{''.join(marks)}{shapes}</svg></div>"
    )

"""Prints results, and saves them as JSON."""

import json
import platform
import statistics
from pathlib import Path
from typing import NamedTuple

from bench.contenders import AIOMR, Case
from bench.measure import CPUS, Usage, summarise

MACHINE = f"{len(CPUS)} cores, {platform.platform()}, Python {platform.python_version()}"


class Result(NamedTuple):
    case: Case
    input_bytes: int
    runs: dict[str, list[Usage]]  # One for each round
    floor_seconds: float | None

    @property
    def usages(self) -> dict[str, Usage]:
        return {name: summarise(runs) for name, runs in self.runs.items()}

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in self.usages if name != AIOMR.name]
        return min(peers, key=lambda name: self.usages[name].wall_seconds, default=None)

    @property
    def ratios(self) -> list[float]:
        """One for each round: a machine's speed drifts, so only neighbouring runs compare."""
        if self.best_peer is None or AIOMR.name not in self.runs:
            return []
        pairs = zip(self.runs[self.best_peer], self.runs[AIOMR.name], strict=True)
        return [peer.wall_seconds / ours.wall_seconds for peer, ours in pairs]

    @property
    def ratio(self) -> float | None:
        return statistics.median(self.ratios) if self.ratios else None


def mib(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"


def print_result(result: Result) -> None:
    print(f"\n{result.case.name} ({mib(result.input_bytes)})")
    for name, usage in result.usages.items():
        row = f"  {name:<14}{usage.wall_seconds:8.3f} s wall{usage.cpu_seconds:8.2f} s CPU"
        if usage.peak_rss_bytes is not None:
            row += f"{mib(usage.peak_rss_bytes):>11} peak RSS"
        if usage.peak_scratch_bytes is not None:
            row += f"{mib(usage.peak_scratch_bytes):>11} scratch"
        print(row)
    if result.floor_seconds is not None:
        print(f"  {'floor':<14}{result.floor_seconds:8.3f} s")
    if ratios := result.ratios:
        verdict = f"  {result.ratio:.2f}x the speed of {result.best_peer}"
        if len(ratios) > 1:
            verdict += f" ({min(ratios):.2f} to {max(ratios):.2f}x in {len(ratios)} rounds)"
        if target := result.case.target:
            verdict += f"; target {target:g}x {'met' if result.ratio >= target else 'MISSED'}"
        print(verdict)


def print_mean(name: str, results: list[Result]) -> None:
    if ratios := [result.ratio for result in results if result.ratio]:
        mean = statistics.geometric_mean(ratios)
        print(f"\n{name}: {mean:.2f}x, the geometric mean of {len(ratios)}")


def print_scaling(results: list[Result]) -> None:
    """Print aiomr's speed-up for the cases that were run on several core counts."""
    curves: dict[str, dict[int, float]] = {}
    for result in results:
        case, usages = result.case, result.usages
        if case.cores and AIOMR.name in usages:
            curve = curves.setdefault(case.name.partition("@")[0], {})
            curve[case.cores] = usages[AIOMR.name].wall_seconds
    for name, curve in curves.items():
        points = (f"{curve[min(curve)] / wall:.2f}x on {cores}" for cores, wall in curve.items())
        print(f"\n{name}, speed-up by cores: {', '.join(points)}")


def write_json(path: Path, results: list[Result], **settings: float | str | None) -> None:
    cases = {
        result.case.name: {
            "input_bytes": result.input_bytes,
            "contenders": {name: usage._asdict() for name, usage in result.usages.items()},
            "floor_seconds": result.floor_seconds,
            "best_peer": result.best_peer,
            "ratio": result.ratio,
            "round_ratios": result.ratios,
            "target": result.case.target,
        }
        for result in results
    }
    path.write_text(json.dumps({"machine": MACHINE, **settings, "cases": cases}, indent=2) + "\n")

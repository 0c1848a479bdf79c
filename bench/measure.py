"""Runs commands and measures them."""

import contextlib
import gzip
import hashlib
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from bench import BenchError
from bench.contenders import Case, Place, big_sort, pipeline, quote, read

if hasattr(os, "sched_getaffinity"):
    CPUS = sorted(os.sched_getaffinity(0))
else:
    CPUS = list(range(os.cpu_count() or 1))
# Either would slow the peers' Python scripts, or aiomr's start, for no reason of their own.
UNSET = ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")
ENVIRONMENT = {name: os.environ[name] for name in os.environ.keys() - UNSET} | {"LC_ALL": "C"}
SAMPLE_SECONDS = 0.02


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float  # With all descendants
    peak_rss_bytes: int | None  # Of the top process alone
    peak_scratch_bytes: int | None


class Peaks(threading.Thread):
    """Samples a process's memory and scratch use through Linux's /proc."""

    def __init__(self, pid: int, scratch: Path) -> None:
        super().__init__(daemon=True)
        self.process, self.scratch = Path(f"/proc/{pid}"), scratch
        self.rss_bytes: int | None = None
        self.scratch_bytes: int | None = None
        self.finished = threading.Event()

    def run(self) -> None:
        while not self.finished.wait(SAMPLE_SECONDS):
            with contextlib.suppress(OSError):  # The process may be exiting.
                # VmHWM restarts at exec, while ru_maxrss would include the harness's own peak.
                if peak := re.search(r"VmHWM:\s*(\d+)", (self.process / "status").read_text()):
                    self.rss_bytes = int(peak[1]) * 1024
                self.scratch_bytes = max(self.scratch_bytes or 0, self.scratch_in_use())

    def scratch_in_use(self) -> int:
        # Open descriptors reveal the files that were unlinked.
        sizes = {}
        for path in (*self.scratch.rglob("*"), *(self.process / "fd").iterdir()):
            with contextlib.suppress(OSError):
                if path.resolve().is_relative_to(self.scratch):
                    status = path.stat()
                    sizes[status.st_ino] = status.st_blocks * 512
        return sum(sizes.values())


def execute(command: str, watched_scratch: Path | None = None) -> Usage:
    with tempfile.TemporaryFile("a+b") as stderr:
        before, started = os.times(), time.perf_counter()
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            env=ENVIRONMENT,
        ) as process:
            peaks = Peaks(process.pid, watched_scratch or Path())
            if watched_scratch:
                peaks.start()
        wall, after = time.perf_counter() - started, os.times()
        peaks.finished.set()
        if process.returncode:
            stderr.seek(0)
            tail = stderr.read()[-2000:].decode(errors="replace")
            raise BenchError(f"status {process.returncode} from: {command}\n{tail}".rstrip())
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    return Usage(wall, cpu, peaks.rss_bytes, peaks.scratch_bytes)


def digest(case: Case, output: Path) -> str:
    """Hash a peer's file, or aiomr's parts decompressed and end to end."""
    hashed = hashlib.sha1()
    paths = sorted(output.glob("part-*")) if output.is_dir() else [output]
    if case.hadoop and case.reducers != "0":
        # A merge by key undoes the hashing, and keeps the order within each key.
        merged = output.with_name("merged")
        execute(f"sort -m -s -t$'\\t' -k1,1 {' '.join(map(quote, paths))} > {quote(merged)}")
        paths = [merged]
    for path in paths:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            while block := file.read(2**20):
                hashed.update(block)
    return hashed.hexdigest()


def clear(place: Place) -> None:
    shutil.rmtree(place.output.parent, ignore_errors=True)
    place.scratch.mkdir(parents=True)


def run_yesterday(command: str, place: Place) -> None:
    """Run the job without its last file, which a hidden name leaves out."""
    last = max(place.input.iterdir())
    hidden = last.rename(last.with_name(f".{last.name}"))
    try:
        execute(command)
    finally:
        hidden.rename(last)
    shutil.rmtree(place.output)


def summarise(runs: list[Usage]) -> Usage:
    """Take the median of the times and the worst of the peaks."""
    walls, cpus, *peaks = zip(*runs, strict=True)
    rss, scratch = (max((p for p in peak if p is not None), default=None) for peak in peaks)
    return Usage(statistics.median(walls), statistics.median(cpus), rss, scratch)


def race(case: Case, place: Place, commands: dict[str, str], rounds: int) -> dict[str, list[Usage]]:
    """Run the commands back to back in each round, and check every output."""
    runs: dict[str, list[Usage]] = {name: [] for name in commands}
    order, expected = deque(commands.items()), None
    for _ in range(max(rounds, case.least_repeats)):
        for name, command in order:
            clear(place)
            if case.cached and "--cache" in command:
                run_yesterday(command, place)
            runs[name].append(execute(command, place.scratch if case.memory else None))
            found = digest(case, place.output)
            expected = expected or found
            if found != expected:
                raise BenchError(
                    f"the output of {name} differs from the first output of"
                    f" {next(iter(commands))}. --print shows their commands."
                )
        order.rotate(-1)  # So that drift within a round favours no one.
    return runs


def floor_seconds(case: Case, place: Place) -> float:
    """Return the CPU time of the mapper and the reducer, each run alone, over the cores."""
    clear(place)
    shuffled = quote(place.output)
    execute(f"{pipeline(read(case, place), case.mapper, big_sort(case, place))} > {shuffled}")
    stages = f"{case.mapper} < {quote(place.input)}", f"{case.reducer} < {shuffled}"
    return sum(execute(stage).cpu_seconds for stage in stages) / place.cores

"""Samples the CPU and memory of the engine and its tasks."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

MOST_SAMPLES = 600
LEAST_GAP_SECONDS = 0.2  # CPU time comes in ticks, so shorter gaps give noise.
REST_FACTOR = 100  # Sampling takes at most one part in this many of the loop's time.


class Sample(NamedTuple):
    at: float
    cores: float  # Busy on average since the sample before.
    memory_bytes: int  # Resident, summed over processes.


class Usage:
    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.latest: Sample | None = None
        self.cpu_seconds, self.peak_bytes = 0.0, 0
        self._cpu_before = _own_cpu_seconds()
        self._due = self._spacing = 0.0

    def sample_if_due(self, at: float, sessions: Collection[int]) -> None:
        if at >= max(self._due, LEAST_GAP_SECONDS):
            self.sample(at, sessions)

    def sample(self, at: float, sessions: Collection[int]) -> None:
        import psutil

        began = time.thread_time()
        # Ours first: a child reaped meanwhile is then missed for a moment, not counted twice.
        cpu, memory = _own_cpu_seconds() - self._cpu_before, psutil.Process().memory_info().rss
        for pid in psutil.pids() if sessions else ():
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) in sessions:
                    process = psutil.Process(pid)
                    cpu += sum(process.cpu_times()[:4])
                    memory += process.memory_info().rss
        gap = max(at - (self.latest.at if self.latest else 0), LEAST_GAP_SECONDS)
        # Time that one sample missed turns up in the next.
        cores = min(max(0, cpu - self.cpu_seconds) / gap, os.cpu_count() or 1)
        self.latest = Sample(at, cores, memory)
        self.cpu_seconds = max(self.cpu_seconds, cpu)
        self.peak_bytes = max(self.peak_bytes, memory)
        self._due = at + max(LEAST_GAP_SECONDS, REST_FACTOR * (time.thread_time() - began))
        self._keep(self.latest)

    def _keep(self, sample: Sample) -> None:
        """Hold a bounded number, by merging neighbours more and more as the job goes on."""
        samples = self.samples
        if len(samples) > 1 and samples[-1].at - samples[-2].at < self._spacing:
            sample = _merged(samples[-2].at, samples.pop(), sample)
        samples.append(sample)
        if len(samples) > MOST_SAMPLES:
            self._spacing, self.samples = 3 * sample.at / MOST_SAMPLES, []
            for old in samples:
                self._keep(old)


def _merged(start: float, first: Sample, second: Sample) -> Sample:
    cpu = first.cores * (first.at - start) + second.cores * (second.at - first.at)
    memory = max(first.memory_bytes, second.memory_bytes)
    return Sample(second.at, cpu / (second.at - start), memory)


def _own_cpu_seconds() -> float:
    """Includes the children that have been reaped."""
    return sum(os.times()[:4])

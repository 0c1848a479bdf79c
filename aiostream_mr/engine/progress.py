"""Adds up what tasks have done, and tells how far the current phase has come."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from aiostream_mr.engine.attempt import Attempt, TaskResult, TaskSpec
from aiostream_mr.engine.event_sink import EventSink
from aiostream_mr.events import (
    Phase,
    PhaseStarted,
    Progress,
    RunningTask,
    Task,
    TaskFinished,
    nested,
)
from aiostream_mr.input.contents import decoded_bytes
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.shuffle.runs import RunStore

TICK_SECONDS = 0.25


class Load(NamedTuple):
    weight: float  # A task's part of the phase's total.
    bytes_in: float  # About how much it will read.


def load_of(item: Split | Stream) -> Load:
    if isinstance(item, Stream):
        size = decoded_bytes(item.file)
    else:
        size = sum(decoded_bytes(piece.file, piece.length) for piece in item.pieces)
    return Load(size + 1, size)


class ProgressTracker:
    def __init__(self, events: EventSink, store: RunStore) -> None:
        self._events, self._store = events, store
        self.counters: Counter[tuple[str, str]] = Counter()  # Of accepted attempts.
        self.running: list[Attempt] = []
        self.loads: dict[tuple[int, int], Load] = {}  # Of unfinished tasks, by their place.
        self._attempts: Counter[Task] = Counter()

    def begin(self, phase: Phase, tasks: int | None, workers: int, weight: float | None) -> None:
        self._phase, self._total_weight, self._done_weight = phase, weight, 0.0
        self._done_tasks = self._bytes_in = self.bytes_out = 0
        self.loads.clear()
        self._events.tell(PhaseStarted(phase, tasks, workers, self._events.now))

    def next_attempt(self, task: Task) -> int:
        self._attempts[task] += 1
        return self._attempts[task] - 1

    @contextmanager
    def showing(self, attempt: Attempt) -> Iterator[None]:
        shown = [] if attempt.spec.is_silent else self.running
        shown.append(attempt)
        try:
            yield
        finally:
            shown.remove(attempt)

    def finish(self, spec: TaskSpec, result: TaskResult) -> None:
        self._attempts.pop(spec.task, None)
        self._done_weight += self.loads.pop(spec.place, Load(0, 0)).weight
        self._done_tasks += 1
        self._bytes_in += result.bytes_in
        self.bytes_out += result.bytes_out
        self.counters.update(result.counters)
        facts = result.attempt, result.bytes_in, result.bytes_out, nested(result.counters)
        now = self._events.now
        self._events.tell(TaskFinished(spec.task, *facts, now, result.is_reused, result.worker))

    async def tick(self) -> None:
        while self._events.is_heard:
            await asyncio.sleep(TICK_SECONDS)
            self.tell()

    def tell(self, is_over: bool = False) -> None:
        if not self._events.is_heard:
            return
        counters, weight, bytes_in = self.counters.copy(), self._done_weight, self._bytes_in
        # Of rivals at one task, the one that is ahead counts.
        ahead = sorted(self.running, key=lambda attempt: attempt.bytes_in)
        for attempt in {attempt.task: attempt for attempt in ahead}.values():
            if load := self.loads.get(attempt.spec.place):
                weight += load.weight * min(1.0, attempt.bytes_in / (load.bytes_in + 1))
            bytes_in += attempt.bytes_in
            counters.update(attempt.counters)
        running = [
            RunningTask(
                each.task,
                each.number,
                each.bytes_in,
                each.supervision.status,
                list(each.supervision.pids),
                each.worker,
            )
            for each in self.running
        ]
        fraction = min(0.99, weight / self._total_weight) if self._total_weight else None
        facts = bytes_in, self._done_tasks, running, self._store.spilled_bytes, nested(counters)
        self._events.tell(
            Progress(self._phase, 1.0 if is_over else fraction, *facts, self._events.now)
        )

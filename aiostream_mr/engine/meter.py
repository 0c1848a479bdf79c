"""Tells how far the current phase has come."""

import asyncio
from typing import NamedTuple

from aiostream_mr.engine.announcer import Announcer
from aiostream_mr.engine.dispatcher import Dispatcher
from aiostream_mr.events import Phase, Progress, RunningTask, nested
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
        size = sum(piece.length or decoded_bytes(piece.file) for piece in item.pieces)
    return Load(size + 1, size)


class Meter:
    def __init__(self, dispatcher: Dispatcher, store: RunStore, announcer: Announcer) -> None:
        self._dispatcher, self._store, self._announcer = dispatcher, store, announcer
        self.begin("map", None)

    def begin(self, phase: Phase, total_weight: float | None) -> None:
        self._phase, self._total = phase, total_weight
        self.loads: dict[tuple[int, int], Load] = {}  # Of unfinished tasks, by their place.
        self._done_weight = 0.0
        self._done_tasks = self.done_bytes = 0

    def finish(self, place: tuple[int, int], bytes_in: int) -> None:
        self._done_weight += self.loads.pop(place, Load(0, 0)).weight
        self._done_tasks += 1
        self.done_bytes += bytes_in

    async def tick(self) -> None:
        while self._announcer.is_heard:
            await asyncio.sleep(TICK_SECONDS)
            self.tell()

    def tell(self, is_over: bool = False) -> None:
        if not self._announcer.is_heard:
            return
        counters, running = self._dispatcher.counters.copy(), []
        # Of rivals at one task, the one that is ahead counts.
        ahead = sorted(self._dispatcher.live, key=lambda attempt: attempt.bytes_in)
        weight, bytes_in = self._done_weight, self.done_bytes
        for attempt in {attempt.task: attempt for attempt in ahead}.values():
            if load := self.loads.get(attempt.work.place):
                weight += load.weight * min(1.0, attempt.bytes_in / (load.bytes_in + 1))
            bytes_in += attempt.bytes_in
            counters.update(attempt.counters)
        for attempt in self._dispatcher.live:
            status, pids = attempt.supervision.status, attempt.supervision.pids
            running.append(
                RunningTask(
                    attempt.task, attempt.number, attempt.bytes_in, status, pids, attempt.worker
                )
            )
        fraction = min(0.99, weight / self._total) if self._total else None
        self._announcer.tell(
            Progress(
                self._phase,
                1.0 if is_over else fraction,
                bytes_in,
                self._done_tasks,
                running,
                self._store.spilled_bytes,
                nested(counters),
                self._announcer.now,
            )
        )

"""A source of blocks with its stages, and the pump that moves the blocks into a sink."""

import threading
import time
from collections.abc import Awaitable, Callable, Generator
from itertools import takewhile
from typing import Generic, Literal, TypeVar

from aiostream_mr.blocks import Feed, FileBlock, data_of
from aiostream_mr.flow.steps import offload

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")

STEP_SECONDS = 0.05  # After this long in the pool, a pump lets others have a turn.


class Sink:
    """Hands each block to a function. A subclass may push back instead."""

    is_closed = False  # It has stopped reading, and drops what it is given.

    def __init__(self, take: Callable[[memoryview], object] = lambda _: None) -> None:
        self._take = take

    def write(self, block: memoryview | FileBlock) -> bool:
        """Take a block, in the pool. False means that `drain` must be awaited before the next."""
        self._take(data_of(block))
        return True

    async def drain(self) -> None:
        """Finish taking the last block, on the loop."""


async def pump(blocks: Feed, sink: Sink, stop: threading.Event | None = None) -> None:
    """Move blocks until they end, or until NOTHING_YET comes. Cancelling sets stop."""

    def step() -> Literal["done", "full", "more"]:
        deadline = time.monotonic() + STEP_SECONDS
        while block := next(blocks, None):
            if not sink.write(block):
                return "full"
            if time.monotonic() > deadline:
                return "more"
        return "done"

    while (state := await offload(step, stop.set if stop else None)) != "done":
        if state == "full":
            await sink.drain()


class Flow(Generic[T_co]):
    """Nothing runs until `into` is awaited, which may be done once."""

    def __init__(self, run: Callable[[Callable[[T_co], Feed], Sink], Awaitable[None]]) -> None:
        """run applies the stages that it is given to its source, and pumps them into the sink."""
        self._run = run

    @staticmethod
    def of(source: T, stop: threading.Event) -> "Flow[T]":
        """The source is pulled in the pool. Its long steps must look at stop."""

        async def run(stages: Callable[[T], Feed], sink: Sink) -> None:
            blocks = stages(source)
            try:
                await pump(takewhile(lambda _: not sink.is_closed, blocks), sink, stop)
            finally:
                for feed in (blocks, source):
                    if isinstance(feed, Generator):
                        feed.close()

        return Flow(run)

    def through(self, stage: Callable[[T_co], U]) -> "Flow[U]":
        """Return this flow with one more stage at its end."""

        def run(later_stages: Callable[[U], Feed], sink: Sink) -> Awaitable[None]:
            return self._run(lambda source: later_stages(stage(source)), sink)

        return Flow(run)

    async def into(self: "Flow[Feed]", sink: Sink) -> None:
        await self._run(iter, sink)

"""Sends the parts, in order, to one consumer such as stdout."""

import asyncio
import os
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import partial
from typing import BinaryIO, Self

from aiostream_mr.blocks import BLOCK_BYTES, Feed, FileBlock, data_of
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.steps import offload
from aiostream_mr.formats.lines import at_most
from aiostream_mr.formats.record_ends_kernel import copy_into
from aiostream_mr.output.base import Output
from aiostream_mr.output.stdout import Stdout
from aiostream_mr.shuffle.budget import allocate
from aiostream_mr.storage.local import read_blocks
from aiostream_mr.storage.scratch import Scratch


class OrderedOutput(Output):
    """The part whose turn it is flows straight through. The others wait in memory, as far as
    `held_bytes` allows, and then in scratch files.

    With `holds_back`, every part waits until it is accepted, since it may yet be written again.
    """

    is_ordered = True

    def __init__(
        self, consumer: Sink | None, scratch: Scratch, holds_back: bool, held_bytes: int = 0
    ) -> None:
        self._consumer, self.scratch, self._holds_back = consumer, scratch, holds_back
        self._turn, self._turns = 0, defaultdict[int, asyncio.Event](asyncio.Event)
        self._held_bytes, self._spare = held_bytes, list[memoryview]()
        self._held: dict[str, tuple[memoryview, int]] = {}  # A buffer, and its filled length.
        self._waiting: dict[str, BinaryIO] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for attempt in list(self._waiting):
            self.reject(attempt)
        self._cleanup.close()

    @property
    def consumer(self) -> Sink:
        if self._consumer is None:
            self._consumer = Stdout(self._cleanup)
        return self._consumer

    def may_flow(self, task: Task) -> bool:
        return self._turn == task.number and not self._holds_back

    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None:
        await part.into(self.consumer if self.may_flow(task) else _EarlyPart(self, attempt, task))
        if file := self._waiting.get(attempt):
            await offload(file.close)

    def keep(self, attempt: str, block: memoryview) -> None:
        if attempt not in self._waiting:
            if len(block) <= self._held_bytes and self._hold(attempt, block):
                return
            self._waiting[attempt] = open(self.scratch.new_path(), "xb")  # noqa: SIM115
        self._waiting[attempt].write(block)

    def _hold(self, attempt: str, block: memoryview) -> bool:
        if attempt not in self._held:
            try:
                self._held[attempt] = self._spare.pop(), 0
            except IndexError:
                self._held[attempt] = allocate(self._held_bytes), 0
        buffer, filled = self._held[attempt]
        if fits := filled + len(block) <= len(buffer):
            self._held[attempt] = buffer, copy_into(buffer, filled, block)
        return fits

    async def send_kept(self, attempt: str) -> None:
        if held := self._held.pop(attempt, None):
            blocks = at_most(BLOCK_BYTES, [held[0][: held[1]]])
            await Flow.of(blocks, threading.Event()).into(self.consumer)
            self._spare.append(held[0])
        if file := self._waiting.get(attempt):
            await offload(file.close)
            await Flow.of(read_blocks(file.name), threading.Event()).into(self.consumer)
            await offload(partial(self.reject, attempt))

    async def accept(
        self, attempt: str, task: Task, place: tuple[int, int], has_part: bool
    ) -> None:
        if not has_part:
            return
        if self._turn != task.number:
            await self._turns[task.number].wait()
        await self.send_kept(attempt)
        self._turn += 1
        self._turns.pop(self._turn, asyncio.Event()).set()

    def reject(self, attempt: str) -> None:
        self._held.pop(attempt, None)
        if file := self._waiting.pop(attempt, None):
            with suppress(OSError):
                os.unlink(file.name)
            with suppress(OSError):
                file.close()


class _EarlyPart(Sink):
    """Keeps a part until its turn comes, then sends that and lets the rest through."""

    def __init__(self, output: OrderedOutput, attempt: str, task: Task) -> None:
        self._output, self._attempt, self._task = output, attempt, task
        self._is_through = False

    def write(self, block: memoryview | FileBlock) -> bool:
        if self._is_through:
            return self._output.consumer.write(block)
        self._output.keep(self._attempt, data_of(block))
        return not self._output.may_flow(self._task)

    async def drain(self) -> None:
        if self._is_through:
            await self._output.consumer.drain()
        else:
            await self._output.send_kept(self._attempt)
            self._is_through = True

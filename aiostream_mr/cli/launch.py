"""Runs the engine as a whole process should: on uvloop, with signals turned into cancellation."""

import asyncio
import os
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

from aiostream_mr.process.machine import raise_descriptor_limit

T = TypeVar("T")


def launch(work: Coroutine[Any, Any, T]) -> T:
    """Return work's result. After a signal, clean up and then die of it, as a shell expects."""
    caught: list[int] = []

    async def interruptible() -> T:
        task = asyncio.ensure_future(work)

        def interrupt(number: int) -> None:
            caught.append(number)
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
        return await task

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _fill_closed_descriptors()
    raise_descriptor_limit()
    try:
        return uvloop.run(interruptible())
    finally:
        if caught:
            signal.signal(caught[0], signal.SIG_DFL)
            signal.raise_signal(caught[0])


def _fill_closed_descriptors() -> None:
    """Otherwise a file of ours could become stdin, stdout or stderr. Writing to these fails."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(descriptor)

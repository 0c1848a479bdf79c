"""Runs the engine as a whole process should: on uvloop, with signals turned into cancellation."""

import asyncio
import os
import signal
from collections.abc import Coroutine
from typing import Any, NoReturn, TypeVar

import uvloop

from aiostream_mr.engine.capacity import require_descriptors
from aiostream_mr.machine import raise_descriptor_limit
from aiostream_mr.process.child import children_stopped

T = TypeVar("T")
# The loop may be stuck, as when nobody reads stderr. After this long the watchdog cleans up.
CLEAN_UP_SECONDS = 1.0
LOOP_DESCRIPTORS = 12  # libuv aborts the process if it cannot open its own.


def launch(work: Coroutine[Any, Any, T]) -> T:
    """Return work's result. After a signal, clean up and then die of it, as a shell expects."""
    caught: list[int] = []

    async def interruptible() -> T:
        task = asyncio.ensure_future(work)

        # Unlike the loop's own handlers, this one runs even while the loop waits in a write.
        def interrupt(number: int, frame: object) -> None:
            if task.done():
                _die_of(number)
            if not caught:
                caught.append(number)
                signal.signal(signal.SIGALRM, lambda *_: _die_of(number))
                signal.setitimer(signal.ITIMER_REAL, CLEAN_UP_SECONDS, CLEAN_UP_SECONDS / 10)
                task.get_loop().call_soon_threadsafe(task.cancel)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, interrupt)
        if signal.getsignal(signal.SIGTSTP) != signal.SIG_IGN:
            signal.signal(signal.SIGTSTP, _suspend)
        return await task

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _fill_closed_descriptors()
    raise_descriptor_limit()
    try:
        require_descriptors(LOOP_DESCRIPTORS)
        return uvloop.run(interruptible())
    finally:
        work.close()
        if caught:
            _die_of(caught[0])


def _suspend(number: int, frame: object) -> None:
    """Ctrl-Z reaches only us, since programs have sessions of their own."""
    with children_stopped():
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, _suspend)


def _die_of(number: int) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process survives signals that it does not handle.


def _fill_closed_descriptors() -> None:
    """Otherwise a file of ours could become stdin, stdout or stderr. Writing to these fails."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(descriptor)

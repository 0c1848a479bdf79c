"""Sends the parts, in order, to one consumer such as stdout."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TypeAlias

from aiostream_mr.blocks import POLL_SECONDS, Blocks
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.output import Output
from aiostream_mr.errors import OutputClosed, OutputError, Stopped
from aiostream_mr.process.files import read_blocks
from aiostream_mr.process.pipes import write_all

# Takes a borrowed block, or raises Stopped once the event is set.
Consumer: TypeAlias = Callable[[memoryview, threading.Event], None]


def to_stdout(block: memoryview, stop: threading.Event) -> None:
    try:
        write_all(1, block, stop)
    except (BrokenPipeError, ConnectionResetError):
        raise OutputClosed("stdout was closed") from None
    except OSError as error:
        raise OutputError(f"cannot write to stdout: {error.strerror}") from None


class OrderedOutput(Output):
    """The part whose turn it is flows straight through. The others wait in scratch files.

    With `hold_back`, every part waits until it is accepted, since it may yet be written again.
    """

    is_ordered = True

    def __init__(
        self, consumer: Consumer, new_path: Callable[[], str], hold_back: bool, first_part: int
    ) -> None:
        self._consumer, self._new_path, self._hold_back = consumer, new_path, hold_back
        self._turn = first_part
        self._turn_passed = threading.Condition()
        self._waiting: dict[str, str] = {}

    def write(self, attempt: Attempt, blocks: Blocks) -> None:
        with ExitStack() as files:
            waiting = None
            for block in blocks:
                if self._turn == attempt.task.number and not self._hold_back:
                    if waiting:
                        files.close()
                        self._send_waiting(attempt)
                        waiting = None
                    self._consumer(block, attempt.stop)
                    continue
                if not waiting:
                    self._waiting[attempt.name] = path = self._new_path()
                    waiting = files.enter_context(open(path, "xb"))
                waiting.write(block)

    def accept(self, attempt: Attempt, has_part: bool) -> None:
        if not has_part:
            return
        with self._turn_passed:
            while self._turn != attempt.task.number:
                if attempt.stop.is_set():
                    raise Stopped
                self._turn_passed.wait(POLL_SECONDS)
        self._send_waiting(attempt)
        with self._turn_passed:
            self._turn += 1
            self._turn_passed.notify_all()

    def reject(self, attempt: Attempt) -> None:
        with suppress(KeyError, FileNotFoundError):
            os.unlink(self._waiting.pop(attempt.name))

    def _send_waiting(self, attempt: Attempt) -> None:
        if attempt.name in self._waiting:
            for block in read_blocks(self._waiting[attempt.name]):
                self._consumer(block, attempt.stop)
            self.reject(attempt)


class ReplayOutput(OrderedOutput):
    """Gives a replayed task somewhere to write its side files, which are then dropped."""

    def side_folder(self, attempt_name: str) -> str:
        os.mkdir(folder := self._new_path())
        return folder

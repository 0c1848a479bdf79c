"""Runs segments as bash runs stages: each in a process, with a pipe from one to the next."""

import os
import select
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from aiostream_mr.errors import MachineError, SettingsError
from aiostream_mr.pipeline.plan import Segment
from aiostream_mr.pipeline.stages import BASH
from aiostream_mr.process.shell.stages import is_grep

_CATEGORIES = "CTYPE", "MESSAGES", "MONETARY", "NUMERIC", "TIME"
_SIGNAL_BASE = 128


class StageFailed(Exception):
    """Its arguments are the segment, which is not the last, and its status."""


def use_c_collation() -> None:
    """Otherwise leave the locale as our caller set it."""
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        # Python sets this for itself when it finds the C locale.
        given = dict(item.partition(b"=")[::2] for item in file.read().split(b"\0"))
        os.environb[b"LC_CTYPE"] = given.get(b"LC_CTYPE", b"")
        if b"LC_CTYPE" not in given:
            del os.environb[b"LC_CTYPE"]
    if (everything := os.environ.get("LC_ALL", "")) in ("C", "POSIX"):
        return
    if everything:
        del os.environ["LC_ALL"]
        os.environ.update({f"LC_{name}": everything for name in _CATEGORIES}, LANG=everything)
    os.environ["LC_COLLATE"] = "C"


def become_bash(text: str) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(BASH[0], [*BASH, text, "bash"])
    except OSError as error:
        raise SettingsError(f"bash could not start: {error.strerror}") from None


def run_segments(segments: Sequence[Segment], run: Callable[[Segment], int]) -> int:
    """Return the status of the last. `run` is also called in forks, which go on to exit."""
    if len(segments) == 1:
        return run(segments[0])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    running: dict[int, tuple[Segment, int | None]] = {}  # With our copy of its stdout.
    stdin = None
    for segment in segments:
        try:
            following, stdout = (None, None) if segment is segments[-1] else os.pipe()
            pid = os.fork()
        except OSError as error:
            _signal_all(running, signal.SIGTERM)
            raise MachineError(f"a stage could not start: {error.strerror}") from None
        if not pid:
            for descriptor, number in ((stdin, 0), (stdout, 1)):
                if descriptor is not None:
                    os.dup2(descriptor, number)
            for descriptor in {stdin, stdout, following, *(end for _, end in running.values())}:
                if descriptor is not None:
                    os.close(descriptor)
            return run(segment)
        if stdin is not None:
            os.close(stdin)
        running[pid], stdin = (segment, stdout), following
    return _wait(running)


def _wait(running: dict[int, tuple[Segment, int | None]]) -> int:
    caught: list[int] = []

    def forward(number: int, frame: object) -> None:
        caught.append(number)
        _signal_all(running, number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, forward)
    last_status, failures = 0, []
    while running:
        pid, details = os.wait()
        if pid not in running:  # The process that became us had children of its own.
            continue
        (segment, stdout), status = running.pop(pid), os.waitstatus_to_exitcode(details)
        status = _SIGNAL_BASE - status if status < 0 else status
        if stdout is None:
            last_status = status
            continue
        found_nothing = status == 1 and is_grep(segment.stages[-1].name)
        if status and not found_nothing and not _is_cut_off(stdout):
            failures.append(StageFailed(segment, status))
        os.close(stdout)  # Until now, the next stage could not have read to the end.
    if caught:
        signal.signal(caught[0], signal.SIG_DFL)
        signal.raise_signal(caught[0])
    if failures:
        raise failures[0]
    return last_status


def _is_cut_off(stdout: int) -> bool:
    poll = select.poll()
    poll.register(stdout, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def _signal_all(running: dict[int, tuple[Segment, int | None]], number: int) -> None:
    for pid in list(running):
        with suppress(ProcessLookupError):
            os.kill(pid, number)

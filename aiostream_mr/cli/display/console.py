"""What `aiomr run` says on stderr while a job runs, and after it."""

import os
import stat
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aiostream_mr.cli.terminal import say
from aiostream_mr.cli.watch import Watch
from aiostream_mr.events import (
    Counters,
    Event,
    Notice,
    PhaseStarted,
    Progress,
    TaskRetried,
    TaskStderr,
)
from aiostream_mr.job import Job

if TYPE_CHECKING:
    from aiostream_mr.cli.display.live import LiveDisplay

LIVE_AFTER_SECONDS, PLAIN_EVERY_SECONDS, SUMMARY_AFTER_SECONDS = 0.5, 10.0, 3.0


class Display:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._history = watch, watch.history
        self._live: LiveDisplay | None = None
        self._can_draw = os.isatty(2) and os.environ.get("TERM") not in ("dumb", "unknown")
        self._is_typing = self._is_printing = False
        self._plain_due = PLAIN_EVERY_SECONDS

    def show(self, event: Event) -> None:
        if self._watch.is_quiet:
            return
        if isinstance(event, TaskStderr):
            self._say("\n".join(f"[{event.task}] {line}" for line in event.text.splitlines()))
        elif isinstance(event, TaskRetried):
            self._say(f"aiomr: retrying task {event.task}: the {event.reason}")
        elif isinstance(event, Notice):
            self._say(f"aiomr: {event.text}")
        elif isinstance(event, PhaseStarted):
            self._make_way(event, self._watch.jobs)
        elif isinstance(event, Progress) and self._history.now >= LIVE_AFTER_SECONDS:
            self._show_progress(event)

    def close(self) -> None:
        if self._live and _is_foreground():
            self._live.erase()
        self._live = None

    def conclude(self, counters: Counters) -> None:
        if self._watch.is_quiet:
            return
        for group, values in counters.items():
            for name, value in values.items():
                say(f"counter {group}.{name}={value}")
        jobs = self._watch.jobs
        is_watched = os.isatty(2) and not _is_piped()
        if jobs[-1].output or is_watched or self._history.now >= SUMMARY_AFTER_SECONDS:
            from aiostream_mr.cli.display.summary import summary

            say("\n".join(summary(self._history, jobs)))

    def _make_way(self, started: PhaseStarted, jobs: Sequence[Job]) -> None:
        """Stop drawing while records may reach the terminal, even by way of `| head`."""
        step, last = self._history.steps[-1].number, jobs[-1]
        is_first_phase = step == 1 and started.phase == "map"
        self._is_typing = is_first_phase and jobs[0].inputs is None and os.isatty(0)
        has_output = started.phase == "reduce" or last.reducers == 0
        to_stdout = bool(last.replay) or (step == len(jobs) and has_output and last.output is None)
        self._is_printing = to_stdout and (os.isatty(1) or _is_piped())
        if self._is_printing:
            self.close()

    def _show_progress(self, progress: Progress) -> None:
        if self._is_typing or (self._is_printing and os.isatty(1) and os.isatty(2)):
            return
        if self._can_draw and not self._is_printing and _is_foreground():
            if not self._live:
                from aiostream_mr.cli.display.live import LiveDisplay

                self._live = LiveDisplay()
            self._live.draw(self._history, self._watch.sample(progress))
            return
        self._live = None  # After Ctrl-Z and `bg`, the screen is the shell's.
        if self._history.now >= self._plain_due:
            from aiostream_mr.cli.display.pace import plain_line

            self._plain_due = self._history.now + PLAIN_EVERY_SECONDS
            step = self._history.step_text and f"step {self._history.step_text}, "
            say(f"aiomr: {step}{plain_line(self._history.steps[-1].phases[progress.phase])}")

    def _say(self, text: str) -> None:
        if self._live and _is_foreground():
            self._live.say(text)
        else:
            say(text)


def _is_piped() -> bool:
    mode = os.fstat(1).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _is_foreground() -> bool:
    try:
        return os.tcgetpgrp(2) == os.getpgrp()
    except OSError:  # It is not our controlling terminal, so it has no job control.
        return True

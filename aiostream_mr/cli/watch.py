"""Follows a job for any front end: records its events, shows them, and writes its report."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from aiostream_mr.api.run import run_into
from aiostream_mr.cli.display.history import History
from aiostream_mr.cli.display.usage import Sample, Usage
from aiostream_mr.cli.terminal import say
from aiostream_mr.errors import OutputError, TaskFailed
from aiostream_mr.events import Event, Progress, Result
from aiostream_mr.flow.flow import Sink
from aiostream_mr.job import Job


class Viewer(Protocol):
    def show(self, event: Event) -> None: ...

    def close(self) -> None: ...


class Watch:
    """`jobs` are the steps of a chain, or just one. `settings` adds to theirs in the report."""

    def __init__(
        self,
        jobs: Sequence[Job],
        flags: Mapping[str, Any],
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self.jobs, self.settings = jobs, settings or {}
        self.is_quiet = bool(flags.get("quiet"))
        self.history, self.usage = History(len(jobs)), Usage()
        self._report = None
        if "report" in flags:
            from aiostream_mr.cli.report.file import ReportFile

            self._report = ReportFile(flags["report"], jobs)

    async def follow(self, viewer: Viewer, consumer: Sink | None = None) -> Result:
        """Run the jobs. However that ends, tidy the screen and write the report."""

        def on_event(event: Event) -> None:
            self.history.add(event)
            if self._report and isinstance(event, Progress):
                self.sample(event)
            viewer.show(event)

        work = self.jobs if len(self.jobs) > 1 else self.jobs[0]
        began = time.monotonic()
        self.usage = Usage()  # Afresh, since a fork restarts the CPU clock.
        try:
            try:
                result = await run_into(consumer, work, on_event, isolated=False)
            finally:
                viewer.close()
        except BaseException as error:
            try:
                self._end(time.monotonic() - began, None, error)
            except OutputError as unwritten:
                say(f"aiomr: {unwritten}")
            raise
        self._end(time.monotonic() - began, result, None)
        return result

    def sample(self, progress: Progress) -> Sample | None:
        sessions = {pid for task in progress.running for pid in task.pids}
        self.usage.sample_if_due(self.history.now, sessions)
        return self.usage.latest

    def _end(self, at: float, result: Result | None, error: BaseException | None) -> None:
        blame = (error.task, str(error.failure)) if isinstance(error, TaskFailed) else ()
        self.history.close(at, *blame)
        if self._report:
            from aiostream_mr.cli.report.facts import facts_of

            self.usage.sample(self.history.now, ())
            facts = facts_of(self.jobs, self.settings, self.history, self.usage, result, error)
            self._report.write(facts)

"""A job's log in Hadoop's words, which tools that drive Hadoop know how to read."""

import time
from collections.abc import Callable

from aiostream_mr.cli.terminal import say
from aiostream_mr.errors import JobError, TaskFailed
from aiostream_mr.events import (
    Event,
    JobStarted,
    Notice,
    Phase,
    PhaseStarted,
    Progress,
    Result,
    TaskFinished,
    TaskRetried,
    TaskStarted,
    TaskStderr,
)

JOB, STREAM_JOB, TASK = "mapreduce.Job", "streaming.StreamJob", "streaming.PipeMapRed"
PROGRESS_SECONDS = 1.0


def log(level: str, logger: str, *messages: str) -> None:
    now = time.time()
    stamp = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(now))},{int(now % 1 * 1000):03d}"
    if messages:
        say("\n".join(f"{stamp} {level} {logger}: {message}" for message in messages))


def log_output(label: object, text: str) -> None:
    log("INFO", TASK, *(f"[{label}] {line}" for line in text.splitlines()))


class JobLog:
    def __init__(self, verbose: bool, quiet: bool, on_submitted: Callable[[], None] | None) -> None:
        self._verbose, self._quiet, self._on_submitted = verbose, quiet, on_submitted
        self._progress, self._progress_at = "", 0.0
        self._job_id = ""
        self.is_submitted = False  # The settings, input and output have all been accepted.

    def show(self, event: Event) -> None:
        if isinstance(event, JobStarted):
            self._job_id = event.job_id
        if not self._quiet:
            self._log(event)
        if isinstance(event, PhaseStarted):
            self.is_submitted = True
            if self._on_submitted:
                self._on_submitted()

    def close(self) -> None:
        """A log leaves nothing on the screen to tidy."""

    def _log(self, event: Event) -> None:
        if isinstance(event, JobStarted):
            log("INFO", JOB, f"Running job: {event.job_id}")
        elif isinstance(event, PhaseStarted):
            self._log_progress(event.phase, 0, event.at)
        elif isinstance(event, Progress) and event.at >= self._progress_at + PROGRESS_SECONDS:
            # 100% is said once the phase is really over.
            self._log_progress(event.phase, min(99, int(100 * (event.fraction or 0))), event.at)
        elif isinstance(event, TaskStderr):
            log_output(event.task, event.text)
        elif isinstance(event, TaskRetried):
            log("WARN", JOB, f"Retrying task {event.task}: the {event.reason}")
        elif isinstance(event, Notice):
            log("WARN", STREAM_JOB, event.text)
        elif self._verbose and isinstance(event, TaskStarted):
            log("INFO", JOB, f"Task {event.task} started on {event.source}")
        elif self._verbose and isinstance(event, TaskFinished):
            log("INFO", JOB, f"Task {event.task} done")

    def _log_progress(self, phase: Phase, percent: int, at: float) -> None:
        line = f" map {percent}% reduce 0%" if phase == "map" else f" map 100% reduce {percent}%"
        if line != self._progress:
            self._progress, self._progress_at = line, at
            log("INFO", JOB, line)

    def succeeded(self, result: Result, output: object) -> None:
        lines = [f"Counters: {sum(map(len, result.counters.values()))}"]
        for group, counters in result.counters.items():
            lines += [f"\t{group}", *(f"\t\t{name}={value}" for name, value in counters.items())]
        log("INFO", JOB, f" map 100% reduce {100 if result.reduce_tasks else 0}%")
        log("INFO", JOB, f"Job {self._job_id} completed successfully", "\n".join(lines))
        log("INFO", STREAM_JOB, f"Output directory: {output}")

    def failed(self, error: JobError, explanation: str) -> None:
        if isinstance(error, TaskFailed):
            log("INFO", JOB, f"Task Id : {error.attempt_id}, Status : FAILED\nError: {explanation}")
        else:
            log("ERROR", STREAM_JOB, explanation)
        if self.is_submitted:
            log("INFO", JOB, f"Job {self._job_id} failed with state FAILED")
            log("ERROR", STREAM_JOB, "Job not successful!")

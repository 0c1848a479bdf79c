"""What a job's events add up to. The display, the summary and the reports all read this."""

from collections import Counter, deque
from typing import Literal

from aiostream_mr.events import (
    SKIPPED_STEP,
    Event,
    JobStarted,
    Notice,
    Partitioned,
    Phase,
    PhaseStarted,
    Progress,
    Task,
    TaskFinished,
    TaskRetried,
    TaskStarted,
    TaskStderr,
    flat,
)

MOST_MESSAGES = 200  # From the start of the job, and as many from its end.


class Span:
    """One attempt at a task. There may be very many."""

    __slots__ = (
        *("task", "attempt", "slot", "source", "start", "end"),
        *("outcome", "reason", "worker", "bytes_in", "bytes_out"),
    )

    def __init__(self, started: TaskStarted) -> None:
        self.task, self.attempt, self.slot, self.source, self.start = started
        self.end: float | None = None
        self.outcome: Literal["done", "failed", "stopped"] = "stopped"
        self.reason = ""
        self.worker: str | None = None  # On a cluster.
        self.bytes_in = self.bytes_out = 0

    @property
    def seconds(self) -> float:
        return 0.0 if self.end is None else self.end - self.start

    def close(self, at: float) -> None:
        self.end = at if self.end is None else self.end


class PhaseHistory:
    def __init__(self, started: PhaseStarted) -> None:
        self.name, self.tasks, self.workers, self.start = started
        self.end = self.start  # So far.
        self.spans: list[Span] = []
        self.progress: Progress | None = None
        self.tasks_done = self.bytes_in = self.bytes_out = 0

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def idle_seconds(self) -> float:
        """How much sooner the phase would have ended with its work spread over every slot."""
        return self.seconds - sum(span.seconds for span in self.spans) / self.workers


class Step:
    """One job of a chain."""

    def __init__(self, number: int, job_id: str, start: float) -> None:
        self.number = number  # From 1.
        self.job_id, self.start, self.end = job_id, start, start
        self.phases: dict[Phase, PhaseHistory] = {}
        self.partitioned: Partitioned | None = None
        self.spilled_bytes = 0

    @property
    def seconds(self) -> float:
        return self.end - self.start


class History:
    """Its times count from the start of the first step."""

    def __init__(self, step_count: int = 1) -> None:
        self.step_count, self._passed_steps = step_count, 0  # Resumed ones count too.
        self.steps: list[Step] = []
        self.now = 0.0
        self.finished_counters: Counter[tuple[str, str]] = Counter()
        self.messages_left_out = 0
        self._first_messages: list[TaskStderr | Notice] = []
        self._last_messages: deque[TaskStderr | Notice] = deque(maxlen=MOST_MESSAGES)
        self._unfinished: dict[Task, list[Span]] = {}
        self._in_slot: dict[int, Span] = {}

    @property
    def messages(self) -> list[TaskStderr | Notice]:
        return [*self._first_messages, *self._last_messages]

    @property
    def step_text(self) -> str:
        """Which step is running, if there are several."""
        return f"{self._passed_steps} of {self.step_count}" * (self.step_count > 1)

    def latest_in(self, task: Task) -> Span | None:
        return spans[-1] if (spans := self._unfinished.get(task)) else None

    def add(self, event: Event) -> None:
        if isinstance(event, Notice) and event.text.startswith(SKIPPED_STEP):
            self._passed_steps += 1
        if isinstance(event, JobStarted):
            self._passed_steps += 1
            self.steps.append(Step(self._passed_steps, event.job_id, self.now))
        at = event.at + (self.steps[-1].start if self.steps else 0)
        self.now = max(self.now, at)
        if isinstance(event, TaskStderr | Notice):
            self._add_message(event._replace(at=at))
        elif self.steps:
            self.steps[-1].end = self.now
            self._add_to_step(self.steps[-1], event._replace(at=at))

    def close(self, at: float, failed_task: str = "", reason: str = "") -> None:
        """End the attempts that were still running when the job ended."""
        self.now = max(self.now, at)
        for task, spans in self._unfinished.items():
            self.steps[-1].end = self.steps[-1].phases[task.phase].end = self.now
            for span in spans:
                span.close(self.now)
            if str(task) == failed_task:
                spans[-1].outcome, spans[-1].reason = "failed", reason

    def _add_message(self, message: TaskStderr | Notice) -> None:
        if len(self._first_messages) < MOST_MESSAGES:
            self._first_messages.append(message)
        else:
            self.messages_left_out += len(self._last_messages) == MOST_MESSAGES
            self._last_messages.append(message)

    def _add_to_step(self, step: Step, event: Event) -> None:
        if isinstance(event, PhaseStarted):
            step.phases[event.phase] = PhaseHistory(event)
        elif isinstance(event, Partitioned):
            step.partitioned = event
        elif isinstance(event, Progress) and (phase := step.phases.get(event.phase)):
            phase.progress, phase.end = event, event.at
            step.spilled_bytes = event.spilled_bytes
        elif isinstance(event, TaskStarted):
            self._start(step.phases[event.task.phase], Span(event))
        elif isinstance(event, TaskFinished):
            self._finish(step.phases[event.task.phase], event)
        elif isinstance(event, TaskRetried):
            for span in self._unfinished.get(event.task, ()):
                if span.attempt == event.attempt:
                    span.close(event.at)
                    span.outcome, span.reason = "failed", event.reason

    def _start(self, phase: PhaseHistory, span: Span) -> None:
        # A task gives up its slot before its output is accepted.
        if before := self._in_slot.get(span.slot):
            before.close(span.start)
            if before in self._unfinished.get(span.task, ()):
                before.outcome = "failed"
        self._in_slot[span.slot] = span
        phase.workers = max(phase.workers, span.slot + 1)  # A cluster can grow.
        self._unfinished.setdefault(span.task, []).append(span)
        phase.spans.append(span)

    def _finish(self, phase: PhaseHistory, event: TaskFinished) -> None:
        phase.end = event.at
        phase.tasks_done += 1
        phase.bytes_in += event.bytes_in
        phase.bytes_out += event.bytes_out
        for span in self._unfinished.pop(event.task, ()):
            span.close(event.at)
            if span.attempt == event.attempt:
                span.outcome, span.worker = "done", event.worker
                span.bytes_in, span.bytes_out = event.bytes_in, event.bytes_out
        self.finished_counters.update(flat(event.counters))

"""What a report says, as plain data that is safe to pass around."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from aiostream_mr.cli.display.history import History, PhaseHistory, Step
from aiostream_mr.cli.display.summary import hints
from aiostream_mr.cli.display.usage import Usage
from aiostream_mr.events import Result, TaskStderr, nested
from aiostream_mr.job import Job, Shipped
from aiostream_mr.urls import redacted
from aiostream_mr.version import __version__

MOST_LOG_LINES, MOST_LINE_CHARACTERS = 200, 400
SHORTEST_SECRET = 6  # Hiding every "1" or "true" would only garble the text.


class Cleaner:
    """Makes users' text valid Unicode, without the secrets that it may hold."""

    def __init__(self, values: Iterable[str]) -> None:
        secrets = {value for value in values if len(value) >= SHORTEST_SECRET}
        self._secrets = sorted(secrets, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        text = redacted(text)
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def facts_of(
    jobs: Sequence[Job],
    more_settings: Mapping[str, str],
    history: History,
    usage: Usage,
    result: Result | None,
    error: BaseException | None,
) -> dict[str, Any]:
    clean = Cleaner(value for job in jobs for value in job.env.values())
    is_failure = isinstance(error, Exception)
    counters = result.counters if result else nested(history.finished_counters)
    return {
        "version": __version__,
        "outcome": "failed" if is_failure else "interrupted" if error else "succeeded",
        "error": clean(str(error)) if is_failure else None,
        "seconds": round(history.now, 4),
        "cpu_seconds": round(usage.cpu_seconds, 2),
        "peak_memory_bytes": usage.peak_bytes,
        "hints": [] if error else [clean(text) for text in hints(history, jobs)],
        "settings": [_settings(job, more_settings, clean) for job in jobs],
        "counters": {
            clean(group): {clean(name): value for name, value in values.items()}
            for group, values in counters.items()
        },
        "steps": [_step(step, clean) for step in history.steps],
        "usage": [
            {"at": round(at, 3), "cores": round(cores, 2), "memory_bytes": memory}
            for at, cores, memory in usage.samples
        ],
        **_log(history, clean),
    }


def _settings(job: Job, more: Mapping[str, str], clean: Cleaner) -> dict[str, str]:
    """Return those that differ from the defaults."""
    usual = Job(folder="")
    names = [field.name for field in fields(job) if field.name != "protocol"]
    given = {
        name: getattr(job, name) for name in names if getattr(job, name) != getattr(usual, name)
    }
    if job.env:
        given["env"] = list(job.env)
    return {clean(name): clean(_words(value)) for name, value in {**given, **more}.items()}


def _words(value: object) -> str:
    if isinstance(value, Shipped):
        return value.source
    if isinstance(value, list | tuple):
        return shlex.join(map(_words, value))
    return repr(value)[1:] if isinstance(value, bytes) else str(value)


def _step(step: Step, clean: Cleaner) -> dict[str, Any]:
    shares, keys, _ = step.partitioned or ([], [], 0)
    return {
        "number": step.number,
        "job_id": step.job_id,
        "spilled_bytes": step.spilled_bytes,
        "partition_shares": shares,
        "largest_keys": [{"key": clean(key), "share": share} for key, share in keys],
        "phases": [_phase(phase, clean) for phase in step.phases.values()],
    }


def _phase(phase: PhaseHistory, clean: Cleaner) -> dict[str, Any]:
    return {
        "name": phase.name,
        "start": round(phase.start, 4),
        "seconds": round(phase.seconds, 4),
        "workers": phase.workers,
        "tasks_done": phase.tasks_done,
        "bytes_in": phase.bytes_in,
        "bytes_out": phase.bytes_out,
        "attempts": [
            {
                "task": str(span.task),
                "attempt": span.attempt,
                "slot": span.slot,
                "worker": span.worker and clean(span.worker),
                "source": clean(span.source),
                "start": round(span.start, 4),
                "seconds": round(span.seconds, 4),
                "outcome": span.outcome,
                "reason": clean(span.reason),
                "bytes_in": span.bytes_in,
                "bytes_out": span.bytes_out,
            }
            for span in phase.spans
        ],
    }


def _log(history: History, clean: Cleaner) -> dict[str, Any]:
    lines = [
        {
            "at": round(message.at, 3),
            "from": str(message.task) if isinstance(message, TaskStderr) else "aiomr",
            "text": line[:MOST_LINE_CHARACTERS],
        }
        for message in history.messages
        for line in clean(message.text).splitlines()
    ]
    is_cut = len(lines) > MOST_LOG_LINES or history.messages_left_out > 0
    del lines[MOST_LOG_LINES // 2 : -MOST_LOG_LINES // 2]
    return {"stderr": lines, "stderr_is_cut": is_cut}

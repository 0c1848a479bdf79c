"""What can go wrong with a job, by whose fault it is."""

from copy import copy

OUT_OF_MEMORY = "out of memory. Use a smaller --memory or fewer --workers, or raise `ulimit -v`."


class JobError(Exception):
    """The base of every error that aiomr raises."""

    step: int | None = None  # In a chain, the one that failed, from 1.
    worker: str | None = None  # On a cluster, where it happened.

    def __str__(self) -> str:
        step = "" if self.step is None else f"step {self.step}: "
        worker = "" if self.worker is None else f"on worker {self.worker}, "
        return step + worker + self._text()

    def _text(self) -> str:
        return super().__str__()


class SettingsError(JobError, ValueError):
    """The job cannot run as described."""

    names_flags = False  # The command line sets this, so that a Job's checks use its names.


class OutputError(JobError):
    """The output cannot be written where the job asks."""


class OutputClosed(OutputError):
    """Whoever was reading the job's stdout has gone."""


class MachineError(JobError):
    """The machine ran out of something, or lost data that we gave it."""


class InputError(JobError):
    """An input is missing, unreadable or malformed."""

    def __init__(self, path: str, problem: str, offset: int | None = None) -> None:
        super().__init__(path, problem, offset)  # Keeps the error picklable.
        self.path, self.problem, self.offset = path, problem, offset

    def _text(self) -> str:
        where = "" if self.offset is None else f" at offset {self.offset}"
        return f"input {self.path}{where}: {self.problem}"


class RecordError(JobError):
    """A record is too long, or is not what the job says it is."""


class BadRecord(Exception):
    """In a worker, a function gave something that would not read back as the record it meant."""


class ProgramError(JobError):
    """A program failed. The engine adds the task to this and raises TaskFailed."""

    blames_line: bool | None = None  # Only a function that raised an exception can tell.

    def __init__(
        self, role: str, command: str, status: int, problem: str, stderr_tail: str, hint: str = ""
    ) -> None:
        super().__init__(role, command, status, problem, stderr_tail, hint)
        self.role = role  # "mapper", "combiner" or "reducer"
        self.command, self.stderr_tail, self.hint = command, stderr_tail, hint
        self.status = status  # The exit status, or minus the signal.
        self.problem = problem  # Such as "exited with status 3", or "was killed by SIGKILL".

    def __str__(self) -> str:
        return f"{self.role} {self.problem}"

    @property
    def reason(self) -> str:
        return str(self) + ("" if self.worker is None else f" on worker {self.worker}")


class TaskFailed(JobError):
    """A mapper, combiner or reducer failed. Callers get the failure of a task's last attempt."""

    def __init__(
        self, task: str, attempt_id: str, source: str, failure: ProgramError, replay: str = ""
    ) -> None:
        super().__init__(task, attempt_id, source, failure, replay)
        self.task, self.attempt_id, self.source, self.failure = task, attempt_id, source, failure
        self.replay = replay  # For Job.replay. Empty in a chain.
        self.worker = failure.worker
        self.role, self.command = failure.role, failure.command
        self.status, self.stderr_tail = failure.status, failure.stderr_tail

    @property
    def attempt(self) -> int:
        return int(self.attempt_id.rpartition("_")[2])

    def with_details(self, *, replay: str = "", hint: str = "") -> "TaskFailed":
        """Return the same failure, with what a caller further up knows of it."""
        failure = copy(self.failure)
        failure.hint = hint or failure.hint
        return TaskFailed(self.task, self.attempt_id, self.source, failure, replay)

    def _text(self) -> str:
        facts = {"command": self.command, "input": self.source, "hint": self.failure.hint}
        lines = [f"task {self.task} failed: the {self.role} {self.failure.problem}"]
        lines += (f"  {name + ':':<9}{_one_line(fact)}" for name, fact in facts.items() if fact)
        if self.stderr_tail:
            lines.append("  its stderr ended with:")
            lines += (f"    {line}" for line in self.stderr_tail.splitlines())
        return "\n".join(lines)


def shown(data: bytes, most: int = 60) -> str:
    """Quote the start of a user's data for a message."""
    return repr(data[:most].decode(errors="replace")) + "..." * (len(data) > most)


def _one_line(text: str) -> str:
    text = " ".join(text.splitlines())
    return text if len(text) <= 400 else f"{text[:400]}..."


class Stopped(Exception):
    """Ends a long step in the pool once its task is cancelled. Users never see it."""

"""What can go wrong with a job, by whose fault it is."""

from dataclasses import dataclass


class JobError(Exception):
    """The base of every error that aiomr raises."""


class SettingsError(JobError, ValueError):
    """The job cannot run as described."""


class OutputError(JobError):
    """The output cannot be written where the job asks."""


class MachineError(JobError):
    """The machine ran out of something, or lost data that we gave it."""


class InputError(JobError):
    """An input is missing, unreadable or malformed."""

    def __init__(self, path: str, problem: str, offset: int | None = None) -> None:
        super().__init__(path, problem, offset)  # Keeps the error picklable.
        self.path, self.problem, self.offset = path, problem, offset

    def __str__(self) -> str:
        where = "" if self.offset is None else f" at offset {self.offset}"
        return f"input {self.path}{where}: {self.problem}"


class RecordError(JobError):
    """A record is too long, or is not what the job says it is."""


@dataclass(eq=False)
class ProgramError(JobError):
    """A program failed. The engine adds the task to this and raises TaskFailed."""

    role: str  # "mapper", "combiner" or "reducer"
    command: str
    status: int  # The exit status, or minus the signal.
    problem: str  # Such as "exited with status 3", or "was killed by SIGKILL".
    stderr_tail: str
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.role} {self.problem}"


class Stopped(Exception):
    """Unwinds a task's threads once it has been told to stop. Users never see it."""

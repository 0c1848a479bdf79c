"""Decides whether a program that has ended failed, and says how."""

import signal
from collections.abc import Container

from aiostream_mr.errors import ProgramError
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.shell.stages import WHOLE_COMMAND
from aiostream_mr.process.stderr import StderrReader

_SHELL_SIGNAL_BASE = 128
_NEVER_A_BROKEN_PIPE = (126, 127, 128 + signal.SIGKILL, 128 + signal.SIGSEGV)
_SILENT_HINT = 'If status 1 only means "nothing found" here, allow it with --ok-exit-codes 1.'
_HINTS = {
    -signal.SIGKILL: "It probably ran out of memory. Try fewer --workers or a smaller --memory.",
    126: "Status 126 usually means that a program could not be run. Is it executable?",
    127: "Status 127 usually means that a program or its interpreter was not found.",
}


def judge(command: Command, status: int, stderr: StderrReader, ok_statuses: Container[int]) -> None:
    """Raise ProgramError if the program, or a watched stage of its pipelines, failed."""
    excused = {(WHOLE_COMMAND, 1)} if command.is_grep else set()

    def check(subject: int, status: int, where: str = "") -> None:
        is_ok = status in ok_statuses or _decoded(command, status) in ok_statuses
        if stderr.last_words or not (is_ok or (subject, status) in excused):
            advice = _SILENT_HINT if status == 1 and not stderr.tail() else ""
            raise failure_of(command, status, stderr, where, advice)

    for note in stderr.notes:  # A stage's note comes after those from inside it.
        if not note.is_excused or note.status in _NEVER_A_BROKEN_PIPE:
            where = f" in stage {note.place} of a pipeline of {note.length}"
            check(note.subject, note.status, where)
        excused.add((note.status_of, note.status))
    check(WHOLE_COMMAND, status)


def failure_of(
    command: Command, status: int, stderr: StderrReader, where: str = "", advice: str = ""
) -> ProgramError:
    status = _decoded(command, status)
    hint = " ".join(filter(None, (_HINTS.get(status), command.hint, advice)))
    problem = _describe(status) + where
    return ProgramError(command.role, command.text, status, problem, stderr.tail(), hint)


def _decoded(command: Command, status: int) -> int:
    number = status - _SHELL_SIGNAL_BASE
    return -number if command.under_bash and 0 < number < signal.NSIG else status


def _describe(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"

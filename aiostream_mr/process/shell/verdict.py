"""Decides whether a program that has ended failed, and says how."""

import signal
from collections.abc import Container

from aiostream_mr.errors import ProgramError
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.stderr import StderrReader

_SHELL_SIGNAL_BASE = 128
_PYTHON_EXCEPTION, _PYTHON_FAILED_FLUSH = 1, 120
_HINTS = {
    -signal.SIGKILL: "It probably ran out of memory. Try fewer --workers or a smaller --memory.",
    126: "Status 126 usually means that a program could not be run. Is it executable?",
    127: "Status 127 usually means that a program or its interpreter was not found.",
}


def judge(command: Command, status: int, stderr: StderrReader, ok_statuses: Container[int]) -> None:
    """Raise ProgramError if the program, or any stage of its pipelines, failed."""

    def is_fine(status: int) -> bool:
        accepted = status in ok_statuses or _decoded(command, status) in ok_statuses
        return accepted or status == command.no_match_status

    for stages in stderr.pipelines:
        cut_off = _cut_off_stages(stages, stderr)
        for index, stage in enumerate(stages[:-1]):
            if stage and index not in cut_off and not is_fine(stage):
                where = f" in stage {index + 1} of a pipeline of {len(stages)}"
                raise failure_of(command, stage, stderr, where)
    if not is_fine(status):
        raise failure_of(command, status, stderr)


def failure_of(
    command: Command, status: int, stderr: StderrReader, where: str = ""
) -> ProgramError:
    status = _decoded(command, status)
    hint = " ".join(filter(None, (_HINTS.get(status), command.hint)))
    problem = _describe(status) + where
    return ProgramError(command.role, command.text, status, problem, stderr.tail(), hint)


def _cut_off_stages(stages: tuple[int, ...], stderr: StderrReader) -> set[int]:
    """Return the stages that ended only because the next one stopped reading."""

    def ended_with(status: int) -> list[int]:
        return [index for index in reversed(range(len(stages) - 1)) if stages[index] == status]

    cut_off = ended_with(_SHELL_SIGNAL_BASE + signal.SIGPIPE)
    if stderr.broken_pipe_flushes:
        cut_off += ended_with(_PYTHON_FAILED_FLUSH)
    # Each traceback excuses one stage, so a real failure beside it is still seen.
    raised = ended_with(_PYTHON_FAILED_FLUSH) + ended_with(_PYTHON_EXCEPTION)
    return {*cut_off, *raised[: stderr.broken_pipe_tracebacks]}


def _decoded(command: Command, status: int) -> int:
    number = status - _SHELL_SIGNAL_BASE
    return -number if command.under_bash and 0 < number < signal.NSIG else status


def _describe(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"

"""Lets a job go on after the command that started it has returned."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress

from aiostream_mr.cli.terminal import say
from aiostream_mr.errors import MachineError


def detach() -> Callable[[], None]:
    """Return only in a detached child, whose output goes to a log file. Call before any thread.

    The parent leaves once the child calls the result. If the child ends first, the parent shows
    its log and leaves with its status.
    """
    try:
        log, log_path = tempfile.mkstemp(prefix="aiomr-", suffix=".log")
        listening, telling = os.pipe()
        child = os.fork()
    except OSError as error:
        raise MachineError(f"cannot start a background job: {error.strerror}") from None
    if child:
        os.close(telling)
        sys.exit(_await_start(child, listening, log_path))
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDONLY)
    for source, target in (nothing, 0), (log, 1), (log, 2):
        os.dup2(source, target)
    for descriptor in nothing, log, listening:
        os.close(descriptor)

    def release_parent() -> None:
        with suppress(BrokenPipeError):
            os.write(telling, b".")

    return release_parent


def _await_start(child: int, listening: int, log_path: str) -> int:
    if os.read(listening, 1):
        print(f"Process id: {child}\nLog file: {log_path}")
        return 0
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with open(log_path, errors="backslashreplace") as log:
        say(log.read().rstrip("\n"))
    os.unlink(log_path)
    return status if status >= 0 else 128 - status

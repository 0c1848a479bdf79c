"""Adds to a task's failure the command that replays it."""

import os
import shlex
import sys
from itertools import pairwise

from aiostream_mr.errors import JobError, TaskFailed
from aiostream_mr.job import Job
from aiostream_mr.urls import bare, is_remote, redacted


def quoted(word: str) -> str:
    """Quote for bash or zsh, on one line."""
    if word.isprintable():
        return shlex.quote(word)
    plain = {*range(32, 127)} - {*b"'\\!"}
    return "$'" + "".join(chr(b) if b in plain else f"\\x{b:02x}" for b in os.fsencode(word)) + "'"


def explanation(error: JobError, job: Job) -> str:
    if not isinstance(error, TaskFailed) or job.replay:
        return str(error)
    is_module = sys.argv[0].endswith("__main__.py")
    program = [sys.executable, "-m", "aiostream_mr"] if is_module else sys.argv[:1]
    words = [*program, *sys.argv[1:], "--replay", error.replay]
    # A replay must not overwrite the report of the failure.
    words = [
        word
        for before, word in pairwise(["", *words])
        if word != "-background" and "--report" not in (before, word.partition("=")[0])
    ]
    stdin = ", given the same stdin" if job.inputs is None else ""
    shown = [
        bare(word) if is_remote(word) and "," not in word else redacted(word) for word in words
    ]
    if shown != words:
        stdin += ", with the credentials put back"
    command = f"cd {quoted(os.getcwd())} && {' '.join(map(quoted, shown))}"
    return f"{error}\n  to replay this task alone{stdin}:\n    {command}"

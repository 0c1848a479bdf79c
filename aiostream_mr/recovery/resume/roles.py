"""The files that change from run to run because of the part that they play in the job."""

import glob
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from aiostream_mr.job import Job
from aiostream_mr.recovery.own_files import COMMAND_FILES
from aiostream_mr.references import is_function
from aiostream_mr.storage.files import InputFile


class Roles(NamedTuple):
    """A phase is taken not to read these, unless it names them."""

    data: frozenset[str] = frozenset()  # Inputs and outputs. Naming their folder is enough.
    scripts: frozenset[str] = frozenset()  # Those that commands run.
    logs: frozenset[str] = frozenset()  # And whatever else is written, or describes the job.

    def joined(self, other: "Roles") -> "Roles":
        return Roles(*map(frozenset.union, self, other))

    @property
    def paths(self) -> frozenset[str]:
        return self.data | self.scripts | self.logs


class Step(NamedTuple):
    """Where a job stands in its chain. A job by itself is both the first step and the last."""

    first: Job
    last: Job
    number: int = 1
    roles: Roles = Roles()  # In all the steps.
    parts: Sequence[Path] = ()  # Of the step before.


def job_roles(job: Job, inputs: Iterable[InputFile]) -> Roles:
    real_folder, data = cache(os.path.realpath), set[str]()
    for file in inputs:
        if not file.remote and file.size is not None:
            folder, name = os.path.split(file.path)
            data.add(path := os.path.join(real_folder(folder), name))
            if os.path.islink(path):
                data.add(os.path.realpath(path))
    if job.output is not None and not job.has_remote_output:
        output = os.path.realpath(job.resolve(job.output))
        data |= {output, f"{output}.skipped", *glob.glob(glob.escape(output) + ".skipped.*")}
    if job.inputs is None:
        data.add(os.path.realpath("/dev/stdin"))
    return Roles(frozenset(data), logs=frozenset({*COMMAND_FILES, *_logs(), *_starter(job)}))


def _starter(job: Job) -> list[str]:
    """The script that made a job of commands is like a job file: all that matters is in the job."""
    stages = job.mapper, job.combiner, job.reducer
    has_commands = all(
        isinstance(stage, str | list | tuple | None) and not is_function(stage) for stage in stages
    )
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    return [os.path.realpath(script)] if script and has_commands else []


def _logs() -> Iterator[str]:
    """Yield the files that get our stdout and stderr, also through a program such as `tee`."""
    waiting, seen = ["/proc/self/fd/1", "/proc/self/fd/2"], set[str]()
    while waiting:
        with suppress(OSError):
            target = os.readlink(waiting.pop())
            if not target.startswith("pipe:"):
                yield target
            elif target not in seen:
                seen.add(target)
                waiting += _written_by_readers(target)


def _written_by_readers(pipe: str) -> Iterator[str]:
    for process in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.readlink(f"/proc/{process}/fd/0") == pipe:
                links = glob.glob(f"/proc/{process}/fd/*")
                yield from (link for link in links if os.lstat(link).st_mode & stat.S_IWUSR)

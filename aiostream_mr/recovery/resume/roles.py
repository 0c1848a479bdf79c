"""The files that change from run to run because of the part that they play in the job."""

import glob
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from aiostream_mr.job import Job
from aiostream_mr.recovery.own_files import COMMAND_FILES
from aiostream_mr.recovery.resume.tree import is_within
from aiostream_mr.references import ROLES, is_function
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
    return Roles(frozenset(data), logs=frozenset({*COMMAND_FILES, *_logs(), *_launcher(job)}))


def words_for_settings(job: Job, script: str, words: set[str]) -> set[str]:
    """Return the words by which a pickled callable's script names the job's inputs and output.

    Counting them would redo every run. Tasks get only the pickle, so a word that is in it counts.
    """
    snapshots = [each for role in ROLES if (each := getattr(getattr(job, role), "snapshot", None))]
    if not any(os.path.realpath(file) == script for each in snapshots for file in each.files):
        return set()
    inputs = {os.path.normpath(job.resolve(pattern)) for pattern in job.input_patterns}
    output = os.path.normpath(job.resolve(job.output)) if job.output else None

    def is_only_a_setting(word: str) -> bool:
        path = os.path.normpath(job.resolve(word))
        if output and is_within(path, output):
            path = output
        elif path not in inputs or os.path.isfile(path):
            return False
        name = re.escape(os.fsencode(os.path.basename(path))) + b"(?![a-z])"
        return not any(re.search(name, each.pickled) for each in snapshots)

    return set(filter(is_only_a_setting, words))


def _launcher(job: Job) -> list[str]:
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

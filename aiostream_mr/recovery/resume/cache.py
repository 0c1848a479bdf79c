"""A job's own folder in a --cache, which may also hold other jobs' folders and the user's files."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import time

from aiostream_mr.engine.context import JobContext
from aiostream_mr.errors import JobError, SettingsError
from aiostream_mr.job import Job
from aiostream_mr.recovery.resume.reach import command_text
from aiostream_mr.recovery.resume.roles import Step
from aiostream_mr.recovery.resume.state import State, digest
from aiostream_mr.recovery.resume.tree import CACHE_PREFIX, is_within
from aiostream_mr.urls import bare, is_remote

OWNER = "owner"
UNUSED_SECONDS = 100 * 24 * 3600  # Longer than a quarterly job waits.
MOST_WITHOUT_OUTPUT = 4


class Cache(State):
    """A job does not need its cache, so it goes on if that is removed or its disk fills up."""

    flag = "--cache"

    def __init__(self, path: str, notice: Callable[[str], None]) -> None:
        self._notice, self._has_failed = notice, False
        super().__init__(path)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._has_failed:
                self._has_failed = True
                self._notice(self._problem(error))


def open_cache(context: JobContext, step: Step) -> Cache:
    """Jobs that map the same folder of inputs in the same way share their work."""
    job, last, recipe = context.job, step.last, context.protocol.recipe("map")
    folder = _made_folder(job, last)
    source = os.path.realpath(job.folder), _input_folder(step.first), step.number
    programs = list(map(command_text, recipe.programs))
    name = digest(os.getuid(), source, programs, recipe.settings, sorted(job.env.items()))
    cache = Cache(os.path.join(folder, CACHE_PREFIX + name), context.events.notice)
    # Whatever wrote the same output before is an older form of this job. Stdout tells less.
    output = None if last.output is None else _location(last, os.fspath(last.output))
    owner = digest(os.getuid(), (output, step.number) if output else source)
    with cache.errors():
        _drop_unused(folder, cache.path, owner, 0 if output else MOST_WITHOUT_OUTPUT - 1)
        cache.folder(OWNER).write_text(owner)
    return cache


def _made_folder(job: Job, last: Job) -> str:
    name = os.fspath(job.cache or "")
    if not name or is_remote(name):
        raise SettingsError(f"--cache needs a folder on this machine, not {bare(name)!r}")
    folder = os.path.realpath(job.resolve(name))
    for each in job, last:
        if each.output is not None and is_within(folder, _location(each, os.fspath(each.output))):
            raise SettingsError(f"--cache {name} must be outside the output folder")
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        problem = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise SettingsError(f"--cache {name} cannot be made: {problem}") from None
    return folder


def _location(job: Job, path: str) -> str:
    return bare(path) if is_remote(path) else os.path.realpath(job.resolve(path))


def _input_folder(job: Job) -> str:
    """Return the folder that all inputs are in, which stays the same as files come and go."""
    paths = [bare(path) if is_remote(path) else job.resolve(path) for path in job.input_patterns]
    folders = [path if os.path.isdir(path) else os.path.dirname(path) for path in paths]
    return os.path.commonpath([f"/{folder}" for folder in folders] or ["/"])


def _drop_unused(folder: str, own: str, owner: str, allowed: int) -> None:
    """Remove the owner's older folders but the latest `allowed`, and any that are long unused."""
    found = []
    for path in glob.glob(f"{glob.escape(folder)}/{CACHE_PREFIX}{'[0-9a-f]' * 32}"):
        with suppress(OSError):
            mark = Path(path, OWNER)
            found.append((mark.stat().st_mtime, mark.read_bytes() == owner.encode(), path))
    for used, is_same, path in sorted(found, reverse=True):
        if path == own:
            continue
        allowed -= is_same
        if (is_same and allowed < 0) or time() - used > UNUSED_SECONDS:
            with suppress(JobError), closing(State(path)) as state:  # Unless it is in use.
                state.remove()

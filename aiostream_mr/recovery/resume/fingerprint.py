"""Sums up everything but its input that can change what a phase writes."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aiostream_mr.engine.protocol import RecordProtocol
from aiostream_mr.events import PHASES, Phase
from aiostream_mr.job import Job
from aiostream_mr.recovery.resume.contents import file_sum
from aiostream_mr.recovery.resume.dependencies import (
    MOST_FILES,
    SMALL_BYTES,
    Dependencies,
    TooManyFiles,
    command_text,
)
from aiostream_mr.recovery.resume.state import digest
from aiostream_mr.storage.files import InputFile
from aiostream_mr.workspace.folder import Workspace, shipped_files


class Stamp(NamedTuple):
    size: int
    modified: int
    changed: int  # Catches an edit that puts the modification time back.
    inode: int


def stamp(path: str | Path) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def input_version(file: InputFile) -> object:
    """Return what changes with an input's content. A size alone does not."""
    if file.remote:
        return file.name, file.size, file.remote.version or os.urandom(16)
    return stamp(file.path)


class Fingerprint(NamedTuple):
    digest: str
    words: set[str]  # Of the phase's commands and scripts.
    stamps: Mapping[Path, Stamp | None]

    def still_holds(self) -> bool:
        """Tell whether a task that has just finished saw the files that were summed up."""
        return all(stamp(path) == then for path, then in self.stamps.items())


def dependencies(
    job: Job, protocol: RecordProtocol, workspace: Workspace
) -> dict[Phase, Dependencies]:
    return {
        phase: Dependencies(
            job,
            protocol.recipe(phase).programs,
            {**workspace.env, **protocol.environment(phase), **job.env},
            workspace.folder,
        )
        for phase in PHASES
    }


def fingerprints(
    job: Job,
    protocol: RecordProtocol,
    workspace: Workspace,
    notice: Callable[[str], None],
    named_by_other_steps: Collection[Path] = (),
) -> dict[Phase, Fingerprint]:
    found = dependencies(job, protocol, workspace)
    named = {phase: {*found[phase].named, *named_by_other_steps} for phase in PHASES}
    results = {}
    for phase, other in zip(PHASES, reversed(PHASES), strict=True):
        uses, recipe = found[phase], protocol.recipe(phase)
        try:
            uses.complete(named[other])
        except TooManyFiles as error:
            notice(f"--resume cannot reuse {phase} tasks: {error} has over {MOST_FILES} files")
            results[phase] = Fingerprint(os.urandom(16).hex(), set(), {})
            continue
        stamps = {path: stamp(path) for path in sorted(uses.files)}
        # A name that serves only the other phase may come and go.
        shipped = [
            file
            for file in shipped_files(job)
            if (source := Path(os.path.realpath(file.source))) in stamps or source.is_dir()
        ]
        facts = (
            list(map(command_text, recipe.programs)),
            recipe.settings,
            (os.path.realpath(job.folder), sorted(shipped), sorted(job.ok_exit_codes)),
            sorted(uses.variables.items()),
            [(str(path), _version(path, then)) for path, then in stamps.items()],
            [(str(path), stamp(path)) for path in sorted(uses.installed)],
        )
        results[phase] = Fingerprint(digest(facts), uses.words, stamps)
    return results


def _version(path: Path, then: Stamp | None) -> object:
    if then and then.size <= SMALL_BYTES:
        with suppress(OSError):
            return file_sum(path)
    return then

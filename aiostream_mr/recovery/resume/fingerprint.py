"""Sums up everything but its input that can change what a phase writes.

Each phase has a record of the files and variables that it may read, with a random token. The token
lasts for as long as those stay the same, and kept tasks are valid only under their own token.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from os.path import realpath
from typing import Any, NamedTuple

from aiostream_mr.blocks import MIB
from aiostream_mr.engine.context import JobContext
from aiostream_mr.errors import JobError
from aiostream_mr.events import PHASES, Phase
from aiostream_mr.flow.steps import offload
from aiostream_mr.recovery.resume.contents import file_sum
from aiostream_mr.recovery.resume.reach import command_text
from aiostream_mr.recovery.resume.roles import Roles
from aiostream_mr.recovery.resume.state import RECORD, State, digest
from aiostream_mr.recovery.resume.survey import Survey, Uses
from aiostream_mr.recovery.resume.tree import TooManyFiles, size_in, stamp
from aiostream_mr.storage.files import InputFile
from aiostream_mr.workspace.folder import shipped_files

SMALL_BYTES = MIB
# Checksums let the next run tell a touched file from a changed one. This bounds their cost, with
# each file charged OPENING_BYTES beyond its size.
MOST_SUMMED_BYTES, OPENING_BYTES = 16 * MIB, MIB // 64
UNKNOWN = "0 changed as the job ran"  # A stamp that no file can match.


def input_version(file: InputFile) -> object:
    """Return what changes with an input's content. A size alone does not."""
    if file.remote:
        return file.name, file.size, file.remote.version or os.urandom(16)
    return file.size, file.snapshot, stamp(file.path)  # It may have grown since it was found.


class Fingerprint(NamedTuple):
    digest: str
    identifiers: set[str]  # Of the phase's commands and scripts.


class Fingerprints:
    def __init__(self, context: JobContext, state: State, name: str = RECORD) -> None:
        self._context, self._state, self._name = context, state, name
        self._record: dict[str, Any] = {}
        self.phases: dict[Phase, Fingerprint] = {}

    async def take(self, others: Roles, notice: Callable[[str], None]) -> None:
        """Compare the files with the last run's record, and put this run's in its place."""
        old = await self._state.facts(self._name, RECORD)
        try:
            await offload(partial(self._compare, old, others, notice))
        except TooManyFiles as error:
            notice(
                f"no work is reused, since {error} has too many files to watch; "
                "list those that the programs use with --depends"
            )
            self.phases = {phase: Fingerprint(os.urandom(16).hex(), set()) for phase in PHASES}
        else:
            await self._state.publish(self._name, self._name, RECORD, self._record)

    async def confirm(self) -> None:
        """Once no task runs, note the files that changed meanwhile, and the sums of the others."""
        if self._record:
            with suppress(TooManyFiles, JobError):
                await offload(self._confirm)
                await self._state.publish(self._name, self._name, RECORD, self._record)

    def _compare(self, old: Any, others: Roles, notice: Callable[[str], None]) -> None:
        # Yesterday's input, output or log is still that, though today's has another name.
        earlier = Roles(*map(frozenset, old["roles"])) if old else Roles()
        data, _, logs = (frozenset(filter(os.path.lexists, paths)) for paths in earlier)
        self._survey = Survey(self._context, others.joined(Roles(data, logs=logs)))
        found, tokens = self._survey.uses(), dict[Phase, str]()
        self._sums = old["sums"] if old else {}
        for phase, uses in found.items():
            if old and (then := old[phase])["settings"] == self._settings(phase, uses):
                if (change := next(self._changes(then, uses, earlier.scripts), None)) is None:
                    tokens[phase] = then["token"]
                elif phase == "map" or tokens:
                    notice(f"redoing the {phase} tasks: {change}")
        if "map" not in tokens and (data or logs):  # Changed programs may have a use for them.
            self._survey = Survey(self._context, others)
            found, tokens = self._survey.uses(), {}
        # With no sums, a file that is changed and changed back before a kill still shows.
        self._record = {"roles": list(map(list, self._survey.roles)), "sums": {}}
        for phase, uses in found.items():
            token = tokens.get(phase) or os.urandom(16).hex()
            self.phases[phase] = Fingerprint(token, uses.identifiers)
            self._record[phase] = {
                "settings": self._settings(phase, uses),
                "token": token,
                "stamps": uses.stamps,
                "named": list(uses.named),
                "variables": _variables(uses),
            }

    def _settings(self, phase: Phase, uses: Uses) -> str:
        job, recipe = self._context.job, self._context.protocol.recipe(phase)
        # A shipped script that only the other phase runs must not redo this one.
        shipped = [file for file in shipped_files(job) if realpath(file.source) in uses.named]
        return digest(
            list(map(command_text, recipe.programs)),
            recipe.settings,
            (realpath(job.folder), sorted(shipped), sorted(job.ok_exit_codes)),
        )

    def _changes(self, then: Any, uses: Uses, earlier_scripts: frozenset[str]) -> Iterator[str]:
        launch = os.path.join(realpath(self._context.job.folder), "")
        for path in _differing(uses.stamps, then["stamps"]):
            before, now = then["stamps"].get(path), uses.stamps.get(path)
            name = path.removeprefix(launch)
            if now is None:
                if not os.path.lexists(path):  # Or else it has a role now, as a new input does.
                    yield f"{name} is gone"
            elif before is None:
                if path not in earlier_scripts:  # Or else it has lost its role.
                    yield f"{name} is new"
            elif not (known := self._sums.get(path)) or known != [before, _sum_of(path, now)]:
                yield f"{name} has changed"
        for name in _differing(_variables(uses), then["variables"]):
            yield f"the variable {name} has changed"
        for path in uses.named.difference(then["named"]) & uses.stamps.keys():  # As PATH changes.
            yield f"{path.removeprefix(launch)} is used now"

    def _confirm(self) -> None:
        sums, room = {}, MOST_SUMMED_BYTES
        for phase in PHASES:
            for path, then in self._record[phase]["stamps"].items():
                if (known := self._sums.get(path)) and known[0] == then:
                    sums[path] = known
                elif path not in sums and room > 0 and (total := _sum_of(path, then)):
                    sums[path], room = [then, total], room - size_in(then) - OPENING_BYTES
        for phase, uses in self._survey.uses().items():
            stamps = self._record[phase]["stamps"]
            stamps.update(dict.fromkeys(_differing(uses.stamps, stamps), UNKNOWN))
        self._record["sums"] = sums


def _variables(uses: Uses) -> dict[str, str]:
    return {name: digest(value) for name, value in uses.variables.items()}  # They may be secret.


def _differing(one: dict[str, str], other: dict[str, str]) -> list[str]:
    return [] if one == other else [k for k in one | other if one.get(k) != other.get(k)]


def _sum_of(path: str, stamp: str) -> str | None:
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return realpath(path)
        if stat.S_ISREG(mode) and size_in(stamp) <= SMALL_BYTES:
            return f"{mode:o} {file_sum(path)}"
    return None

"""The rule for what a phase depends on: the launch folder, and whatever its programs name."""

import glob
import os
from collections.abc import Iterator
from typing import NamedTuple

from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.variables import OUTPUT_VARIABLE
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import PHASES, Phase
from aiostream_mr.job import Job
from aiostream_mr.recovery.resume.reach import Reach, in_real_folder, outer_folders
from aiostream_mr.recovery.resume.roles import Roles, job_roles
from aiostream_mr.recovery.resume.tree import Tree, settle
from aiostream_mr.workspace.folder import shipped_files


class Uses(NamedTuple):
    """What one phase may read."""

    stamps: dict[str, str]  # Of files. Those that it names come first.
    variables: dict[str, str]
    identifiers: set[str]  # Of its commands and scripts.
    named: set[str]  # The files and folders that its programs name.


def roles_in(context: JobContext) -> Roles:
    return _roles(context, _reaches(context))


def _reaches(context: JobContext) -> dict[Phase, Reach]:
    job, protocol, workspace = context.job, context.protocol, context.workspace
    return {
        phase: Reach(
            job,
            programs,
            {**workspace.env, **protocol.environment(phase), **job.env},
            workspace.folder,
        )
        for phase in PHASES
        if (programs := protocol.recipe(phase).programs)
    }


def _roles(context: JobContext, reaches: dict[Phase, Reach]) -> Roles:
    scripts = frozenset(path for reach in reaches.values() for path in reach.scripts)
    return job_roles(context.job, context.protocol.input_files()).joined(Roles(scripts=scripts))


class Survey:
    """Finds what each phase may read. `known` has the roles of other steps, and of earlier runs."""

    def __init__(self, context: JobContext, known: Roles) -> None:
        self._job, self._private = context.job, os.path.realpath(context.scratch.parent)
        self._launch = os.path.realpath(context.job.folder)
        self._outer = outer_folders(self._launch, context.workspace.env)
        self._reaches = _reaches(context)
        self._listed = list(_listed(context.job))
        self.roles = _roles(context, self._reaches).joined(known)
        self._has_followed = False

    def uses(self) -> dict[Phase, Uses]:
        """Look at the files as they are now. Raises TooManyFiles."""
        project = Tree(self._outer)
        for root in self._listed if self._reaches else ():
            if root in self._outer:
                project.add(root, self.roles.paths)
        if not self._has_followed:
            self._has_followed = True
            for reach in self._reaches.values():
                reach.follow([*project.stamps, *self.roles.scripts])
                self.roles = self.roles.joined(Roles(logs=frozenset(reach.written)))
        for path in self.roles.logs:
            project.stamps.pop(path, None)
        found = {phase: self._uses(reach, project.copy()) for phase, reach in self._reaches.items()}
        settle(project.change_times)
        return {phase: found.get(phase, Uses({}, {}, set(), set())) for phase in PHASES}

    def _uses(self, reach: Reach, tree: Tree) -> Uses:
        job, roles = self._job, self.roles
        skipped = roles.logs | (frozenset() if reach.may_run_any_script else roles.scripts)
        shipped = {os.path.realpath(file.source) for file in shipped_files(job)}
        named = shipped - skipped
        if job.depends is None:
            named |= reach.named | (roles.scripts - skipped) | _named_by_basename(reach, roles)
        else:
            named |= reach.scripts
        # What was unpacked in a private folder counts through its archive.
        named = {path for path in named if not path.startswith(f"{self._private}/aiomr-job_")}
        for root in named.union(root for root in self._listed if root not in self._outer):
            tree.add(root, skipped)
        for name in (reach.imported | reach.words) & tree.closed.keys():
            for folder in tree.closed[name] - self._outer:
                tree.add(folder)
        first = {path: tree.stamps[path] for path in named if path in tree.stamps}
        return Uses(first | tree.stamps, reach.variables, reach.identifiers, named)


def _named_by_basename(reach: Reach, roles: Roles) -> set[str]:
    """Return the job's own files that a program may reach as in `$(dirname $file)/name`."""
    names = {name for name in map(os.path.basename, reach.words) if not name.isdigit()}
    found = {p for p in roles.paths if os.path.basename(p) in names and os.path.isfile(p)}
    if OUTPUT_VARIABLE in reach.identifiers or any(name.startswith("part-") for name in names):
        found.update(filter(os.path.isdir, roles.data))
    return found


def _listed(job: Job) -> Iterator[str]:
    """Yield what --depends lists, or else the launch folder."""
    if job.depends is None:
        yield os.path.realpath(job.folder)
    for name in job.depends or ():
        path = job.resolve(name)
        if not (paths := [path] if os.path.exists(path) else glob.glob(path, recursive=True)):
            raise SettingsError(f"--depends {os.fspath(name)}: no such file or folder")
        yield from map(in_real_folder, paths)

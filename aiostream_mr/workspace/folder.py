"""The folder that tasks run in, with the files that the job ships."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from aiostream_mr.blocks import MIB
from aiostream_mr.errors import InputError, OutputError, SettingsError
from aiostream_mr.job import AnyPath, Job, Program, Shipped, source_of
from aiostream_mr.process.shell.command import Command, prepare
from aiostream_mr.references import LOADING_VARIABLE
from aiostream_mr.urls import is_remote

# A copy can be made executable, and a copied script imports its shipped neighbours.
LARGEST_COPY_BYTES = 16 * MIB
# How far above a private folder `..` still leads to the user's files, and how many it may lead to.
LINKED_PARENTS, MOST_PARENT_ENTRIES = 3, 1000


class Workspace(NamedTuple):
    folder: str
    shipped: frozenset[str]
    env: Mapping[str, str]
    # Each private folder, with the user's folder that it stands for and the entries that we put in.
    mirrors: Sequence[tuple[str, str, Mapping[str, int | str]]] = ()

    def command(self, program: Program, role: str) -> Command:
        words = program if isinstance(program, str) else [os.fspath(word) for word in program]
        return prepare(words, role, folder=self.folder, env=self.env, shipped=self.shipped)

    def bring_back_new_files(self) -> None:
        """Move what tasks made in a private folder to where they meant it to be."""
        moves, displaced = list[tuple[str, str]](), set[int | str]()
        for ours, theirs, staged in self.mirrors:
            present = _identities(ours)
            displaced.update(was for name, was in staged.items() if present.get(name) != was)
            for name, identity in present.items():
                path, is_new = os.path.join(ours, name), staged.get(name) != identity
                is_ours = (
                    name == "__pycache__" or os.path.relpath(path, self.folder) in self.shipped
                )
                if is_new and not is_ours and os.path.isdir(theirs):
                    moves.append((path, os.path.join(theirs, name)))
        # A task that renamed a link believes the file safe, and may have reused its name.
        for original in displaced.intersection(to for path, _ in moves for to in _targets(path)):
            raise OutputError(
                f"a task renamed {original}, which it cannot do in a job that ships files from "
                "elsewhere. That file is unchanged. Have the task copy it instead."
            )
        for source, target in moves:
            _move(source, target)


def _identities(folder: str) -> dict[str, int | str]:
    """A link is known by its target, since a removed link's inode may go to a new file."""
    with os.scandir(folder) as entries:
        return {it.name: os.readlink(it) if it.is_symlink() else it.inode() for it in entries}


def _targets(path: str) -> Iterator[str]:
    """Yield the targets of the links at or under path."""
    if os.path.islink(path):
        yield os.readlink(path)
    elif os.path.isdir(path):
        for name in os.listdir(path):
            yield from _targets(os.path.join(path, name))


def _move(source: str, target: str) -> None:
    import shutil

    try:
        if os.path.isdir(source) and not os.path.islink(source):
            shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.move(source, target)
    except OSError as error:
        raise OutputError(f"cannot keep {target}, which a task made: {error}") from None


def shipped_files(job: Job) -> list[Shipped]:
    """Return each name that is shipped from this machine once, with an absolute source."""
    by_name: dict[str, Shipped] = {}
    for file in job.files:
        if is_remote(source_of(file)):
            continue
        if not isinstance(file, Shipped):
            file = Shipped(os.fspath(file), os.path.basename(os.path.abspath(job.resolve(file))))
        source = job.resolve(file.source)
        if not file.source or not os.path.exists(source):
            raise SettingsError(f"the file to ship, {file.source}, does not exist")
        if os.path.isabs(file.name) or {"", ".", ".."} & set(file.name.split("/")):
            raise SettingsError(f"{file.source} cannot be shipped under the name {file.name!r}")
        first = by_name.setdefault(file.name, file._replace(source=source))
        if not os.path.samefile(first.source, source) or first.unpack != file.unpack:
            raise SettingsError(f"{first.source} and {source} are both shipped as {file.name}")
    return list(by_name.values())


def _with_local_copies(job: Job, new_path: Callable[[], str]) -> Job:
    urls = dict.fromkeys(filter(is_remote, map(source_of, job.files)))
    if not urls:
        return job
    from aiostream_mr.storage.remote_copy import download

    try:
        copies = {url: download(url, new_path()) for url in urls}
    except InputError as error:
        raise SettingsError(f"cannot ship {error.path}: {error.problem}") from None

    def local(file: AnyPath | Shipped) -> AnyPath | Shipped:
        if isinstance(file, Shipped):
            return file._replace(source=copies.get(file.source, file.source))
        return copies.get(os.fspath(file), file)

    return replace(job, files=list(map(local, job.files)))


def make_workspace(job: Job, env: Mapping[str, str], new_path: Callable[[], str]) -> Workspace:
    """Use the launch folder, unless a shipped name would mean something else there."""
    if script := os.environ.get(LOADING_VARIABLE):
        raise SettingsError(
            f"{script} starts a job when a worker imports it for its functions. "
            'Start the job under `if __name__ == "__main__":`.'
        )
    launch, files = os.path.abspath(job.folder), shipped_files(_with_local_copies(job, new_path))
    if not os.path.isdir(launch):
        raise SettingsError(f"the launch folder {launch} does not exist")
    folder, pairs = launch, list[tuple[str, str]]()
    if not all(_is_in_place(file, launch) for file in files):
        real = os.path.realpath(launch)
        names = list(filter(None, real.split("/")))[-LINKED_PARENTS:]
        folder = os.path.join(new_path(), *names)
        for file in files:
            _stage(file, folder)
        pairs += _link_parents(real, folder, len(names))
        pairs += _link_other_entries(launch, folder, {file.name for file in files})
        env = {**env, "PWD": folder}
    mirrors = [(ours, theirs, _identities(ours)) for ours, theirs in pairs]
    return Workspace(folder, frozenset(file.name for file in files), env, mirrors)


def _is_in_place(file: Shipped, launch: str) -> bool:
    there = os.path.join(launch, file.name)
    return not file.unpack and os.path.exists(there) and os.path.samefile(there, file.source)


def _stage(file: Shipped, folder: str) -> None:
    import shutil

    target = os.path.join(folder, file.name)
    parent = os.path.dirname(target)
    if not os.path.realpath(target).startswith(os.path.realpath(folder) + "/"):
        raise SettingsError(f"{file.name} cannot be shipped into another shipped folder")
    try:
        os.makedirs(parent, exist_ok=True)
        if file.unpack:
            from aiostream_mr.workspace.archives import unpack

            unpack(file.source, target)
        elif os.path.isfile(file.source) and os.path.getsize(file.source) <= LARGEST_COPY_BYTES:
            shutil.copyfile(file.source, target)
            os.chmod(target, 0o700)
        else:
            os.symlink(file.source, target)
    except OSError as error:
        raise SettingsError(f"cannot ship {file.source}: {error.strerror or error}") from None


def _link_other_entries(launch: str, folder: str, shipped: set[str]) -> Iterator[tuple[str, str]]:
    yield folder, launch
    for name in os.listdir(launch):
        theirs, ours = os.path.join(launch, name), os.path.join(folder, name)
        if not os.path.lexists(ours):
            os.symlink(theirs, ours)
        elif name not in shipped and os.path.isdir(theirs):
            inner = {path.partition("/")[2] for path in shipped if path.startswith(name + "/")}
            yield from _link_other_entries(theirs, ours, inner)


def _link_parents(theirs: str, ours: str, levels: int) -> Iterator[tuple[str, str]]:
    for _ in range(levels):
        (theirs, own_name), ours = os.path.split(theirs), os.path.dirname(ours)
        yield ours, theirs
        with suppress(PermissionError):
            if len(names := os.listdir(theirs)) <= MOST_PARENT_ENTRIES:
                for name in set(names) - {own_name}:
                    os.symlink(os.path.join(theirs, name), os.path.join(ours, name))

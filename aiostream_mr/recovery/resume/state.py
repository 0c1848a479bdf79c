"""The locked folder in which finished work waits for the next run.

Each entry is a folder named for a task, so that newer work replaces older. It is published by a
rename, and its manifest is sealed with a key that sums up everything the work depended on.
Nothing is synced: what a power cut tears fails its checksum, and is done again.
"""

import fcntl
import hashlib
import json
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiostream_mr.errors import MachineError, SettingsError
from aiostream_mr.flow.files import read_file, rename, write_file
from aiostream_mr.flow.steps import offload
from aiostream_mr.job import Job
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.storage.scratch import Scratch
from aiostream_mr.urls import bare
from aiostream_mr.version import __version__

FORMAT = 3
MANIFEST, DRAFT, RECORD = "manifest", "draft-", "record"


def digest(*facts: object) -> str:
    """Sum up plain values, whose reprs are the same in every process."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def state_path(job: Job, scratch: Scratch, kind: str = "resume") -> str:
    if job.output is None or job.has_remote_output:
        inputs = [bare(pattern) for pattern in job.input_patterns]  # Tokens expire and change.
        name = digest(os.path.realpath(job.folder), job.output or inputs)
        return os.path.join(scratch.parent, f".aiomr-{kind}-{os.getuid()}-{name}")
    output = Path(os.path.realpath(job.resolve(job.output)))
    # The output's parents are made only on success, so the nearest one can differ between runs.
    name = f".aiomr-{kind}-{digest(str(output))}"
    choices = [parent / name for parent in output.parents if parent.is_dir()]
    return str(next(filter(os.path.lexists, choices), choices[0]))


class InUse(SettingsError):
    """Another job holds the folder."""


class State:
    flag = "--resume"

    def __init__(self, path: str) -> None:
        self.path = path
        with State.errors(self):  # Not self.errors: even a cache must get its lock.
            while not self._lock():
                pass
            self.drop(_is_draft)

    def _lock(self) -> bool:
        """Return False if a job that was just ending took the folder away."""
        with suppress(FileExistsError):
            os.mkdir(self.path, 0o700)
        try:
            self._descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            return False
        is_held = False
        try:
            status = os.fstat(self._descriptor)
            if not _is_ours(status, os.path.dirname(self.path)):
                raise SettingsError(
                    f"{self.flag}: {self.path} is not private to you; remove it, "
                    "or keep work in a folder of your own"
                )
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(FileNotFoundError):
                is_held = self._is_held()
        except BlockingIOError:
            raise InUse(
                f"{self.flag}: another job is using {self.path}; wait for it to end, or stop it"
            ) from None
        finally:
            if not is_held:
                os.close(self._descriptor)
        return is_held

    def _is_held(self) -> bool:
        """If the folder was removed, another job may hold the one that has its name now."""
        return os.path.samestat(os.fstat(self._descriptor), os.lstat(self.path))

    def folder(self, name: str) -> Path:
        return Path(self.path, name)

    def draft(self, name: str) -> Path:
        if not self._is_held():
            raise OSError("it was removed as the job ran")
        folder = self.folder(DRAFT + name)
        folder.mkdir(exist_ok=True)
        return folder

    async def publish(self, draft_name: str, name: str, key: str, facts: object) -> None:
        def begin() -> tuple[Path, bytes, bytes]:
            text = json.dumps(facts).encode()
            return self.draft(draft_name), _seal(key, text), text

        with self.errors():
            draft, seal, text = await offload(begin)
            await write_file(draft / MANIFEST, [seal, b"\n", text])
            await offload(partial(remove_tree, str(self.folder(name))))
            await rename(draft, self.folder(name))

    async def facts(self, name: str, key: str) -> Any:
        """Return what was published under this key, or None."""
        try:
            seal, _, text = (await read_file(self.folder(name) / MANIFEST)).partition(b"\n")
        except OSError:
            return None
        return await offload(lambda: json.loads(text) if seal == _seal(key, text) else None)

    def drop(self, is_stale: Callable[[str], bool]) -> None:
        with suppress(FileNotFoundError):
            for name in filter(is_stale, os.listdir(self.path) if self._is_held() else ()):
                remove_tree(str(self.folder(name)))

    def remove(self) -> None:
        self.drop(lambda name: True)

    def close(self) -> None:
        """Let go of the folder, and remove it if it holds no work."""
        with suppress(OSError):
            self.drop(_is_draft)
            if all(name.startswith(RECORD) for name in os.listdir(self.path)):
                self.remove()
            os.rmdir(self.path)
        os.close(self._descriptor)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MachineError(
                f"{self._problem(error)}. Fix that, or run without {self.flag}."
            ) from None

    def _problem(self, error: OSError) -> str:
        return f"cannot keep finished work in {self.path}: {error.strerror or error}"


def _is_ours(status: os.stat_result, parent: str) -> bool:
    """Tell whether a folder is as private as its file system lets anything of ours be."""
    others_may_write = status.st_mode & 0o022
    if status.st_uid == os.geteuid() and not others_may_write:
        return True
    if os.stat(parent).st_mode & stat.S_ISVTX:  # A shared temp folder, where anyone could plant it.
        return False
    # WSL, CIFS and NFS may give every file one mode or one owner, which a new file shows.
    with tempfile.NamedTemporaryFile(dir=parent, prefix=".aiomr-probe-") as probe:
        new = os.fstat(probe.fileno())
    has_fixed_modes = bool(new.st_mode & 0o177)  # It was made with 0o600.
    return status.st_uid == new.st_uid and (has_fixed_modes or not others_may_write)


def _is_draft(name: str) -> bool:
    return name.startswith(DRAFT)


def _seal(key: str, text: bytes) -> bytes:
    return digest(FORMAT, __version__, key, hashlib.sha256(text).digest()).encode()

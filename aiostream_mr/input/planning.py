"""What planning has to work with: a part of the running job, and threads to look at files."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from aiostream_mr.errors import InputError
from aiostream_mr.storage.files import InputFile

T = TypeVar("T")

SKIPPED_FILES = "aiomr", "skipped files"
LEAST_THREADS = 8  # Looking at a file is mostly waiting.


class Planning(NamedTuple):
    """What planning splits and cutting chunks may use of the running job."""

    workers: int
    stop: threading.Event
    notice: Callable[[str], None]
    counters: Counter[tuple[str, str]]
    new_path: Callable[[], str]


def in_threads(work: Callable[[InputFile], T], files: Sequence[InputFile], count: int) -> list[T]:
    if len(files) < 2:
        return list(map(work, files))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, files))


class BadFiles:
    """Leaves out files that cannot be read, as many as --skip-bad-files allows."""

    def __init__(self, allowed: int, planning: Planning) -> None:
        self.allowed, self._planning = allowed, planning

    def sift(
        self, files: Sequence[InputFile], look: Callable[[InputFile], T], threads: int
    ) -> dict[InputFile, T]:
        """Look at the files at once. Return what was seen in those that are sound."""

        def outcome(file: InputFile) -> T | InputError:
            try:
                return look(file)
            except InputError as error:
                if not self.allowed:
                    raise
                return error

        seen, counters = {}, self._planning.counters
        for file, found in zip(files, in_threads(outcome, files, threads), strict=True):
            if not isinstance(found, InputError):
                seen[file] = found
                continue
            if counters[SKIPPED_FILES] == self.allowed:
                more = f"That is one more bad file than --skip-bad-files {self.allowed} allows"
                raise InputError(found.path, f"{found.problem}. {more}", found.offset)
            counters[SKIPPED_FILES] += 1
            self._planning.notice(f"skipped the bad file {file.name}: {found}")
        return seen

    def sound(
        self, files: Sequence[InputFile], read: Callable[[InputFile], None]
    ) -> list[InputFile]:
        """Read each file through before any is mapped, so that none counts in part."""
        if not self.allowed:
            return list(files)
        sized = [file for file in dict.fromkeys(files) if file.size is not None]
        seen = self.sift(sized, read, self._planning.workers)
        return [file for file in files if file.size is None or file in seen]

"""Narrows a failing split down to its bad records, and keeps them for the user."""

import os
from collections.abc import Awaitable, Callable
from itertools import count, pairwise

from aiostream_mr.errors import OutputError
from aiostream_mr.input.selection import END
from aiostream_mr.job import Job


class BadRecords:
    """One job's allowance of records to skip, and those that it has skipped."""

    def __init__(self, job: Job) -> None:
        self._job, self._left = job, job.skip_bad_records
        self._by_place: dict[tuple[int, int], list[bytes]] = {}
        self.count = 0

    async def find(
        self, records: int, fails: Callable[[range], Awaitable[bool]]
    ) -> list[int] | None:
        """Return the numbers of records that fail on their own, or None if they are too many."""
        found: list[int] = []
        suspects = [range(records)] if records else []
        while suspects:
            suspect = suspects.pop()
            # The whole split is known to fail.
            if len(suspect) < records and not await fails(suspect):
                continue
            if len(suspect) > 1:
                middle = len(suspect) // 2
                suspects += [suspect[middle:], suspect[:middle]]
                continue
            if not self._left:
                return None
            self._left -= 1
            found.append(suspect.start)
        return found

    def add(self, place: tuple[int, int], records: int, lines: list[bytes]) -> None:
        self._by_place[place] = lines
        self.count += records

    def save(self, job_id: str) -> str:
        """Write them, in input order, to a new file beside a local output. Return its path."""
        output = None if self._job.has_remote_output else self._job.output
        stem = self._job.resolve(output or f"aiomr-{job_id}").rstrip("/")
        for number in count(1):
            path = f"{stem}.skipped" + (f".{number}" if number > 1 else "")
            try:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "xb") as file:
                    for _, lines in sorted(self._by_place.items()):
                        file.writelines(lines)
                break
            except OSError as error:
                if not isinstance(error, FileExistsError) or not os.path.lexists(path):
                    raise OutputError(f"cannot write {path}: {error.strerror}") from None
        return path


def all_but(numbers: list[int]) -> list[range]:
    return [range(after + 1, before) for after, before in pairwise([-1, *numbers, END])]

"""Runs variations on the engine, and gathers what they write."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from aiostream_mr.api.run import run
from aiostream_mr.check.variation import Subject, Trial, Variation
from aiostream_mr.errors import JobError, RecordError, TaskFailed
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.storage.scratch import Scratch

# Only long fractions, so that timestamps and other exact decimals are compared exactly.
LONG_FRACTION = re.compile(rb"(?=[\d.]{16})\d+\.\d{7,}")


class Outcome(NamedTuple):
    trial: Trial
    lines: Counter[bytes]
    failure: JobError | None = None

    def matches(self, other: "Outcome") -> bool:
        return not self.failure and not other.failure and self.lines == other.lines

    def nearly_matches(self, other: "Outcome") -> bool:
        """Say whether the two differ by no more than floating-point rounding."""
        return not self.failure and _rounded(self.lines) == _rounded(other.lines)


def _rounded(lines: Counter[bytes]) -> Counter[bytes]:
    def shorter(number: re.Match[bytes]) -> bytes:
        return b"%.11g" % float(number[0])

    return Counter(LONG_FRACTION.sub(shorter, line) for line in lines.elements())


class Runner:
    def __init__(self, subject: Subject, scratch: Scratch) -> None:
        self._subject, self._scratch = subject, scratch
        self._outcomes: dict[Variation, Outcome] = {}

    async def outcome(self, variation: Variation) -> Outcome:
        if variation not in self._outcomes:
            self._outcomes[variation] = await self.run_afresh(variation)
        return self._outcomes[variation]

    async def run_afresh(self, variation: Variation) -> Outcome:
        trial = Trial(self._subject, variation, self._scratch.new_path)
        with self._scratch.errors():
            folder = self._scratch.new_path()
        job = replace(
            self._subject.varied(trial),
            output=folder,
            retries=0,
            speculate=False,
            skip_bad_records=0,
            resume=False,
            cache=None,
            overwrite=False,
            replay=None,
        )
        lines: Counter[bytes] = Counter()
        try:
            result = await run(job)
        except (TaskFailed, RecordError) as error:
            return Outcome(trial, lines, error)
        for part in result.parts:
            if data := Path(part).read_bytes():
                lines.update(data.removesuffix(b"\n").split(b"\n"))
        remove_tree(folder)
        return Outcome(trial, lines)

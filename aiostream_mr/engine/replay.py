"""Labels that name a task's input exactly, so that a later job can run that task alone."""

import re
from typing import NamedTuple

from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Task

LABEL = (
    r"(map|reduce)-(\d{1,9})/([1-9]\d{0,5})(?:\.(\d{1,9})\.(\d{1,9}))?"
    r"(?::((?:[0-9a-f]{2})*)-((?:[0-9a-f]{2})*))?"
)


class Replay(NamedTuple):
    task: Task
    workers: int  # The splits depend on it.
    place: tuple[int, int]
    # Partitions are cut from samples that differ from run to run, so their keys are spelt out.
    low: bytes = b""
    high: bytes = b""

    def __str__(self) -> str:
        label = f"{self.task}/{self.workers}"
        if self.place != (self.task.number, 0):
            label += f".{self.place[0]}.{self.place[1]}"
        return label + (f":{self.low.hex()}-{self.high.hex()}" if self.low or self.high else "")

    @classmethod
    def parse(cls, label: str) -> "Replay":
        if not (match := re.fullmatch(LABEL, label)):
            raise SettingsError(f"--replay takes a task as a failure names it, not {label!r}")
        task = Task("map" if match[1] == "map" else "reduce", int(match[2]))
        place = int(match[4] or task.number), int(match[5] or 0)
        low, high = (bytes.fromhex(digits or "") for digits in match.group(6, 7))
        return cls(task, int(match[3]), place, low, high)

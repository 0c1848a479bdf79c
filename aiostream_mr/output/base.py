"""What every output does."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from aiostream_mr.blocks import Feed
from aiostream_mr.errors import OutputError
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.storage.files import InputFile


class PartStyle(NamedTuple):
    suffix: str = ""
    keeps_empty: bool = True
    marks_success: bool = True
    encoder_bytes: int = 0  # The memory that compressing one part takes.


class Output(ABC):
    """Each attempt writes under its own name, and counts only if it is accepted."""

    uri: str | None = None
    is_ordered = False  # Whether parts must be started in order, and accepted in turn.
    is_published = False

    def protect_inputs(self, inputs: Sequence[InputFile]) -> None:  # noqa: B027
        """Raise OutputError if publishing would destroy one of these. This blocks."""

    def require_reachable(self) -> None:  # noqa: B027
        """Raise OutputError unless this machine sees what another has staged. This blocks."""

    def side_folder(self, attempt: str) -> str | None:
        """Return where an attempt may leave files of its own for the output."""
        return None

    async def begin(self, attempt: str) -> None:  # noqa: B027
        """Make the side folder."""

    @abstractmethod
    async def write(self, attempt: str, task: Task, part: Flow[Feed]) -> None: ...

    async def finish(self, attempt: str, stop: threading.Event) -> None:  # noqa: B027
        """Send off the side files of an attempt that has succeeded."""

    @abstractmethod
    async def accept(
        self, attempt: str, task: Task, place: tuple[int, int], has_part: bool
    ) -> None:
        """Parts are numbered in the order of their places."""

    @abstractmethod
    def reject(self, attempt: str) -> None:
        """Delete the attempt's files. This blocks."""

    def supersedes(self, path: str, watchdog: Watchdog) -> None:  # noqa: B027
        """Have path removed if this process dies once the output is published."""

    async def commit(self) -> list[Path] | list[str]:
        self.is_published = True
        return []


def part_name(number: int, parts: int, suffix: str) -> str:
    digits = max(5, len(str(parts - 1)))  # So that `cat out/*` keeps the order.
    return f"part-{number:0{digits}d}{suffix}"


def unreachable(name: str) -> OutputError:
    return OutputError(
        f"cannot reach the output {name}; give a URL or a path that all workers share"
    )


def side_file_clash(name: str) -> OutputError:
    return OutputError(
        f"two tasks wrote {name} for the output; put $mapreduce_task_id in the names of side files"
    )

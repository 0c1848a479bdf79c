"""What every output does."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from aiostream_mr.blocks import MIB, Feed
from aiostream_mr.errors import OutputError
from aiostream_mr.events import Task
from aiostream_mr.flow.flow import Flow
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.shuffle.order.ordering import Fields
from aiostream_mr.storage.files import InputFile

MEMBER_BYTES = 2 * MIB  # Of one compressed file, before compression.

# "by name" is a file that follows a folder's rules. "always" replaces any regular file.
OneFile: TypeAlias = Literal["never", "by name", "always"]
Compress: TypeAlias = Callable[[memoryview], bytes]  # Returns one whole member.


class ByValue(NamedTuple):
    """How lines are dealt out to a folder for each value of their first fields."""

    depth: int  # How many fields.
    fields: Callable[[], Fields]
    header: Callable[[], bytes]  # Goes on top of each value's lines.
    batch_bytes: int  # For each task.
    last_batch_bytes: int  # For the commit, which has the memory of all tasks.


class PartStyle(NamedTuple):
    suffix: str = ""
    keeps_empty: bool = True
    marks_success: bool = True
    encoder_bytes: int = 0  # The memory that compressing one part takes.
    is_durable: bool = True  # Otherwise the parts are scratch, which need never reach the disk.
    held_bytes: int = 0  # Of a part that waits for its turn, how much may wait in memory.
    is_bson: bool = False
    one_file: OneFile = "never"
    by_value: ByValue | None = None
    # With one_file or by_value, tasks write plain parts, and the output compresses them with this.
    compress: Compress | None = None
    encoders: int = 1  # How many members of one file may be compressed at once.

    @property
    def is_file(self) -> bool:
        return self.one_file != "never"

    @property
    def noun(self) -> str:
        return "file" if self.is_file else "directory"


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


def no_side_files(output: str, name: str) -> OutputError:
    return OutputError(
        f"a task wrote the side file {name}, but the output {output} is one file; "
        f"write {output}/ for a folder"
    )


def side_file_clash(name: str) -> OutputError:
    return OutputError(
        f"two tasks wrote {name} for the output; put $mapreduce_task_id in the names of side files"
    )

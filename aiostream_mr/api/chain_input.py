"""How a step of a chain reads the parts of the step before, beside any inputs of its own."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.planning import Planning
from aiostream_mr.input.sizes import Sizing
from aiostream_mr.input.splits import readable_files
from aiostream_mr.job import Job
from aiostream_mr.lines.protocol import LineProtocol
from aiostream_mr.storage.files import InputFile
from aiostream_mr.workspace.folder import Workspace

EXACT = b"\n"  # Naming the delimiter turns all tidying off.


def reading(job: Job, folder: str, parts: Sequence[Path]) -> Job:
    """Return the job, made to read the parts in folder."""
    paths = list(map(os.fspath, parts))
    if job.protocol:  # It has its own way of reading.
        return replace(job, inputs=paths or folder)
    if job.inputs is None:
        return replace(job, inputs=folder, protocol=partial(PartsProtocol, paths))
    return replace(job, protocol=partial(JoinProtocol, paths))


class PartsProtocol(LineProtocol):
    """Reads the parts alone."""

    def __init__(self, parts: list[str], job: Job, workspace: Workspace) -> None:
        super().__init__(job, workspace)
        self._parts = parts
        self.options = self.options._replace(delimiter=self.options.delimiter or EXACT)

    def input_files(self) -> Sequence[InputFile]:
        return find_inputs(self._parts, "/")


class JoinProtocol(LineProtocol):
    """Reads the parts, then the job's inputs. Its input settings are for those inputs only."""

    def __init__(self, parts: list[str], job: Job, workspace: Workspace) -> None:
        super().__init__(job, workspace)
        self._parts = [
            file._replace(name=f"{os.path.basename(file.path)} of the step before")
            for file in find_inputs(parts, "/")
        ]

    def _inputs(self, sizing: Sizing, planning: Planning) -> list[tuple[InputFile, ReadOptions]]:
        own = readable_files(
            self.input_files(), self.options, sizing, self._job.skip_bad_files, planning
        )
        exact = self.options._replace(
            input_format="text",
            delimiter=EXACT,
            encoding=None,
            header=False,
            record_start=None,
            record_lines=None,
        )
        parts, others = (
            [(file, exact) for file in self._parts],
            [(file, self.options) for file in own],
        )
        has_header_on_top = self.options.shows_header and self.options.is_map_only
        return others + parts if has_header_on_top else parts + others

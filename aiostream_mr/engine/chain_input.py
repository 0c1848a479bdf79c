"""How a step of a chain reads the parts of the step before, beside any inputs of its own."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from aiostream_mr.blocks import Feed
from aiostream_mr.engine.attempt import Attempt, Source
from aiostream_mr.engine.lines import LineDialect
from aiostream_mr.engine.workspace import Workspace
from aiostream_mr.formats.codecs import codec_for
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.pieces import Split, Stream, TextOptions
from aiostream_mr.input.splits import plan_splits
from aiostream_mr.job import Job

EXACT = TextOptions(delimiter=b"\n")  # Naming the delimiter turns all tidying off.


def reading(job: Job, folder: str, parts: Sequence[Path]) -> Job:
    """Return the job, made to read the parts in folder."""
    paths = list(map(os.fspath, parts))
    if job.inputs is None:
        return replace(job, inputs=folder, dialect=partial(PartsDialect, paths))
    return replace(job, dialect=partial(JoinDialect, paths))


class PartsDialect(LineDialect):
    """Reads the parts alone."""

    def __init__(self, parts: list[str], job: Job, workspace: Workspace) -> None:
        super().__init__(job, workspace)
        self._patterns = parts
        if not self.text_options.delimiter:
            self.text_options = self.text_options._replace(delimiter=EXACT.delimiter)


class JoinDialect(LineDialect):
    """Reads the parts, then the job's inputs. Its text options are for those inputs only."""

    def __init__(self, parts: list[str], job: Job, workspace: Workspace) -> None:
        super().__init__(job, workspace)
        self._exact = copy(self)
        self._exact.text_options = EXACT
        # The job may also name a part as an input, and that copy is read as any input is.
        self._parts = [
            file._replace(name=f"{os.path.basename(file.path)} of the step before")
            for file in find_inputs(parts, "/")
        ]
        self._known = frozenset(self._parts)

    def plan(self, workers: int) -> list[Split | Stream]:
        # A compressed part stays whole, since a stream is decoded with the job's text options.
        is_compressed = any(codec_for(file.path) for file in self._parts)
        parts = plan_splits(
            self._parts,
            EXACT,
            workers=workers,
            split_bytes=None if is_compressed else self._split_bytes,
            pack=self._pack,
            steady=self._job.resume,
        )
        return parts + super().plan(workers)

    def read(self, attempt: Attempt, source: Source) -> Feed:
        is_part = isinstance(source, Split) and source.pieces[0].file in self._known
        return LineDialect.read(self._exact if is_part else self, attempt, source)

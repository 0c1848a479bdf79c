"""Finds an input's layout for the summary, whose hints must never change a job's result."""

import os
import threading
from contextlib import suppress

from aiostream_mr.errors import JobError
from aiostream_mr.input.contents import is_archive
from aiostream_mr.input.cutting.layout import Layout, layout_of
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.text import sample_of
from aiostream_mr.job import Job


def natural_layout(job: Job, name: str) -> Layout | None:
    """Return how a file would be cut if no size were given, or None if that cannot be seen."""
    folder = os.fspath(job.folder)
    with suppress(JobError):
        options = ReadOptions.of(job, folder)._replace(has_mapper=True, has_split_size=False)
        file, *others = find_inputs([name], folder)
        if not (others or file.size is None or is_archive(file)):
            if not options.is_text:
                return Layout("positions" if options.positions else "")
            sample = sample_of(file, options, threading.Event())
            header = sample[: sample.find(b"\n") + 1] if options.header else b""
            return layout_of(sample[len(header) :], name, options, header)
    return None

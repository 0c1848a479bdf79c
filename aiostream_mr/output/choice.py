"""Opens the output that a job asks for."""

import os
from contextlib import AbstractContextManager

from aiostream_mr.flow.flow import Sink
from aiostream_mr.job import Job
from aiostream_mr.output.base import Output, PartStyle
from aiostream_mr.output.ordered import OrderedOutput
from aiostream_mr.storage.scratch import Scratch


def open_output(
    consumer: Sink | None, job: Job, scratch: Scratch, style: PartStyle
) -> AbstractContextManager[Output]:
    """Leaving removes whatever was not committed. With no consumer and no output, it is stdout."""
    if job.output is None:
        return OrderedOutput(consumer, scratch, job.may_repeat_tasks)
    if job.has_remote_output:
        from aiostream_mr.output.remote import RemoteOutput

        with scratch.errors():
            side_root = scratch.new_path()
        return RemoteOutput(
            os.fspath(job.output), scratch.watchdog.name, side_root, style
        ).claimed()
    from aiostream_mr.output.folder import FolderOutput

    return FolderOutput(job, style).staged(scratch.watchdog)

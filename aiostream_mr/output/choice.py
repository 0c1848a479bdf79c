"""Opens the output that a job asks for."""

import os
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from aiostream_mr.errors import SettingsError
from aiostream_mr.flow.flow import Sink
from aiostream_mr.job import Job
from aiostream_mr.output.base import Output, PartStyle
from aiostream_mr.output.ordered import OrderedOutput
from aiostream_mr.storage.scratch import Scratch

if TYPE_CHECKING:
    from aiostream_mr.output.remote import RemoteOutput


def open_output(
    consumer: Sink | None, job: Job, scratch: Scratch, style: PartStyle
) -> AbstractContextManager[Output]:
    """Leaving removes whatever was not committed. With no consumer and no output, it is stdout."""
    if job.output is None:
        if style.by_value:
            raise SettingsError("--partition-by writes folders, so it needs --output DIR")
        return OrderedOutput(consumer, scratch, job.may_repeat_tasks, style.held_bytes)
    if job.writes_collection:
        if not style.is_bson:
            raise SettingsError("this command writes no documents, so it cannot write to MongoDB")
        from aiostream_mr.output.mongodb.collection import open_collection

        return open_collection(job, scratch)
    if job.has_remote_output:
        return remote_output(os.fspath(job.output), scratch.watchdog.name, scratch, style).claimed()
    if style.is_file:
        from aiostream_mr.output.file import FileOutput

        return FileOutput(job, style).staged(scratch.watchdog)
    if style.by_value:
        from aiostream_mr.output.partitioned import PartitionedFolder

        return PartitionedFolder(job, style).staged(scratch.watchdog)
    from aiostream_mr.output.folder import FolderOutput

    return FolderOutput(job, style).staged(scratch.watchdog)


def remote_output(url: str, job_name: str, scratch: Scratch, style: PartStyle) -> "RemoteOutput":
    from aiostream_mr.output.remote import RemoteOutput
    from aiostream_mr.output.remote_file import RemoteFile
    from aiostream_mr.output.remote_partitioned import PartitionedRemote

    with scratch.errors():
        side_root = scratch.new_path()
    if style.by_value:
        return PartitionedRemote(url, scratch, side_root, style)
    return (RemoteFile if style.is_file else RemoteOutput)(url, job_name, side_root, style)

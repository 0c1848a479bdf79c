"""Carries a job's shipped files to the workers."""

import io
import os
import tarfile
from dataclasses import replace

from aiostream_mr.blocks import GIB
from aiostream_mr.errors import SettingsError
from aiostream_mr.job import Job, Shipped, source_of
from aiostream_mr.urls import is_remote
from aiostream_mr.workspace.folder import shipped_files

MAX_SHIPPED_BYTES = GIB  # The scheduler keeps them in memory.


def pack(job: Job) -> tuple[Job, bytes]:
    """Return the job with its files resolved, and those that are local as one archive."""
    files, archive, total = shipped_files(job), io.BytesIO(), 0

    def weigh(member: tarfile.TarInfo) -> tarfile.TarInfo:
        nonlocal total
        if (total := total + member.size) > MAX_SHIPPED_BYTES:
            raise SettingsError("--cluster ships at most 1 GiB of local files; give larger as URLs")
        return member

    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        for number, file in enumerate(files):
            try:
                tar.add(file.source, _member(number, file.source), filter=weigh)
            except OSError as error:
                raise SettingsError(f"cannot ship {file.source}: {error.strerror}") from None
    urls = [file for file in job.files if is_remote(source_of(file))]
    return replace(job, files=[*files, *urls]), archive.getvalue()


def unpack(job: Job, archive: bytes, folder: str) -> Job:
    """Return the job as it is on a worker, with its files in folder."""
    os.mkdir(folder)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(folder)
    files = [
        file._replace(source=os.path.join(folder, _member(number, file.source)))
        if isinstance(file, Shipped) and not is_remote(file.source)
        else file
        for number, file in enumerate(job.files)
    ]
    if not os.path.isdir(job.folder):
        os.mkdir(launch := os.path.join(folder, "launch"))
        job = replace(job, folder=launch)
    return replace(job, files=files)


def _member(number: int, source: str) -> str:
    return f"{number}/{os.path.basename(source.rstrip('/'))}"

"""What the tests of reading input share."""

import io
import os
import shutil
import subprocess
import tarfile
import threading
import zipfile
import zlib
from contextlib import contextmanager, suppress
from typing import NamedTuple

import cramjam
from support import aiomr, parts

from aiostream_mr import Job, Notice, run_sync

BOM = b"\xef\xbb\xbf"
KIB, MIB = 1 << 10, 1 << 20


class Ran(NamedTuple):
    output: bytes
    parts: list[bytes]
    map_tasks: int
    counters: dict[str, dict[str, int]]
    notices: list[str]


def ran(inputs, **settings):
    """Run a job into the folder `out`, which is emptied first."""
    shutil.rmtree("out", ignore_errors=True)
    events = []
    job = Job(inputs=inputs, output="out", **{"workers": 3, **settings})
    result = run_sync(job, on_event=events.append)
    notices = [event.text for event in events if isinstance(event, Notice)]
    return Ran(b"".join(parts()), parts(), result.map_tasks, result.counters, notices)


def shell(command, data=b""):
    env = {**os.environ, "LC_ALL": "C"}
    argv = ["bash", "-o", "pipefail", "-c", command]
    return subprocess.run(argv, input=data, stdout=subprocess.PIPE, env=env, check=True).stdout


@contextmanager
def piped(data, piece_bytes=MIB):
    """Give the path of a pipe that the data is being written to."""
    reading, writing = os.pipe()

    def write():
        with suppress(BrokenPipeError), open(writing, "wb") as pipe:
            for start in range(0, len(data), piece_bytes):
                pipe.write(data[start : start + piece_bytes])
                pipe.flush()

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)
        thread.join()


def numbered(count, word=b"row"):
    return b"".join(b"%b%05d\n" % (word, number) for number in range(count))


def _with_skippable_frame(data):
    return b"P*M\x18\x04\0\0\0abcd" + shell("zstd -1", data)


PACKERS = {
    "gzip": lambda data: shell("gzip -1", data),
    "bzip2": lambda data: shell("bzip2 -1", data),
    "xz": lambda data: shell("xz -0", data),
    "lzma": lambda data: shell("xz -0 -F lzma", data),
    "zstd": lambda data: shell("zstd -1", data),
    "skippable-zstd": _with_skippable_frame,
    "lz4": lambda data: shell("lz4", data),
    "snappy": lambda data: bytes(cramjam.snappy.compress(data)),
    "zlib": zlib.compress,
}


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    """members maps each name, or ZipInfo, to its content."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tar_of(members, format=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def streamed(*words, **options):
    """Run `aiomr streaming` with no reducer, and return what it wrote."""
    done = aiomr("streaming", *words, "-output", "out", "-numReduceTasks", 0, **options)
    return b"".join(parts()), done.stderr

"""Writes a task's runs, part and side files into an entry, and checks them on the way back."""

import hashlib
import os
import shutil
import threading
from array import array
from pathlib import Path
from typing import Any

from aiostream_mr.errors import Stopped
from aiostream_mr.shuffle.budget import allocate
from aiostream_mr.shuffle.runs import FileRun, Run, window_bytes, write_pages
from aiostream_mr.storage.local import read_blocks

PART, SIDE = "part", "side"


class KeptRun(FileRun):
    """A run whose index comes from a manifest."""

    is_scratch = False

    def __init__(self, facts: list[Any], path: Path) -> None:
        self.size, self.work, self.longest, marks = facts
        self._marks, self.path = array("q", marks).tobytes(), str(path)


def file_sum(path: str | Path, stop: threading.Event | None = None) -> str:
    total = hashlib.sha256()
    for block in read_blocks(path, stop):
        total.update(block)
    return total.hexdigest()


def output_sums(entry: Path, stop: threading.Event) -> dict[str, str]:
    """Describe an entry's part and side files."""

    def describe(path: Path) -> str:
        if path.is_symlink():
            return f"link to {os.readlink(path)}"
        return file_sum(path, stop) if path.is_file() else "folder"

    paths = [*entry.glob(PART), *entry.glob(SIDE), *(entry / SIDE).rglob("*")]
    return {str(path.relative_to(entry)): describe(path) for path in paths}


def copy_side_files(source: str | Path, target: str | Path) -> None:
    if os.path.isdir(source) and os.listdir(source):
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def save_run(run: Run, path: Path, block_bytes: int) -> list[Any]:
    """Return what `load_run` needs beside the file."""
    if isinstance(run, FileRun):
        try:
            os.link(run.path, path)
        except OSError:
            shutil.copyfile(run.path, path)
    else:
        write_pages(str(path), iter([run.view(0, run.size)[: run.size]]), block_bytes)
    return [run.size, run.work, run.longest, run.marks.tolist()]


def load_run(facts: list[Any], path: Path, block_bytes: int, stop: threading.Event) -> FileRun:
    """Raises MachineError unless every page is sound."""
    run = KeptRun(facts, path)
    window, offset = allocate(window_bytes(block_bytes)), 0
    while offset < run.size:
        if stop.is_set():
            raise Stopped
        offset = run.load(window, offset, run.size)[1]
    return run

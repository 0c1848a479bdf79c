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

    def __init__(self, facts: list[Any], path: Path) -> None:
        self.size, self.work, self.longest, marks = facts
        self._marks, self.path = array("q", marks).tobytes(), str(path)


def file_sum(path: str | Path, stop: threading.Event | None = None) -> str:
    total = hashlib.sha256()
    for block in read_blocks(path, stop):
        total.update(block)
    return total.hexdigest()


def side_sums(folder: str | Path, stop: threading.Event) -> dict[str, str]:
    def describe(path: Path) -> str:
        if path.is_symlink():
            return f"link to {os.readlink(path)}"
        return file_sum(path, stop) if path.is_file() else "folder"

    return {str(path.relative_to(folder)): describe(path) for path in Path(folder).rglob("*")}


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def borrow(entry: Path, target: Path) -> None:
    """Give the job its own names for an entry's files, so that it outlives their removal."""

    def take(source: str, target: str) -> None:
        is_side_file = os.path.dirname(source) != str(entry)  # Its mode matters.
        (shutil.copy2 if is_side_file else link_or_copy)(source, target)

    shutil.copytree(entry, target, symlinks=True, copy_function=take)


def copy_side_files(source: str | Path, target: str | Path) -> None:
    if os.path.isdir(source) and os.listdir(source):
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def save_run(run: Run, path: Path, block_bytes: int) -> list[Any]:
    """Return what `load_run` needs beside the file."""
    if isinstance(run, FileRun):
        link_or_copy(run.path, path)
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

"""Writes each attempt's lines to a file for each value, and gathers those into folders."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from itertools import islice

from aiostream_mr.blocks import KIB, MIB, Blocks, Feed, in_memory
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.formats.csv_rows import folded, unfold
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.output.base import PartStyle, part_name
from aiostream_mr.output.value_names import folder_for
from aiostream_mr.output.values_kernel import ValueGroups
from aiostream_mr.storage import local

SMALL_FILE_BYTES = MIB  # One that is smaller joins its value's last part.
# A batch with more values than this, and fewer bytes for each, would cost too many files.
FEW_VALUES, BYTES_PER_VALUE = 1024, 4 * KIB
REST = ".rest"  # No value has this name.


class ValueFiles:
    """An attempt's tree has a file where the output will have a value's folder.

    Only one of them is open at a time, so lines are grouped in large batches first. If they have
    very many values, the rest of the attempt's lines wait in one file. `gather` deals those out,
    so that each value's file is made once and not once for each task.
    """

    def __init__(
        self, style: PartStyle, errors: Callable[[], AbstractContextManager[None]]
    ) -> None:
        assert style.by_value
        self._by_value, self._errors = style.by_value, errors
        self._compress, self._suffix = style.compress, style.suffix

    @cached_property
    def _header(self) -> bytes:
        """It is known by the time that any task has a line."""
        header = self._by_value.header()
        return self._compress(memoryview(header)) if header and self._compress else header

    async def write(self, tree: str, part: Flow[Feed]) -> None:
        await part.through(partial(self._written, tree)).into(Sink())

    def _written(self, tree: str, feed: Feed) -> Blocks:
        """Pass on what has been written, so that the pump can stop between two files."""
        fields, has_many = self._by_value.fields(), False
        blocks = folded(in_memory(feed), fields.separator) if fields.is_csv else in_memory(feed)
        with self._errors():
            os.mkdir(tree)
        for batch in _batches(blocks, self._by_value.batch_bytes):
            most = max(FEW_VALUES, len(batch) // BYTES_PER_VALUE)
            groups = deque(() if has_many or not batch else islice(self._groups(batch), most + 1))
            if has_many := has_many or len(groups) > most:
                with self._errors(), open(f"{tree}/{REST}", "ab") as rest:
                    rest.write(batch)
                groups.clear()
            while groups:
                folder, lines = groups.popleft()
                with self._errors():
                    self._append(tree, folder, lines)
                yield lines
            yield batch

    def _groups(self, batch: memoryview) -> Iterator[tuple[str, memoryview]]:
        fields, depth = self._by_value.fields(), self._by_value.depth
        for key, lines in ValueGroups(batch, depth, fields.separator, fields.is_csv).each():
            values = key.split(b"\n")[:depth]
            if fields.is_csv:
                values, lines = list(map(unfold, values)), memoryview(unfold(bytes(lines)))
            yield os.fsdecode(folder_for(values)), lines

    def _append(self, root: str, name: str, lines: memoryview) -> None:
        opening = partial(os.open, f"{root}/{name}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        try:
            descriptor = opening()
        except FileNotFoundError:
            _make_below(root, os.path.dirname(name))
            descriptor = opening()
        try:
            if self._header and not os.fstat(descriptor).st_size:
                local.write_all(descriptor, memoryview(self._header))
            data = memoryview(self._compress(lines)) if self._compress else lines
            local.write_all(descriptor, data)
        finally:
            os.close(descriptor)

    def gather(self, trees: list[str], result: str) -> list[str]:
        """Move the trees' lines, in order, into folders in result. Return the parts' names."""
        counts: dict[str, int] = {}  # Of the parts in each folder.
        rests: list[str] = []

        def name(folder: str, number: int) -> str:
            return f"{folder}/{part_name(number, len(trees), self._suffix)}"

        def deal_rests() -> None:
            for batch in _batches(_read_and_delete(rests), self._by_value.last_batch_bytes):
                for folder, lines in self._groups(batch):
                    self._append(result, name(folder, counts.setdefault(folder, 1) - 1), lines)

        for tree in trees:
            for folder in _files_in(tree):
                if rests:
                    deal_rests()
                file, count = f"{tree}/{folder}", counts.get(folder, 0)
                # A value has its header once, so that its parts can be joined.
                if count and (self._header or os.path.getsize(file) < SMALL_FILE_BYTES):
                    with open(f"{result}/{name(folder, count - 1)}", "r+b") as last:
                        local.move_to_end(file, last.fileno(), skipped=len(self._header))
                else:
                    _make_below(result, folder)
                    os.rename(file, f"{result}/{name(folder, count)}")
                    counts[folder] = count + 1
            if os.path.exists(rest := f"{tree}/{REST}"):
                rests.append(rest)
        deal_rests()
        return [name(folder, n) for folder in sorted(counts) for n in range(counts[folder])]


def _make_below(root: str, folder: str) -> None:
    """Never make root, so that a stage which was removed stays an error."""
    for name in folder.split("/"):
        with suppress(FileExistsError):
            os.mkdir(root := f"{root}/{name}")


def _read_and_delete(files: list[str]) -> Blocks:
    """The list is emptied too."""
    for file in files:
        yield from local.read_blocks(file)
        os.unlink(file)
    files.clear()


def _files_in(folder: str) -> Iterator[str]:
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.is_dir():
            yield from (f"{entry.name}/{name}" for name in _files_in(entry.path))
        elif entry.name != REST:
            yield entry.name


def _batches(blocks: Blocks, size: int) -> Blocks:
    """Yield large blocks of whole lines."""
    batch = bytearray()
    for block in whole_lines(blocks, lambda: None):
        if batch and len(batch) + len(block) > size:
            yield memoryview(batch)
            batch = bytearray()
        if 0 < len(block) < size:
            batch += block
        else:
            yield block
    if batch:
        yield memoryview(batch)

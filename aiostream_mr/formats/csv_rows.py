"""Lets CSV rows with newlines in their quotes pass through the sorter, whose records are lines."""

from aiostream_mr.blocks import Blocks
from aiostream_mr.errors import RecordError
from aiostream_mr.formats.record_ends_kernel import (
    FOLD,
    FOLDED_FOLD,
    FOLDED_LF,
    RowScanner,
    contains,
)


def folded(blocks: Blocks, separator: bytes) -> Blocks:
    """Make each row one line."""
    scanner, output = RowScanner(separator[0]), memoryview(b"")
    for block in blocks:
        if len(output) < 2 * len(block):
            output = memoryview(bytearray(2 * len(block)))
        yield output[: scanner.fold(block, output)] if block else block
    if scanner.is_quoted:
        raise RecordError(
            "a quoted CSV field is never closed. If quotes are only text here, "
            "sort the lines by adding --mapper cat"
        )


def unfolded(blocks: Blocks) -> Blocks:
    """Undo `folded`, in blocks that do not cut a line before its LF."""
    for block in blocks:
        yield memoryview(unfold(bytes(block))) if contains(block, FOLD) else block


def unfold(lines: bytes) -> bytes:
    lines = lines.replace(bytes([FOLD, FOLDED_LF]), b"\n")
    return lines.replace(bytes([FOLD, FOLDED_FOLD]), bytes([FOLD]))

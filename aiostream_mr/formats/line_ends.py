"""Gives every record the same end: one LF."""

from itertools import chain

from aiostream_mr.blocks import BLOCK_BYTES, Blocks, Feed, data_of, in_memory
from aiostream_mr.errors import InputError, MachineError
from aiostream_mr.formats.record_ends_kernel import (
    contains,
    delimiters_to_lf,
    record_end,
    rewrite_crs,
)

LF, CR = b"\n\r"


def tidy_lines(feed: Feed, lone_cr: int = CR, keeps_crlf: bool = False) -> Feed:
    """Turn CRLF into LF and any other CR into lone_cr, and end the last line.

    Blocks with no CR pass as they are.
    """
    output, last = memoryview(b""), LF
    for block in feed:
        if not (data := data_of(block)):
            yield block
            continue
        if last == CR and (data[0] != LF or keeps_crlf):
            yield memoryview(bytes([CR if data[0] == LF else lone_cr]))
        last = data[-1]
        if not contains(data, CR):
            yield block
            continue
        if len(output) < len(data):
            output = memoryview(bytearray(len(data)))
        # Only the next block can tell what a final CR is.
        if count := rewrite_crs(data[:-1] if last == CR else data, output, lone_cr, keeps_crlf):
            yield output[:count]
    if last != LF:
        yield memoryview(b"\r\n" if last == lone_cr == CR else b"\n")


def cr_to_lf_if_no_lf(feed: Feed) -> Feed:
    """Make CRs end the lines of a file that has no LF at all."""
    for block in feed:
        data = data_of(block)
        if contains(data, LF):
            yield block
            break
        if contains(data, CR):
            yield from _look_ahead_for_lf(in_memory(chain([block], feed)))
            break
        yield block
    yield from feed


def _look_ahead_for_lf(blocks: Blocks) -> Blocks:
    """Pass on blocks up to the first with an LF, or all of them with CR turned into LF."""
    from tempfile import SpooledTemporaryFile

    try:
        with SpooledTemporaryFile(BLOCK_BYTES) as spool:
            has_lf = False
            while not has_lf and (block := next(blocks, None)):
                spool.write(block)
                has_lf = contains(block, LF)
            spool.seek(0)
            while data := spool.read(BLOCK_BYTES):
                yield memoryview(data if has_lf else data.replace(b"\r", b"\n"))
    except OSError as error:
        raise MachineError(f"cannot keep input in a temporary file: {error}") from None


def with_final_lf(feed: Feed) -> Feed:
    last = LF
    for block in feed:
        last = data_of(block)[-1]
        yield block
    if last != LF:
        yield memoryview(b"\n")


def whole_delimiters(blocks: Blocks, delimiter: bytes) -> Blocks:
    """Re-cut blocks so that no delimiter straddles an edge."""
    mark, held = memoryview(delimiter), b""
    for block in blocks:
        data = memoryview(held + block) if held else block
        safe = max(record_end(data, mark, len(data)), len(data) - len(mark) + 1)
        held = bytes(data[safe:])
        if safe:
            yield data[:safe]
    if held:
        yield memoryview(held)


def delimiters_as_lf(blocks: Blocks, delimiter: bytes, name: str) -> Blocks:
    """Refuse a record that holds an LF, unless that is the last byte of the input."""
    mark, output, met_lf = memoryview(delimiter), memoryview(b""), False
    for block in whole_delimiters(blocks, delimiter):
        if len(output) < len(block):
            output = memoryview(bytearray(len(block)))
        filled, reached = delimiters_to_lf(block, mark, output)
        if met_lf or reached < len(block) - 1:
            raise InputError(
                name,
                "a record holds a newline, so it would become two lines. To pass such records to "
                "a mapper unchanged, use --record-start or --input-format raw in place of "
                "--record-delimiter",
            )
        met_lf = reached < len(block)
        if filled:
            yield output[:filled]

"""Decodes a local bzip2 file on several cores."""

import bz2
from itertools import chain

import indexed_bzip2  # type: ignore[import-not-found]

from aiostream_mr.blocks import BLOCK_BYTES, MIB, Blocks
from aiostream_mr.formats.codecs.registry import CODECS, CodecError


def decode_bzip2_file(path: str, threads: int, stored: Blocks) -> Blocks:
    """The file's stored bytes are read along, so that its progress and any change to it show."""
    buffer, passed = memoryview(bytearray(BLOCK_BYTES)), 0
    try:
        with indexed_bzip2.open(path, threads) as file:
            while count := file.readinto(buffer):
                while passed < file.tell_compressed() // 8 - 2 * MIB:
                    passed += len(next(stored, buffer))
                yield buffer[:count]
            end = -(-max(file.block_offsets()) // 8)
    except (ValueError, RuntimeError, IndexError, OverflowError) as error:
        raise CodecError(f"damaged or truncated bzip2 data ({error})", passed) from None
    # The library stops in silence at a member whose start is damaged, so the rest is judged here.
    block, empty = memoryview(b""), memoryview(bz2.compress(b""))
    while passed < end and (block := next(stored, block[:0])):
        passed += len(block)
    if passed < end:
        raise CodecError("the bzip2 file grew while it was read", passed)
    rest = filter(None, chain([empty, block[len(block) - (passed - end) :]], stored))
    try:
        yield from CODECS["bzip2"].decode(rest)
    except CodecError as error:
        raise CodecError(error.problem, end + error.offset - len(empty)) from None

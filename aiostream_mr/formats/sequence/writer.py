"""Writes a SequenceFile whose bytes depend only on the pairs, however they arrive."""

from array import array
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from aiostream_mr.blocks import BLOCK_BYTES, KIB, Blocks
from aiostream_mr.errors import SettingsError
from aiostream_mr.formats.codecs.hadoop_classes import HADOOP_CODECS
from aiostream_mr.formats.codecs.registry import Codec
from aiostream_mr.formats.pairs import Pairs, Types
from aiostream_mr.formats.sequence.header import SYNC_BYTES, SYNC_ESCAPE, header_before_marker
from aiostream_mr.formats.sequence.write_kernel import (
    Framer,
    put_lengths,
    serialize_column,
    whole_pairs,
)
from aiostream_mr.formats.vint_kernel import vint_bytes

COMPRESSED_BLOCK_BYTES = 1_000_000  # Hadoop's default.
MARKER_SEED_BYTES = 64 * KIB


class _Column(NamedTuple):
    data: memoryview
    edges: memoryview


def write_pairs(pairs: Pairs, codec: Codec | None, by_block: bool) -> Blocks:
    """Yield a whole file. With a codec, either blocks of records or single values are encoded."""
    if codec and codec.name not in {known.name for known in HADOOP_CODECS.values()}:
        raise SettingsError(f"a SequenceFile cannot be compressed with {codec.name}")
    by_block = by_block and codec is not None
    batches = _batches(pairs.blocks, COMPRESSED_BLOCK_BYTES if by_block else BLOCK_BYTES)
    while (first := next(batches, None)) is not None and not first:
        yield first
    header = header_before_marker(pairs.types, codec, by_block)
    marker = _marker(header, first or memoryview(b""))
    yield memoryview(header + marker)
    framer = Framer(memoryview(SYNC_ESCAPE + marker))
    for batch in chain([first] if first else [], batches):
        if not batch:
            yield batch
            continue
        count, keys, values = _serialized(batch, pairs.types)
        if codec and by_block:
            yield memoryview(SYNC_ESCAPE + marker + vint_bytes(count))
            for column in (keys, values):
                yield from _block_streams(column, count, codec)
        else:
            yield framer.frame(*keys, *(_each_encoded(values, codec) if codec else values))


def _marker(header: bytes, first_batch: memoryview) -> bytes:
    """Derive it from the data, so that a file stored inside another has a different one."""
    from hashlib import blake2b

    return blake2b(header + first_batch[:MARKER_SEED_BYTES], digest_size=SYNC_BYTES).digest()


def _batches(blocks: Blocks, least: int) -> Iterator[memoryview]:
    """Regroup pairs so that each batch ends with the one that brings it to least bytes."""
    batch = bytearray()
    for block in blocks:
        if not block:
            yield block
        while len(batch) + len(block) >= least:
            size, _ = whole_pairs(block, least - len(batch))
            batch += block[:size]
            yield memoryview(batch)
            batch, block = bytearray(), block[size:]
        batch += block
    if batch:
        yield memoryview(batch)


def _serialized(batch: memoryview, types: Types) -> tuple[int, _Column, _Column]:
    _, count = whole_pairs(batch, len(batch))

    def column(of_values: bool) -> _Column:
        data, edges = memoryview(bytearray(len(batch))), memoryview(bytearray(8 * (count + 1)))
        size = serialize_column(batch, of_values, types[of_values], data, edges)
        return _Column(data[:size], edges)

    return count, column(False), column(True)


def _each_encoded(column: _Column, codec: Codec) -> _Column:
    spans = pairwise(column.edges.cast("q"))
    values = [codec.encode_whole(column.data[start:end]) for start, end in spans]
    edges = array("q", accumulate(map(len, values), initial=0))
    return _Column(memoryview(b"".join(values)), memoryview(edges).cast("B"))


def _block_streams(column: _Column, count: int, codec: Codec) -> Blocks:
    lengths = memoryview(bytearray(5 * count))
    for stream in (lengths[: put_lengths(column.edges, lengths)], column.data):
        encoded = codec.encode_whole(stream)
        yield memoryview(vint_bytes(len(encoded)))
        yield memoryview(encoded)

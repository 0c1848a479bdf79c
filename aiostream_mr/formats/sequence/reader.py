"""Reads the records that follow a SequenceFile's header, a batch at a time."""

import threading
from array import array
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from aiostream_mr.blocks import BLOCK_BYTES, Blocks, LongBuffer
from aiostream_mr.errors import Stopped
from aiostream_mr.formats.codecs.registry import Codec, CodecError
from aiostream_mr.formats.sequence.header import MAX_STREAM_BYTES, Fields, Header
from aiostream_mr.formats.sequence.read_kernel import (
    BAD_LENGTH,
    BAD_SYNC,
    RECORD_HEAD,
    Column,
    index_lengths,
    index_records,
    pairs_size,
    zip_columns,
)

BATCH_RECORDS = 16_384
_DAMAGED_SYNC = "has a damaged sync marker"
_PROBLEMS = {BAD_LENGTH: "has a record with a damaged length", BAD_SYNC: _DAMAGED_SYNC}


class _Batch(NamedTuple):
    keys: Column
    values: Column
    size: int
    offset: int
    starts: memoryview | None  # Of each key, from offset. None inside a compressed block.


def read_body(fields: Fields, header: Header, stop: threading.Event) -> Blocks:
    """Yield the pairs from the start of a record or a sync marker to the end of fields."""
    buffer = memoryview(b"")
    for batch in (_blocks if header.by_block else _records)(fields, header):
        if stop.is_set():
            raise Stopped
        if len(buffer) < (room := pairs_size(batch.keys, batch.values, batch.size)):
            buffer = LongBuffer.of(room + BLOCK_BYTES)
        count, filled = zip_columns(batch.keys, batch.values, batch.size, buffer)
        if count < batch.size:
            key, value = (kind.java_class.rpartition(".")[2] for kind in header.types)
            offset = batch.offset + (
                0 if batch.starts is None else batch.starts[count] - RECORD_HEAD
            )
            raise fields.error(f"has a record that is not a valid {key} and {value}", offset)
        yield buffer[:filled]


def _table(count: int) -> memoryview:
    return memoryview(array("q", [0]) * count)


def _records(fields: Fields, header: Header) -> Iterator[_Batch]:
    tables = [_table(BATCH_RECORDS) for _ in range(3)]
    sync = memoryview(header.sync)
    while fields.offset < fields.end:
        count, size, needed = index_records(fields.view, sync, *tables)
        offset, data = fields.offset, fields.take(size)
        starts, middles, ends = (table[:count] for table in tables)
        if count and header.codec:
            first = 0
            for group in _decoded_values(fields, header.codec, data, middles, ends):
                last = first + len(group)
                keys = Column(header.types.key, data, starts[first:last], middles[first:last])
                values = _joined(header.types.value, group)
                yield _Batch(keys, values, len(group), offset, starts[first:last])
                first = last
        elif count:
            keys = Column(header.types.key, data, starts, middles)
            values = Column(header.types.value, data, middles, ends)
            yield _Batch(keys, values, count, offset, starts)
        if needed < 0:
            raise fields.error(_PROBLEMS[needed])
        if fields.offset < fields.end:
            fields.require(needed, "a record")


def _decoded_values(
    fields: Fields, codec: Codec, data: memoryview, starts: memoryview, ends: memoryview
) -> Iterator[list[bytes | bytearray]]:
    """Decode the values in data, which was just taken, in groups of a block or of one value."""
    group: list[bytes | bytearray] = []
    size = 0
    for start, end in zip(starts, ends, strict=True):
        try:
            value = codec.decode_whole(data[start:end], MAX_STREAM_BYTES)
        except CodecError as error:
            offset = fields.offset - len(data) + start + error.offset
            raise fields.error(f"in a record's value: {error}", offset) from None
        if group and size + len(value) > BLOCK_BYTES:
            yield group
            group, size = [], 0
        group.append(value)
        size += len(value)
    yield group


def _joined(kind: int, values: list[bytes | bytearray]) -> Column:
    data = values[0] if len(values) == 1 else b"".join(values)  # A huge value is never copied.
    edges = memoryview(array("q", accumulate(map(len, values), initial=0)))
    return Column(kind, memoryview(data), edges[:-1], edges[1:])


def _blocks(fields: Fields, header: Header) -> Iterator[_Batch]:
    assert header.codec
    while (offset := fields.offset) < fields.end:
        if fields.fixed(len(header.sync), "a sync marker") != header.sync:
            raise fields.error(_DAMAGED_SYNC, offset)
        count = fields.count("a block")
        keys, values = (
            _columns(kind, count, _stream(fields, header.codec), _stream(fields, header.codec))
            for kind in header.types
        )
        try:
            for (key_column, size), (value_column, _) in zip(keys, values, strict=True):
                yield _Batch(key_column, value_column, size, offset, None)
        except _LengthsDisagree:
            raise fields.error("has a block whose lengths and data disagree", offset) from None


def _stream(fields: Fields, codec: Codec) -> memoryview:
    stored = fields.sized("a block")
    try:
        return memoryview(codec.decode_whole(stored, MAX_STREAM_BYTES))
    except CodecError as error:
        offset = fields.offset - len(stored) + error.offset
        raise fields.error(f"in a block: {error}", offset) from None


class _LengthsDisagree(Exception):
    """A block's count, lengths and items do not account for each other exactly."""


def _columns(
    kind: int, count: int, lengths: memoryview, data: memoryview
) -> Iterator[tuple[Column, int]]:
    start = 0
    while count:
        size = min(count, BATCH_RECORDS)
        edges = _table(size + 1)
        used = index_lengths(lengths, start, len(data), edges)
        if used < 0:
            raise _LengthsDisagree
        yield Column(kind, data, edges[:-1], edges[1:]), size
        lengths, start, count = lengths[used:], edges[-1], count - size
    if lengths or start < len(data):
        raise _LengthsDisagree

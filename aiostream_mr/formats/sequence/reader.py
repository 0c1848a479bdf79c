"""Reads the records that follow a SequenceFile's header, a batch at a time."""

import threading
from array import array
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from aiostream_mr.blocks import BLOCK_BYTES, Blocks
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
from aiostream_mr.formats.sequence.short_decode_kernel import ShortDecoder
from aiostream_mr.formats.sequence.short_values import framing_of

BATCH_RECORDS = 16_384
_DAMAGED_SYNC = "has a damaged sync marker"
_PROBLEMS = {BAD_LENGTH: "has a record with a damaged length", BAD_SYNC: _DAMAGED_SYNC}
_Group: TypeAlias = tuple[int, int, Column]  # A range of records, and their values.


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
            buffer = _new_buffer(room)
        count, filled = zip_columns(batch.keys, batch.values, batch.size, buffer)
        if count < batch.size:
            key, value = (kind.java_class.rpartition(".")[2] for kind in header.types)
            offset = batch.offset + (
                0 if batch.starts is None else batch.starts[count] - RECORD_HEAD
            )
            raise fields.error(f"has a record that is not a valid {key} and {value}", offset)
        yield buffer[:filled]


def _new_buffer(size: int) -> memoryview:
    import mmap  # Its pages cost nothing until they are written.

    return memoryview(mmap.mmap(-1, size + BLOCK_BYTES, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS))


def _table(count: int) -> memoryview:
    return memoryview(array("q", [0]) * count)


def _column(kind: int, data: memoryview, starts: memoryview, ends: memoryview) -> Column:
    return Column(kind, data, starts.cast("B"), ends.cast("B"))


def _records(fields: Fields, header: Header) -> Iterator[_Batch]:
    tables = [_table(BATCH_RECORDS) for _ in range(3)]
    starts_out, middles_out, ends_out = (table.cast("B") for table in tables)
    sync = memoryview(header.sync)
    decoder = _ValueDecoder(fields, header.codec, header.types.value) if header.codec else None
    while fields.offset < fields.end:
        count, size, needed = index_records(fields.view, sync, starts_out, middles_out, ends_out)
        offset, data = fields.offset, fields.take(size)
        starts, middles, ends = (table[:count] for table in tables)
        if count and decoder:
            for first, last, values in decoder.groups(data, middles, ends):
                keys = _column(header.types.key, data, starts[first:last], middles[first:last])
                yield _Batch(keys, values, last - first, offset, starts[first:last])
        elif count:
            keys = _column(header.types.key, data, starts, middles)
            values = _column(header.types.value, data, middles, ends)
            yield _Batch(keys, values, count, offset, starts)
        if needed < 0:
            raise fields.error(_PROBLEMS[needed])
        if fields.offset < fields.end:
            fields.require(needed, "a record")


class _ValueDecoder:
    """Decodes values that were compressed one by one: in a kernel, or else with the library."""

    def __init__(self, fields: Fields, codec: Codec, kind: int) -> None:
        self._fields, self._codec, self._kind = fields, codec, kind
        self._kernel = ShortDecoder(framing_of(codec))
        self._short = memoryview(bytearray(BLOCK_BYTES))
        self._starts, self._ends, self._declined = (_table(BATCH_RECORDS) for _ in range(3))

    def groups(self, data: memoryview, starts: memoryview, ends: memoryview) -> Iterator[_Group]:
        """Decode the values in data, which was just taken."""
        done = 0
        while done < len(starts):
            for first, last, column in self._next_groups(data, starts[done:], ends[done:]):
                yield done + first, done + last, column
            done += last

    def _next_groups(
        self, data: memoryview, starts: memoryview, ends: memoryview
    ) -> Iterator[_Group]:
        """Decode as many values as the kernel has room for."""
        count, filled, declined = self._kernel.decode(
            data,
            (starts.cast("B"), ends.cast("B")),
            self._short,
            (self._starts.cast("B"), self._ends.cast("B")),
            self._declined.cast("B"),
        )
        first, values = 0, bytearray(self._short[:filled])
        for index in self._declined[:declined]:
            value = self._by_library(data, starts[index], ends[index])
            if len(values) - filled + len(value) <= BLOCK_BYTES:
                self._starts[index], self._ends[index] = len(values), len(values) + len(value)
                values += value
                continue
            # This one goes alone, so that a huge value is never copied.
            if first < index:
                yield self._group(values, first, index)
            self._starts[index], self._ends[index] = 0, len(value)
            yield self._group(value, index, index + 1)
            first, values = index + 1, values[:filled]
        if first < count:
            yield self._group(values, first, count)

    def _group(self, values: bytes | bytearray, first: int, last: int) -> _Group:
        starts, ends = self._starts[first:last], self._ends[first:last]
        return first, last, _column(self._kind, memoryview(values), starts, ends)

    def _by_library(self, data: memoryview, start: int, end: int) -> bytes | bytearray:
        try:
            return self._codec.decode_whole(data[start:end], MAX_STREAM_BYTES)
        except CodecError as error:
            offset = self._fields.offset - len(data) + start + error.offset
            raise self._fields.error(f"in a record's value: {error}", offset) from None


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
        used = index_lengths(lengths, start, len(data), edges.cast("B"))
        if used < 0:
            raise _LengthsDisagree
        yield _column(kind, data, edges[:-1], edges[1:]), size
        lengths, start, count = lengths[used:], edges[-1], count - size
    if lengths or start < len(data):
        raise _LengthsDisagree

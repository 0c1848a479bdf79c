"""Cuts records into fields, and joins chosen ones into a key and a value."""

from array import array

import cython

from aiostream_mr.hadoop.builtin.field_spec import Fields
from aiostream_mr.inline.kept import Kept
from aiostream_mr.inline.pairs import read_pair
from aiostream_mr.inline.primitives import Bytes, I64s, Size, bytes_of, copy, i64s_at
from aiostream_mr.inline.search import find_text
from aiostream_mr.inline.words import store_big32


@cython.final
@cython.cclass
class FieldSelector:
    memory: tuple[memoryview, memoryview, memoryview]
    separator: Bytes
    separator_length: Size
    # For the key, then for the value: `rest_from`, how many numbers follow, and those.
    spec: I64s
    value_spec: Size
    last_named: Size
    takes_rest: cython.bint
    with_keys: cython.bint
    joined: Kept
    # The record at hand.
    starts: I64s
    filled_count: Size  # Without the empty fields at the end.
    filled_end: Size

    def __init__(self, separator: bytes, key: Fields, value: Fields, with_keys: bool) -> None:
        spec = array("q")
        for fields in (key, value):
            spec.extend([fields.rest_from, len(fields.numbers), *fields.numbers])
        self.value_spec = 2 + len(key.numbers)
        self.last_named = max(key.last_named(), value.last_named())
        self.takes_rest = max(key.rest_from, value.rest_from) >= 0
        starts = memoryview(bytearray(8 * (self.last_named + 2)))
        self.memory = memoryview(separator), memoryview(spec).cast("B"), starts
        self.separator, self.separator_length = bytes_of(self.memory[0]), len(separator)
        self.spec = i64s_at(bytes_of(self.memory[1]), 0, len(spec))
        self.starts = i64s_at(bytes_of(starts), 0, self.last_named + 2)
        self.with_keys, self.joined = with_keys, Kept()

    def step(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(block)
        out: Bytes = bytes_of(buffer)
        end: Size = len(block)
        limit: Size = len(buffer)
        to: Size = 0
        if self.with_keys:
            self.joined.reserve(end + self.separator_length)
        with cython.nogil:
            while at < end:
                pair_end: Size = self.put_pair(out, to, limit, data, at)
                if pair_end < 0:
                    break
                at, to = read_pair(data, at)[3], pair_end
        return at, to

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_pair(self, out: Bytes, to: Size, limit: Size, data: Bytes, at: Size) -> Size:
        """Return where the new pair ends, or -1 if it does not fit."""
        key_start: Size
        key_end: Size
        start: Size
        end: Size
        key_start, key_end, start, end = read_pair(data, at)
        if self.with_keys:
            self.joined.keep(data, key_start, key_end)
            self.joined.append(self.separator, 0, self.separator_length)
            self.joined.append(data, start, end)
            data, start, end = self.joined.data, 0, self.joined.length
        self.cut(data, start, end)
        to = self.put_fields(out, to, limit, data, 0)
        return to if to < 0 else self.put_fields(out, to, limit, data, self.value_spec)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def cut(self, data: Bytes, at: Size, end: Size) -> cython.void:
        count: Size = 0
        # To Java an empty record is one field, which is not dropped.
        self.filled_count, self.filled_end, self.starts[0] = 1 if at == end else 0, at, at
        while at <= end and (self.takes_rest or count <= self.last_named):
            field_end: Size = find_text(data, at, end, self.separator, self.separator_length)
            count += 1
            if field_end > at:
                self.filled_count, self.filled_end = count, field_end
            at = field_end + self.separator_length
            if count <= self.last_named + 1:
                self.starts[count] = at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_fields(self, out: Bytes, item: Size, limit: Size, data: Bytes, spec: Size) -> Size:
        rest_from: Size = self.spec[spec]
        named: Size = self.spec[spec + 1]
        to: Size = item + 4
        if to > limit:
            return -1
        index: Size
        for index in range(named + (1 if 0 <= rest_from < self.filled_count else 0)):
            start: Size = 0
            end: Size = 0
            if index == named:
                start, end = self.starts[rest_from], self.filled_end
            elif self.spec[spec + 2 + index] < self.filled_count:
                field: Size = self.spec[spec + 2 + index]
                start, end = self.starts[field], self.starts[field + 1] - self.separator_length
            if to + self.separator_length + end - start > limit:
                return -1
            if index:
                copy(out, to, self.separator, 0, self.separator_length)
                to += self.separator_length
            copy(out, to, data, start, end - start)
            to += end - start
        store_big32(out, item, to - item - 4)
        return to

"""Sort keys for pairs: the partition, the comparator's slices, and the key."""

from array import array
from collections.abc import Sequence
from typing import Final

import cython

from aiostream_mr.errors import RecordError
from aiostream_mr.hadoop.inline.hadoop_sortable import put_fixed, put_numeric
from aiostream_mr.hadoop.inline.java_hash import (
    hash_bytes,
    hash_recoded,
    hash_string,
    hash_writable,
)
from aiostream_mr.hadoop.inline.key_text import KEY_TEXT_OVERHEAD, has_key_text, put_key_text
from aiostream_mr.inline.pairs import BYTES, TEXT, TYPED_BYTES
from aiostream_mr.inline.primitives import (
    U32,
    U64,
    Bytes,
    I64s,
    Size,
    U32s,
    bytes_of,
    i64s_at,
    load64,
)
from aiostream_mr.inline.search import find_text
from aiostream_mr.inline.words import first_flagged, flag_equal_bytes, load_big32
from aiostream_mr.shuffle.inline.batch import (
    ROW_START,
    ROW_WORDS,
    ROWS_END,
    ROWS_START,
    batch_words,
)
from aiostream_mr.shuffle.inline.encoder import KeyEncoder
from aiostream_mr.shuffle.inline.sortable import (
    PART_OVERHEAD,
    end_part,
    invert_bytes,
    put_padded_text,
)

BY_KEY: Final = 0
BY_FIELDS: Final = 1
EXPLICIT: Final = 2

# A spec is five numbers: the first four of a KeySpec, and flags.
FIRST_FIELD: Final = 0
FIRST_BYTE: Final = 1
LAST_FIELD: Final = 2
LAST_BYTE: Final = 3
FLAGS: Final = 4
SPEC_SIZE: Final = 5

REVERSE: Final = 1
NUMERIC: Final = 2
WHOLE_FIELDS: Final = 4
SETTLES: Final = 8  # Keys that tie so far are the same up to the end of this slice.


def partition_width(reducers: int) -> int:
    return ((reducers - 1).bit_length() + 7) // 8


@cython.final
@cython.cclass
class PairKeyEncoder(KeyEncoder):
    memory: tuple[memoryview, memoryview]
    specs: I64s  # The partitioner's, then the comparator's.
    hashed_count: Size
    spec_count: Size
    separator: Bytes
    separator_length: Size
    key_type: Size
    partitioner: Size
    reducers: U32
    width: Size
    needs_text: cython.bint
    # Specs mostly come in field order, so each search starts where the last one ended.
    field: Size
    field_start: Size

    def __init__(
        self,
        types: Sequence[int],
        partitioner: Size,
        reducers: int,
        hashed: Sequence[Sequence[int]],
        compared: Sequence[Sequence[int]],
        separator: bytes,
    ) -> None:
        KeyEncoder.__init__(self, True)
        numbers = array("q", [number for spec in (*hashed, *compared) for number in spec])
        self.memory = memoryview(numbers).cast("B"), memoryview(separator)
        self.hashed_count, self.spec_count = len(hashed), len(hashed) + len(compared)
        self.specs = i64s_at(bytes_of(self.memory[0]), 0, len(numbers))
        self.separator, self.separator_length = bytes_of(self.memory[1]), len(separator)
        self.key_type = types[0]
        self.partitioner, self.reducers = partitioner, reducers
        self.width = partition_width(reducers)
        self.needs_text = self.key_type != TEXT and (
            (partitioner == BY_FIELDS and reducers > 1)
            or (len(compared) > 0 and self.key_type != BYTES)
        )

    def is_needed(self, batch: memoryview) -> bool:
        """Also refuse the keys that `put_key` cannot take, since it cannot raise."""
        checks_codes: cython.bint = self.needs_text and self.key_type == TYPED_BYTES
        if not checks_codes and self.partitioner != EXPLICIT:
            return True
        data: Bytes = bytes_of(batch)
        words: U32s = batch_words(data)
        row: Size = words[ROWS_START]
        key: Size = 0
        with cython.nogil:
            while row < words[ROWS_END]:
                key = words[row + ROW_START] + 4
                if self.partitioner == EXPLICIT:
                    if load_big32(data, key) >= self.reducers:
                        break
                    key += 4
                if checks_codes and not has_key_text(data[key]):
                    break
                row += ROW_WORDS
        if row == words[ROWS_END]:
            return True
        if self.partitioner == EXPLICIT and key == words[row + ROW_START] + 4:
            number = int.from_bytes(batch[key : key + 4], "big", signed=True)
            raise RecordError(f"partition {number} is not between 0 and {self.reducers - 1}")
        raise RecordError(f"a typed bytes key with code {data[key]} has no fields to go by")

    @cython.cfunc
    @cython.nogil
    def put_key(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> Size:
        key: Size = start + (8 if self.partitioner == EXPLICIT else 4)
        key_end: Size = start + 4 + load_big32(data, start)
        limit -= 2 * (key_end - start) + PART_OVERHEAD  # For the partition and the key.
        if self.needs_text:
            limit -= 3 * (key_end - key) + KEY_TEXT_OVERHEAD
        if to > limit:
            return -1
        text: Bytes = data
        first: Size = key
        last: Size = key_end
        if self.needs_text:
            # The room for later parts is free until the slices have been written.
            text, first = out, limit
            last = put_key_text(out, first, self.key_type, data, key, key_end)
        if self.width:
            code: Size
            if self.partitioner == BY_FIELDS:
                code = self.hash_fields(text, first, last)
            elif self.partitioner == BY_KEY:
                code = hash_writable(self.key_type, data, key, key_end)
            else:
                code = load_big32(data, start + 4)
            to = self.put_partition(out, to, code)
        if self.spec_count > self.hashed_count:
            if self.key_type <= BYTES:
                to, key = self.put_slices(out, to, limit, data, key, key_end)
            else:
                to = self.put_slices(out, to, limit, text, first, last)[0]
            if to < 0:
                return -1
        if self.key_type <= TYPED_BYTES:
            return put_padded_text(out, to, data, key, key_end)
        return put_fixed(out, to, self.key_type, data, key, key_end)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_partition(self, out: Bytes, to: Size, code: Size) -> Size:
        number: U32 = cython.cast(U32, code & 0x7FFFFFFF) % self.reducers
        place: Size = self.width
        while place:
            place -= 1
            out[to + place] = number & 0xFF
            number >>= 8
        return to + self.width

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def hash_fields(self, data: Bytes, start: Size, end: Size) -> Size:
        if not self.hashed_count:
            return hash_string(data, start, end)
        self.field, self.field_start = 1, start
        code: Size = 0
        number: Size
        first: Size
        last: Size
        for number in range(self.hashed_count):
            first, last = self.find_slice(number * SPEC_SIZE, data, start, end)
            if self.specs[number * SPEC_SIZE + FLAGS] & WHOLE_FIELDS:
                code = hash_recoded(code, data, first, last)
            else:
                code = hash_bytes(code, data, first, last)  # It may cut a character in two.
        return code

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_slices(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> tuple[Size, Size]:
        """Return where they end, or -1, and where keys that tie on them can start to differ."""
        self.field, self.field_start = 1, start
        settled: Size = start
        number: Size
        first: Size
        last: Size
        for number in range(self.hashed_count, self.spec_count):
            flags: Size = self.specs[number * SPEC_SIZE + FLAGS]
            first, last = self.find_slice(number * SPEC_SIZE, data, start, end)
            if to + 2 * (last - first) + PART_OVERHEAD > limit:
                return -1, settled
            part: Size = to
            if first == end:
                to = end_part(out, to)
            elif flags & NUMERIC:
                to = put_numeric(out, to, data, first, last)
            elif first == last:
                out[to] = 1  # Above a missing slice, and below any byte.
                to = end_part(out, to + 1)
            else:
                to = put_padded_text(out, to, data, first, last)
                if flags & SETTLES:
                    settled = max(settled, last)
            if flags & REVERSE:
                invert_bytes(out, part, to)
        return to, settled

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def find_slice(self, spec: Size, data: Bytes, start: Size, end: Size) -> tuple[Size, Size]:
        """Return where a slice starts and ends. A missing one starts at the key's end."""
        first: Size = self.seek(self.specs[spec + FIRST_FIELD], data, start, end)
        first = min(end, first + self.specs[spec + FIRST_BYTE] - 1)
        if first == end or not self.specs[spec + LAST_FIELD]:
            return first, end
        last: Size = self.seek(self.specs[spec + LAST_FIELD], data, start, end)
        if self.specs[spec + LAST_BYTE]:
            last = min(end, last + self.specs[spec + LAST_BYTE])
        else:
            last = self.pass_field(data, end)
        return first, max(first, last)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def seek(self, field: Size, data: Bytes, start: Size, end: Size) -> Size:
        """Return where a field starts, or end."""
        if field < self.field:
            self.field, self.field_start = 1, start
        while self.field < field and self.field_start < end:
            self.pass_field(data, end)
        return self.field_start

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def pass_field(self, data: Bytes, end: Size) -> Size:
        """Move on to the next field, and return where this one ends."""
        at: Size = self.field_start
        if self.separator_length > 1:
            at = find_text(data, at, end, self.separator, self.separator_length)
        else:
            while at < end:
                found: U64 = flag_equal_bytes(load64(data, at), self.separator[0])
                if found:
                    at += first_flagged(found)
                    break
                at += 8
            at = min(at, end)
        self.field, self.field_start = self.field + 1, min(end, at + self.separator_length)
        return at

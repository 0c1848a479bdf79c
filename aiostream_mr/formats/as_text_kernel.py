"""Renders the keys and values of pairs as text."""

from collections.abc import Callable
from typing import Final

import cython

from aiostream_mr.formats.inline.typed_codes import (
    CODE_BOOLEAN,
    CODE_DOUBLE,
    CODE_FLOAT,
    CODE_STRING,
)
from aiostream_mr.formats.inline.typed_items import fixed_width, holds_bytes
from aiostream_mr.inline.numbers import MAX_INTEGER_TEXT, load_signed, put_hex_digits, put_integer
from aiostream_mr.inline.pairs import (
    BOOLEAN,
    BYTES,
    DOUBLE,
    FLOAT,
    NULL_TYPE,
    TEXT,
    TYPED_BYTES,
    put_item,
    read_pair,
)
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of
from aiostream_mr.inline.words import load_big32, store_big32

# What comes back in place of a position when an item was not written.
NO_ROOM: Final = -1
NEEDS_PYTHON: Final = -2


@cython.final
@cython.cclass
class Renderer:
    """`render_item` gets the type and content of floats, containers and malformed items."""

    key_kind: Size
    value_kind: Size
    render_item: Callable[[int, bytes], bytes]
    memory: memoryview
    booleans: Bytes
    out: Bytes
    limit: Size

    def __init__(
        self, key_kind: Size, value_kind: Size, render_item: Callable[[int, bytes], bytes]
    ) -> None:
        self.key_kind, self.value_kind, self.render_item = key_kind, value_kind, render_item
        self.memory = memoryview(b"truefalse")
        self.booleans = bytes_of(self.memory)

    def step(self, block: memoryview, at: Size, buffer: memoryview) -> tuple[int, int]:
        data: Bytes = bytes_of(block)
        end: Size = len(block)
        self.out, self.limit = bytes_of(buffer), len(buffer)
        filled: Size = 0
        to: Size = 0
        key: Size
        key_end: Size
        value: Size
        value_end: Size
        with cython.nogil:
            while at < end and to >= 0:
                key, key_end, value, value_end = read_pair(data, at)
                to = self.put_simple(to, self.key_kind, data, key, key_end)
                if to >= 0:
                    to = self.put_simple(to, self.value_kind, data, value, value_end)
                if to >= 0:
                    at, filled = value_end, to
        # The rest keeps the GIL, since getting it back for each item could take milliseconds.
        while at < end and to != NO_ROOM:
            key, key_end, value, value_end = read_pair(data, at)
            to = self.put_any(filled, self.key_kind, block, key, key_end)
            if to >= 0:
                to = self.put_any(to, self.value_kind, block, value, value_end)
            if to >= 0:
                at, filled = value_end, to
        return at, filled

    @cython.cfunc
    def put_any(self, to: Size, kind: Size, block: memoryview, start: Size, end: Size) -> Size:
        stop: Size = self.put_simple(to, kind, bytes_of(block), start, end)
        if stop != NEEDS_PYTHON:
            return stop
        text = memoryview(self.render_item(kind, bytes(block[start:end])))
        return self.put_text(to, bytes_of(text), 0, len(text))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_simple(self, to: Size, kind: Size, data: Bytes, start: Size, end: Size) -> Size:
        if kind in (TEXT, NULL_TYPE):
            return self.put_text(to, data, start, end)
        if kind == TYPED_BYTES:
            return self.put_typed(to, data, start, end)
        if kind == BYTES:
            return self.put_hex(to, data, start, end, True)
        if kind == BOOLEAN:
            return self.put_boolean(to, data[start])
        if kind in (FLOAT, DOUBLE):
            return NEEDS_PYTHON
        return self.put_number(to, data, start, end)

    @cython.cfunc
    @cython.nogil
    def put_typed(self, to: Size, data: Bytes, start: Size, end: Size) -> Size:
        """An item from a file is unchecked, so its size must agree with its code."""
        if end - start < 2:
            return NEEDS_PYTHON
        code: Size = data[start]
        start += 1
        if end - start == fixed_width(code) and code not in (CODE_FLOAT, CODE_DOUBLE):
            if code == CODE_BOOLEAN:
                return self.put_boolean(to, data[start])
            return self.put_number(to, data, start, end)
        if end - start >= 4 and load_big32(data, start) == end - start - 4:
            if code == CODE_STRING:
                return self.put_text(to, data, start + 4, end)
            if holds_bytes(code):
                return self.put_hex(to, data, start + 4, end, False)
        return NEEDS_PYTHON

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_text(self, to: Size, data: Bytes, start: Size, end: Size) -> Size:
        if to + 4 + end - start > self.limit:
            return NO_ROOM
        return put_item(self.out, to, data, start, end)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_boolean(self, to: Size, byte: Size) -> Size:
        if byte:
            return self.put_text(to, self.booleans, 0, 4)
        return self.put_text(to, self.booleans, 4, 9)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def put_number(self, to: Size, data: Bytes, start: Size, end: Size) -> Size:
        if to + 4 + MAX_INTEGER_TEXT > self.limit:
            return NO_ROOM
        stop: Size = put_integer(self.out, to + 4, load_signed(data, start, end))
        store_big32(self.out, to, stop - to - 4)
        return stop

    @cython.cfunc
    @cython.nogil
    def put_hex(self, to: Size, data: Bytes, start: Size, end: Size, spaced: cython.bint) -> Size:
        if to + 4 + (3 if spaced else 2) * (end - start) > self.limit:
            return NO_ROOM
        stop: Size = put_hex_digits(self.out, to + 4, data, start, end, spaced)
        store_big32(self.out, to, stop - to - 4)
        return stop

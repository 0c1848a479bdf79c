"""Writes what a function yields as lines. It runs in a worker process, and holds the GIL."""

import os

import cython

from aiostream_mr.inline.primitives import U32, Bytes, Size, bytes_of, copy

BUFFER_BYTES = 64 * 1024


class BadRecord(Exception):
    """A function gave something that would not read back as the record it meant."""


@cython.final
@cython.cclass
class Emitter:
    """A tuple's first `key_items` items are keys, each of at most `fields_per_item` fields."""

    results = cython.declare(object, visibility="readonly")  # Of the latest call.
    _sink: cython.int
    _separator: bytes
    _separator_data: Bytes
    _separator_size: Size
    _separator_view: memoryview
    _key_items: Size
    _fields_per_item: Size
    _view: memoryview
    _data: Bytes
    _capacity: Size
    _filled: Size
    _is_due: cython.bint
    _number: object
    _number_text: str

    def __init__(self, sink: int, separator: bytes, key_items: int, fields_per_item: int) -> None:
        self._sink, self._key_items, self._fields_per_item = sink, key_items, fields_per_item
        self._separator, self._separator_size = separator, len(separator)
        self._separator_view = memoryview(separator)
        self._separator_data = bytes_of(self._separator_view)
        self._view = memoryview(bytearray(BUFFER_BYTES))
        self._data, self._capacity, self._filled = bytes_of(self._view), BUFFER_BYTES, 0
        self._is_due, self.results = False, None
        self._number, self._number_text = 0, "0"

    def emit_all(self, results: object) -> None:
        """Write what one call of the function gave."""
        self.results = results
        if isinstance(results, (str, bytes)):
            results = [results]
        elif isinstance(results, dict):
            raise BadRecord("the function returned a dict; return its items()")
        elif isinstance(results, tuple):
            for record in results:
                if not isinstance(record, tuple):
                    raise BadRecord(
                        "the function returned a tuple, which could be one record or several; "
                        "yield it, or return a list"
                    )
        if results is not None:
            for record in results:  # type: ignore[attr-defined]
                if not self._put_plain(record):
                    self._put_line(self._line_of(record))
                if self._is_due:
                    self.flush()
        if self._is_due and self._filled:
            self.flush()

    def flush_soon(self) -> None:
        """Any thread may call this."""
        self._is_due = True

    def flush(self) -> None:
        filled: Size = self._filled
        self._filled, self._is_due = 0, False
        self._write(self._view[:filled])

    @cython.cfunc
    def _write(self, view: object) -> cython.void:
        while view:
            view = view[os.write(self._sink, view) :]  # type: ignore

    @cython.cfunc
    def _put_plain(self, record: object) -> cython.bint:
        """Encode a common record in place. Anything doubtful is left to `_line_of`."""
        at: Size = self._filled
        index: Size = 0
        if type(record) is str:
            at = self._put_text(at, record, 10)
        elif type(record) is tuple and self._separator_data[0] < 0x80:
            for item in cython.cast(tuple, record):
                if index:
                    if at + self._separator_size >= self._capacity:
                        return False
                    self._data[at] = self._separator_data[0]
                    if self._separator_size > 1:
                        copy(self._data, at, self._separator_data, 0, self._separator_size)
                    at += self._separator_size
                if type(item) is not str:
                    if item is not self._number:
                        if type(item) is not int and type(item) is not float:
                            return False
                        self._number_text = str(item)
                        self._number = item
                    item = self._number_text
                at = self._put_text(
                    at, item, self._separator_data[0] if index < self._key_items else 10
                )
                if at < 0:
                    return False
                index += 1
        else:
            return False
        if at < 0 or at >= self._capacity:
            return False
        self._data[at] = 10
        self._filled = at + 1
        return True

    @cython.cfunc
    @cython.inline
    def _put_text(self, at: Size, text: str, banned: U32) -> Size:
        """Return the end, or -1 for a newline, a banned or rare character, or lack of room."""
        data: Bytes = self._data
        code: U32
        if at + 3 * len(text) > self._capacity:
            return -1
        for character in text:
            code = ord(character)
            if code < 0x80:
                if code == 10 or code == banned:
                    return -1
                data[at] = code
                at += 1
            elif code < 0x800:
                data[at] = 0xC0 | code >> 6
                data[at + 1] = 0x80 | code & 0x3F
                at += 2
            elif code < 0xD800:
                data[at] = 0xE0 | code >> 12
                data[at + 1] = 0x80 | code >> 6 & 0x3F
                data[at + 2] = 0x80 | code & 0x3F
                at += 3
            else:
                return -1
        return at

    @cython.cfunc
    def _line_of(self, record: object) -> bytes:
        line: bytes
        if isinstance(record, tuple):
            fields = [_encoded(item) for item in record]
            for key in fields[: self._key_items]:
                # With a separator of "::", the key "a:" would read back as "a".
                pieces = (key + self._separator).split(self._separator)
                if len(pieces) > self._fields_per_item + 1 or pieces[len(pieces) - 1]:
                    raise BadRecord(f"a key holds the separator in {_shown(record)}")
            line = self._separator.join(fields)
        elif isinstance(record, (str, bytes)):
            line = _encoded(record)
        else:
            raise BadRecord(f"{_shown(record)} is not a tuple, a str or bytes")
        if b"\n" in line:
            raise BadRecord(f"there is a newline in {_shown(record)}")
        return line + b"\n"

    @cython.cfunc
    def _put_line(self, line: bytes) -> cython.void:
        size: Size = len(line)
        if self._filled + size > self._capacity * 3 // 4:
            self.flush()
        if size > self._capacity:
            self._write(memoryview(line))
        else:
            self._view[self._filled : self._filled + size] = line
            self._filled += size


@cython.cfunc
def _encoded(item: object) -> bytes:
    if isinstance(item, bytes):
        return bytes(item)
    text = item if isinstance(item, str) else str(item)
    return text.encode("utf-8", "surrogateescape")


def _shown(record: object) -> str:
    text = repr(record)
    return text if len(text) <= 200 else f"{text[:200]}..."

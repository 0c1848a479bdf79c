"""Writes what a function yields as lines. It runs in a worker process, and holds the GIL."""

import cython

from aiostream_mr.errors import BadRecord
from aiostream_mr.inline.primitives import U32, Bytes, Size, bytes_of, copy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aiostream_mr.functions.records import Text

BUFFER_BYTES = 64 * 1024


@cython.final
@cython.cclass
class Emitter:
    results = cython.declare(object, visibility="readonly")  # Of the latest call.
    _write: "Callable[[memoryview], object]"
    _line_of: "Callable[[object], bytes]"
    _views: object  # They keep the pointers valid.
    _separator: Bytes
    _separator_size: Size
    _in_keys: Bytes  # For each ASCII character, whether it needs `_line_of`.
    _in_values: Bytes
    _key_items: Size
    _value_index: Size  # Of the item that keeps its type, if it is the last. 0 is for text.
    _number_mark: U32
    _view: memoryview
    _data: Bytes
    _capacity: Size
    _filled: Size
    _is_due: cython.bint
    _number: object
    _number_text: str

    def __init__(self, write: "Callable[[memoryview], object]", form: "Text") -> None:
        separator: memoryview = memoryview(form.separator)
        in_keys: memoryview = memoryview(bytes([code in form.in_keys for code in range(128)]))
        in_values: memoryview = memoryview(bytes([code in form.in_values for code in range(128)]))
        self._views = separator, in_keys, in_values
        self._separator, self._separator_size = bytes_of(separator), len(separator)
        self._in_keys = bytes_of(in_keys)
        self._in_values = bytes_of(in_values)
        self._write, self._line_of, self._key_items = write, form.line_of, form.key_items
        self._value_index, self._number_mark = form.value_index, form.number_mark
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
            raise BadRecord("the function returned a dict; yield it, or return its items()")
        elif isinstance(results, tuple) or (isinstance(results, list) and len(results) > 1):
            for record in results:
                if not isinstance(record, (tuple, dict)):
                    raise BadRecord(
                        f"the function returned a {type(results).__name__}, which could be one "
                        "record or several; yield a tuple for one, or use `yield from` for several"
                    )
        if results is not None:
            for record in results:  # type: ignore[attr-defined]
                if not self._put_plain(record):
                    self._put_line(self._line_of(record) + b"\n")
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
        if filled:
            self._write(self._view[:filled])

    @cython.cfunc
    def _put_plain(self, record: object) -> cython.bint:
        """Encode a common record in place. Anything doubtful is left to `_line_of`."""
        at: Size = self._filled
        index: Size = 0
        last: Size
        is_number: cython.bint
        is_typed_key: cython.bint
        if type(record) is str:
            at = self._put_text(at, record, self._in_values)
        elif type(record) is tuple and self._separator[0] < 0x80:
            last = len(cython.cast(tuple, record)) - 1
            for item in cython.cast(tuple, record):
                if index:
                    if at + self._separator_size >= self._capacity:
                        return False
                    self._data[at] = self._separator[0]
                    if self._separator_size > 1:
                        copy(self._data, at, self._separator, 0, self._separator_size)
                    at += self._separator_size
                is_number, is_typed_key = (
                    type(item) is not str,
                    index == 0 and self._value_index == 1,
                )
                if is_typed_key and (type(item) is float or last == 0):
                    return False
                if is_number:
                    if item is not self._number:
                        if type(item) is not int and type(item) is not float:
                            return False
                        self._number_text = str(item)
                        self._number = item
                    item = self._number_text
                at = self._put_text(
                    at, item, self._in_keys if index < self._key_items else self._in_values
                )
                if at < 0 or (is_typed_key and at == self._filled):
                    return False
                if is_number and (is_typed_key or 0 < index == last == self._value_index):
                    self._data[at] = self._number_mark
                    at += 1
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
    def _put_text(self, at: Size, text: str, banned: Bytes) -> Size:
        """Return the end, or -1 for a banned character, a surrogate, or lack of room."""
        data: Bytes = self._data
        code: U32
        if at + 4 * len(text) > self._capacity:
            return -1
        for character in text:
            code = ord(character)
            if code < 0x80:
                if banned[code]:
                    return -1
                data[at] = code
                at += 1
            elif code < 0x800:
                data[at] = 0xC0 | code >> 6
                data[at + 1] = 0x80 | code & 0x3F
                at += 2
            elif code > 0xFFFF:
                data[at] = 0xF0 | code >> 18
                data[at + 1] = 0x80 | code >> 12 & 0x3F
                data[at + 2] = 0x80 | code >> 6 & 0x3F
                data[at + 3] = 0x80 | code & 0x3F
                at += 4
            elif not 0xD800 <= code < 0xE000:
                data[at] = 0xE0 | code >> 12
                data[at + 1] = 0x80 | code >> 6 & 0x3F
                data[at + 2] = 0x80 | code & 0x3F
                at += 3
            else:
                return -1
        return at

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

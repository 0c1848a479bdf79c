"""Calls a function for each line or each group. Every block holds whole lines."""

import cython

from aiostream_mr.inline.primitives import I64, U32, Bytes, Size, bytes_of, compare, find_byte

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from aiostream_mr.functions.records import Typed


@cython.final
@cython.cclass
class Mapping:
    current = cython.declare(str, visibility="readonly")  # The line, for error messages.
    number = cython.declare(Size, visibility="readonly")  # Of that line, from 1.
    _blocks: "Iterator[bytes]"

    def __init__(self, blocks: "Iterator[bytes]") -> None:
        self._blocks, self.current = blocks, None  # type: ignore[assignment]
        self.number = 0

    def run(self, function: "Callable[..., object]", emit: "Callable[[object], None]") -> None:
        for block in self._blocks:
            lines = block.decode("utf-8", "surrogateescape").split("\n")
            lines.pop()
            for line in lines:
                self.current = line
                self.number += 1
                emit(function(line))


@cython.final
@cython.cclass
class Reducing:
    """A cursor over sorted lines. It stands on the first line whose value is yet to be given."""

    current = cython.declare(object, visibility="readonly")  # The key, for error messages.
    number = cython.declare(Size, visibility="readonly")  # Of that key, from 1.
    group: Size  # The number of the group that the line is in, or -1 after the last line.
    value: object
    _next_key: object
    _typed: "Typed | None"
    _number_mark: U32
    _escape_mark: U32
    _exact_mark: U32
    _may_repeat: cython.bint  # Whether the value cannot change, and so can be given again.
    _blocks: "Iterator[bytes]"
    _at_blanks: cython.bint  # As in sort, a field is then some blanks and what follows them.
    _separator: bytes
    _separator_view: memoryview
    _fields: Size
    _key: bytes
    _key_view: memoryview
    _block: bytes
    _view: memoryview
    _data: Bytes
    _start: Size
    _next: Size

    def __init__(
        self, blocks: "Iterator[bytes]", separator: bytes, fields: int, typed: "Typed | None" = None
    ) -> None:
        self._blocks, self._fields, self.current, self.number = blocks, fields, None, 0
        self._typed, self._may_repeat = typed, False
        if typed is not None:
            self._number_mark, self._escape_mark = typed.number_mark, typed.escape_mark
            self._exact_mark = typed.exact_mark
        self._at_blanks, self._separator = not separator, separator or b" "
        self._separator_view = memoryview(self._separator)
        self._block, self._start, self._next, self.group = b"", 0, 0, 0
        self._key = b"\n"  # No line has this key.
        self._key_view = memoryview(self._key)

    def run(self, function: "Callable[..., object]", emit: "Callable[[object], None]") -> None:
        values: Values
        self.advance()
        while self.group >= 0:
            values = Values.__new__(Values)
            values.lines, values.group, values.was_skipped = self, self.group, False
            self.current, self.number = self._next_key, self.group
            emit(function(self.current, values))
            while self.group == values.group:
                values.was_skipped = True
                self.advance()

    @cython.cfunc
    @cython.inline
    def advance(self) -> cython.void:
        start: Size = self._next
        size: Size = start - self._start
        if (
            self._may_repeat
            and 0 < size <= len(self._block) - start
            and self._data[start] == self._data[self._start]
            and compare(self._data, start, self._data, self._start, size) == 0
        ):  # A repeated line has the same key and value.
            self._start, self._next = start, start + size
        elif start < len(self._block):
            self._parse(start)
        else:
            self._block = next(self._blocks, b"")
            self._view = memoryview(self._block)
            self._data = bytes_of(self._view)
            if self._block:
                self._parse(0)
            else:
                self.group = -1

    @cython.cfunc
    def _parse(self, start: Size) -> cython.void:
        end: Size = find_byte(self._data, start, len(self._block), 10)
        key_end: Size = self._find_separator(start, end)
        for _ in range(self._fields - 1):
            if key_end == end:
                break
            key_end = self._find_separator(key_end + len(self._separator), end)
        size: Size = key_end - start
        value_start: Size = min(key_end + len(self._separator), end)
        self._may_repeat = (
            self._typed is None or find_byte(self._data, value_start, end, self._exact_mark) == end
        )
        if size != len(self._key) or compare(self._data, start, bytes_of(self._key_view), 0, size):
            self._key = self._block[start:key_end]
            self._key_view = memoryview(self._key)
            self.group += 1
            if self._typed is None or self._may_repeat:
                self._next_key = self._field(start, key_end)
            else:
                self._next_key = self._typed.key_of(self._key, self._block[value_start:end])
        if self._typed is None or self._may_repeat:
            self.value = self._field(value_start, end)
        else:
            self.value = self._typed.value_of(self._block[value_start:end])
        self._start, self._next = start, end + 1

    @cython.cfunc
    def _field(self, start: Size, end: Size) -> object:
        """Read a str or a small count here, and leave the rest to `Typed`."""
        count: I64 = 0
        at: Size = start
        if self._typed is not None and start < end:
            if self._data[end - 1] == self._number_mark:
                while at < start + 18 and 48 <= self._data[at] <= 57:
                    count = 10 * count + self._data[at] - 48
                    at += 1
                return count if at == end - 1 else self._typed.value_of(self._block[start:end])
            if find_byte(self._data, start, end, self._escape_mark) < end:
                return self._typed.value_of(self._block[start:end])
        return self._block[start:end].decode("utf-8", "surrogateescape")

    @cython.cfunc
    def _find_separator(self, at: Size, end: Size) -> Size:
        separator: Bytes = bytes_of(self._separator_view)
        size: Size = len(self._separator)
        if self._at_blanks:
            while at < end and self._data[at] in (9, 32):
                at += 1
            while at < end and self._data[at] not in (9, 32):
                at += 1
            return at
        while True:
            at = find_byte(self._data, at, end, separator[0])
            if at + size > end:
                return end
            if size == 1 or compare(self._data, at, separator, 0, size) == 0:
                return at
            at += 1


@cython.final
@cython.cclass
class Values:
    """The rest of each line of one group."""

    lines: Reducing
    group: Size
    was_skipped: cython.bint

    def __iter__(self) -> "Values":
        return self

    def __next__(self) -> object:
        if self.lines.group != self.group:
            if self.was_skipped:
                raise RuntimeError("these values belong to an earlier key; keep list(values)")
            raise StopIteration
        value: object = self.lines.value
        self.lines.advance()
        return value

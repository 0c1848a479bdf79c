"""What a function yields, as a line. Kernels do the commonest cases in the same way, faster.

A typed line, which only another function reads, is the text that a command would get, so that it
sorts alike, with three control bytes added:

    NUMBER  ends a field that is not a str.
    ESCAPE  and a digit stand for a newline, one of these three, or a separator in a key.
    EXACT   starts the marshalled pair, if the text cannot tell what was yielded.
"""

import marshal

from aiostream_mr.errors import BadRecord
from aiostream_mr.functions.json_kernel import as_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHOWN_CHARACTERS = 200
MARSHAL_VERSION = 2  # Later ones record which objects were shared, so equal values would differ.


class Text:
    """A tuple's first `key_items` items are keys, each of at most `fields_per_item` fields."""

    # The kernel leaves records with these characters to `line_of`.
    in_values = b"\n"
    number_mark = value_index = 0

    def __init__(self, separator: bytes, key_items: int = 1, fields_per_item: int = 1) -> None:
        self.separator, self.in_keys = separator or b" ", b"\n" + (separator or b" ")[:1]
        self.key_items, self._fields_per_item = key_items, fields_per_item

    def line_of(self, record: object) -> bytes:
        if isinstance(record, tuple):
            return self.joined(record, self.key_items, record)
        if not isinstance(record, (str, bytes, dict)):
            raise BadRecord(f"{shown(record)} is not a tuple, a str, bytes or a dict")
        return self.joined((record,), 0, record)

    def joined(self, items: tuple[object, ...], key_items: int, record: object) -> bytes:
        fields = list(map(_text_of, items))
        for key in fields[:key_items]:
            # With a separator of "::", the key "a:" would read back as "a".
            pieces = (key + self.separator).split(self.separator)
            if len(pieces) > self._fields_per_item + 1 or pieces[-1]:
                raise BadRecord(f"a key holds the separator in {shown(record)}")
        if b"\n" in (line := self.separator.join(fields)):
            raise BadRecord(f"there is a newline in {shown(record)}")
        return line


class Typed(Text):
    """Its reader takes the first `fields` fields for the key."""

    def __init__(self, separator: bytes, is_csv: bool, fields: int, *keys: int) -> None:
        super().__init__(separator, *keys)
        free = [bytes([code]) for code in range(0x1F, 0x0D, -1) if code not in separator]
        self._number, self._escape, self._exact = free[:3]
        self.number_mark, self.escape_mark, self.exact_mark = b"".join(free[:3])
        self.value_index, self._at_blanks = fields, not separator
        self._in_lines = self._escape + self._number + self._exact + b"\n"
        self.in_values = self._in_lines + b'"' * is_csv
        self.in_keys = bytes(dict.fromkeys(self.in_values + (separator[:1] or b" \t")))
        digits = (digit for digit in b"0123456789ABCDEFGH" if digit not in separator)
        self._escapes = [
            (bytes([code]), self._escape + bytes([digit]))
            for code, digit in zip(self.in_keys, digits, strict=False)
        ]

    def line_of(self, record: object) -> bytes:
        if not (isinstance(record, tuple) and record):
            return self._escaped(super().line_of(record), self._in_lines)
        key, value, fields = record[0], record[-1], self.value_index
        if fields == 1:
            if len(record) != 2:
                value = decoded(self.joined(record[1:], self.key_items - 1, record))
            return self._pair(self._key_field(key), key, value)
        if len(record) == 2 and type(key) is tuple and len(key) == fields:
            return self._pair(self.separator.join(map(self._key_field, key)), key, value)
        text = self.joined(record[:-1], self.key_items, record)
        if text.count(self.separator) + 1 == fields:
            return self._pair(self._escaped(text, self._in_lines), decoded(text), value)
        return self._escaped(super().line_of(record), self._in_lines)

    def key_of(self, key: bytes, rest: bytes) -> object:
        if self._exact in rest:
            return self._exact_pair(rest)[0]
        return self.value_of(key)

    def value_of(self, rest: bytes) -> object:
        if self._exact in rest:
            return self._exact_pair(rest)[1]
        if not rest.endswith(self._number):
            return decoded(self._unescaped(rest))
        text = self._unescaped(rest[:-1])
        return int(text) if text.lstrip(b"-").isdigit() else float(text)

    def _pair(self, key_text: bytes, key: object, value: object) -> bytes:
        start, is_plain_key = key_text + self.separator, type(key) is int or self._is_plain(key)
        if type(value) in (int, float):
            text, is_plain = self._escaped(repr(value).encode(), self.in_values), True
            text += self._number
        else:
            is_plain = _is_text(value)
            if is_plain or type(value) is bytes:
                text = _text_of(value)
            else:
                text = as_json(value, True).encode(errors="surrogatepass")
            text = self._escaped(text, self.in_values)
        if is_plain and is_plain_key:
            return start + text
        exact = marshal.dumps((key, value), MARSHAL_VERSION)  # type: ignore[arg-type]
        return start + text + self._exact + self._escaped(exact, self.in_keys)

    def _is_plain(self, key: object) -> bool:
        return _is_text(key) and bool(key or not self._at_blanks)

    def _key_field(self, key: object) -> bytes:
        """Keys have the same field if they are equal in Python, and only then."""
        if self._is_plain(key):
            text, mark = _text_of(key), b""
        elif type(key) is bytes:
            text, mark = key, 2 * self._number
        else:
            as_json(key, True)
            text, mark = repr(_canonical(key)).encode(), self._number
        is_cut = self._at_blanks or (text + self.separator).index(self.separator) < len(text)
        return self._escaped(text, self.in_keys if is_cut else self.in_values) + mark

    def _exact_pair(self, rest: bytes) -> "Any":
        return marshal.loads(self._unescaped(rest.rpartition(self._exact)[2]))

    def _escaped(self, text: bytes, specials: bytes) -> bytes:
        for special, escape in self._escapes[: len(specials)]:
            text = text.replace(special, escape)
        return text

    def _unescaped(self, text: bytes) -> bytes:
        for special, escape in reversed(self._escapes) if self._escape in text else ():
            text = text.replace(escape, special)
        return text


def _canonical(key: object) -> object:
    if isinstance(key, bool) or (isinstance(key, float) and key.is_integer()):
        return int(key)
    if isinstance(key, dict):
        return dict(sorted((tuple(map(_canonical, item)) for item in key.items()), key=repr))  # type: ignore[arg-type]
    return type(key)(map(_canonical, key)) if isinstance(key, (tuple, list)) else key


def _is_text(item: object) -> bool:
    """Tell a str that reads back the same from its bytes. Some with surrogates do not."""
    try:
        return type(item) is str and (item.isascii() or decoded(_text_of(item)) == item)
    except UnicodeEncodeError:
        return False


def _text_of(item: object) -> bytes:
    if isinstance(item, bytes):
        return bytes(item)
    if not isinstance(item, str):
        # A date or a Decimal has a text of its own. A set or a generator has only a repr.
        has_text = type(item).__str__ is not object.__str__
        is_scalar = item is None or isinstance(item, (int, float, complex)) or has_text
        item = str(item) if is_scalar else as_json(item, False)
    return item.encode("utf-8", "surrogateescape")


def decoded(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}..."

"""One typed bytes item as Java prints the object that it stands for."""

import math
import struct
from collections.abc import Iterable
from typing import Any, TypeAlias

from aiostream_mr.errors import RecordError
from aiostream_mr.formats.inline.typed_codes import (
    CODE_BOOLEAN,
    CODE_BYTE,
    CODE_BYTES,
    CODE_DOUBLE,
    CODE_FLOAT,
    CODE_INT,
    CODE_LIST,
    CODE_LIST_END,
    CODE_LONG,
    CODE_MAP,
    CODE_STRING,
    CODE_VECTOR,
    FIRST_CUSTOM_CODE,
    LAST_CUSTOM_CODE,
    MAX_NESTING,
)
from aiostream_mr.formats.java_numbers import double_text, float_text

# A code, with a scalar's payload, a list's items or a map's entries. Items compare as Java's do.
Item: TypeAlias = tuple[int, Any]

_SCALARS = {
    CODE_BYTE: struct.Struct(">b"),
    CODE_BOOLEAN: struct.Struct(">?"),
    CODE_INT: struct.Struct(">i"),
    CODE_LONG: struct.Struct(">q"),
    CODE_FLOAT: struct.Struct(">f"),
    CODE_DOUBLE: struct.Struct(">d"),
}
_LENGTH = struct.Struct(">I")
_MASK32 = 0xFFFFFFFF


def typed_text(data: bytes) -> bytes:
    try:
        item, end = _parse(data, 0, 0)
    except (IndexError, struct.error):
        raise _malformed("it is cut short") from None
    if end != len(data):
        raise _malformed("it is cut short" if end > len(data) else "more bytes follow its end")
    return _text(item)


def _malformed(problem: str) -> RecordError:
    return RecordError(f"a key or value is not valid typed bytes: {problem}")


def _parse(data: bytes, at: int, depth: int) -> tuple[Item, int]:
    code, at = data[at], at + 1
    if scalar := _SCALARS.get(code):
        # Packing again leaves one form of true and of NaN, and keeps 0.0 apart from -0.0.
        (value,) = scalar.unpack_from(data, at)
        return (code, scalar.pack(math.nan if math.isnan(value) else value)), at + scalar.size
    if code in (CODE_STRING, CODE_BYTES) or FIRST_CUSTOM_CODE <= code <= LAST_CUSTOM_CODE:
        end = at + 4 + _LENGTH.unpack_from(data, at)[0]
        return (code if code == CODE_STRING else CODE_BYTES, data[at + 4 : end]), end
    if code not in (CODE_VECTOR, CODE_LIST, CODE_MAP):
        raise _malformed(f"no item starts with the code {code}")
    if depth == MAX_NESTING:
        raise _malformed(f"containers are nested more than {MAX_NESTING} deep")
    items = []
    if code == CODE_LIST:
        while data[at] != CODE_LIST_END:
            item, at = _parse(data, at, depth + 1)
            items.append(item)
        return (CODE_LIST, tuple(items)), at + 1
    count, at = _LENGTH.unpack_from(data, at)[0], at + 4
    for _ in range(2 * count if code == CODE_MAP else count):
        item, at = _parse(data, at, depth + 1)
        items.append(item)
    if code == CODE_VECTOR:
        return (CODE_LIST, tuple(items)), at
    return (CODE_MAP, _in_hash_order(dict(zip(items[::2], items[1::2], strict=True)))), at


def _text(item: Item) -> bytes:
    code, content = item
    if code == CODE_STRING:
        return bytes(content)
    if code == CODE_BYTES:
        return bytes.hex(content).encode()
    if code == CODE_LIST:
        return b"[%b]" % b", ".join(map(_text, content))
    if code == CODE_MAP:
        return b"{%b}" % b", ".join([_text(key) + b"=" + _text(value) for key, value in content])
    (value,) = _SCALARS[code].unpack(content)
    if code == CODE_BOOLEAN:
        return b"true" if value else b"false"
    if code == CODE_DOUBLE:
        return double_text(value)
    return float_text(value) if code == CODE_FLOAT else b"%d" % value


def _in_hash_order(entries: dict[Item, Item]) -> tuple[tuple[Item, Item], ...]:
    """Order entries as a HashMap does: by bucket, and then by arrival.

    Java also shuffles a bucket that holds over 8 keys in a table of 64 or more. This does not.
    """
    spread = {key: (code := _java_hash(key)) ^ code >> 16 for key in entries}
    size = _table_size(list(spread.values()))
    return tuple(sorted(entries.items(), key=lambda entry: spread[entry[0]] % size))


def _table_size(hashes: list[int]) -> int:
    """A table doubles when it is over three quarters full, or is small and has a crowded bucket."""
    size = 16
    for count, code in enumerate(hashes, 1):
        if size < 64 and sum(other % size == code % size for other in hashes[:count]) > 8:
            size *= 2
        if count > size * 3 // 4:
            size *= 2
    return size


def _java_hash(item: Item) -> int:
    """Return `hashCode()` as an unsigned number."""
    code, content = item
    if code == CODE_STRING:
        units = content.decode(errors="replace").encode("utf-16-be")
        return _fold(0, struct.unpack(f">{len(units) // 2}H", units))
    if code == CODE_BYTES:
        return _fold(1, memoryview(content).cast("b"))
    if code == CODE_LIST:
        return _fold(1, map(_java_hash, content))
    if code == CODE_MAP:
        return sum(_java_hash(key) ^ _java_hash(value) for key, value in content) & _MASK32
    if code == CODE_BOOLEAN:
        return 1231 if content[0] else 1237
    bits = int.from_bytes(content, "big", signed=True)
    return (bits ^ bits >> 32 if len(content) == 8 else bits) & _MASK32


def _fold(state: int, numbers: Iterable[int]) -> int:
    for number in numbers:
        state = (31 * state + number) & _MASK32
    return state

"""A line of extended JSON as a BSON document.

pymongo reads most types and encodes ordinary documents. What it would alter is kept from it, and
a document that holds any of that is written element by element.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import bson
from bson import json_util
from bson.datetime_ms import DatetimeMS
from bson.errors import BSONError, InvalidDocument

from aiostream_mr.blocks import MIB
from aiostream_mr.errors import RecordError, shown
from aiostream_mr.formats.bson import documents_kernel as kernel

MAX_BYTES = 16 * MIB  # Of a document that MongoDB stores.
# Not $ref or $regex, which are also plain fields of references and stored queries.
_LEFT_TO_PYMONGO = {
    *("$oid", "$binary", "$uuid", "$code", "$scope", "$timestamp", "$regularExpression"),
    *("$numberInt", "$numberDouble", "$numberDecimal", "$minKey", "$maxKey"),
}
_FAILURES = (BSONError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


@dataclass
class _Encoded:
    """A value of a type that pymongo lacks."""

    kind: int
    data: bytes


@dataclass
class _Repeated:
    """A document with two fields of one name."""

    pairs: list[tuple[str, Any]]


def _date(value: Any) -> object:
    """pymongo parses text many times more slowly, and rounds through a float."""
    if isinstance(value, str):
        return datetime.fromisoformat(value)
    return DatetimeMS(value.__index__())


def _pointer(value: Any) -> _Encoded:
    return _Encoded(kernel.DB_POINTER, _string(value["$ref"]) + value["$id"].binary)


def _string(text: str) -> bytes:
    data = text.encode() + b"\0"
    return len(data).to_bytes(4, "little") + data


_OUR_WRAPPERS: dict[str, Callable[[Any], object]] = {
    "$date": _date,
    "$dbPointer": _pointer,
    "$numberLong": lambda number: bson.Int64(str(number)),  # pymongo would cut 1.5 to 1.
    "$symbol": lambda text: _Encoded(kernel.SYMBOL, _string(text)),
    "$undefined": lambda _: _Encoded(kernel.UNDEFINED, b""),
}


def _object(pairs: list[tuple[str, Any]]) -> object:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        return _Repeated(pairs)
    name, value = pairs[0] if pairs else ("", None)
    try:
        if name in _LEFT_TO_PYMONGO:
            return json_util.object_hook(fields)
        if name in _OUR_WRAPPERS and len(pairs) == 1:
            return _OUR_WRAPPERS[name](value)
    except _FAILURES:
        raise ValueError(f"{value!r:.60} is no valid {name}") from None
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _element(value: Any) -> tuple[int, bytes]:
    """Return a value's type and its bytes."""
    if isinstance(value, _Encoded):
        return value.kind, value.data
    if isinstance(value, list):
        return kernel.ARRAY, _document([(str(n), item) for n, item in enumerate(value)])
    if isinstance(value, dict | _Repeated):
        pairs = list(value.items()) if isinstance(value, dict) else value.pairs
        return kernel.DOCUMENT, _document(pairs)
    alone = bson.encode({"": value})
    return alone[4], alone[6:-1]


def _document(pairs: list[tuple[str, Any]]) -> bytes:
    body = bytearray()
    for name, value in pairs:
        if "\0" in name:
            raise ValueError("a field's name holds a NUL")
        kind, data = _element(value)
        body += b"%c%b\0%b" % (kind, name.encode(), data)
    return (len(body) + 5).to_bytes(4, "little") + body + b"\0"


def encoded(line: bytes) -> bytes:
    """Raises RecordError, which shows the line."""
    try:
        value = _DECODER.decode(line.decode())
        if not isinstance(value, dict | _Repeated):
            raise ValueError("it is a single value or an array")
        try:
            document = bson.encode({"": value})[6:-1]  # At the top, pymongo would move _id.
        except InvalidDocument:
            document = _element(value)[1]
        if len(document) <= MAX_BYTES:
            return document
        problem = f"it takes {len(document)} bytes, and MongoDB's limit is {MAX_BYTES // MIB} MiB"
    except json.JSONDecodeError as error:
        problem = f"it is not JSON at character {error.pos + 1}"
    except OverflowError:
        problem = "an integer does not fit in 64 bits"
    except RecursionError:
        problem = "it is nested too deeply"
    except _FAILURES as error:
        problem = str(error)
    raise RecordError(f"the output line {shown(line, 200)} is no document: {problem}")

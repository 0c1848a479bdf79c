"""BSON as lines of relaxed extended JSON, and the worker process that converts it.

pymongo's C decoder and orjson do ordinary documents in bulk. What those two would alter or
refuse is written element by element.
"""

import gc
import math
import os
from binascii import b2a_base64
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

import bson
import orjson
from bson.codec_options import CodecOptions, DatetimeConversion
from bson.datetime_ms import DatetimeMS
from bson.errors import BSONError

from aiostream_mr.blocks import BLOCK_BYTES, KIB
from aiostream_mr.formats.bson import documents_kernel as kernel
from aiostream_mr.formats.bson.documents import Documents

# Decoded documents take many times their size, and are converted faster while still in the cache.
BATCH_BYTES = 32 * KIB
_OPTIONS: CodecOptions[Any] = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)
_FAILURES = (BSONError, ValueError, TypeError, ArithmeticError, RecursionError)


def _date(moment: datetime) -> object:
    if moment < _EPOCH:
        return _date_as_number((moment - _EPOCH) // _MILLISECOND)
    return {"$date": moment.isoformat()[:23] + "Z"}  # A fraction, if any, is cut to milliseconds.


def _date_as_number(milliseconds: int | DatetimeMS) -> object:
    return {"$date": {"$numberLong": str(int(milliseconds))}}


def _binary(data: bytes, subtype: int = 0) -> object:
    text = b2a_base64(data, newline=False).decode()
    return {"$binary": {"base64": text, "subType": f"{subtype:02x}"}}


_WRAPPERS: dict[type, Callable[[Any], object]] = {
    bson.ObjectId: lambda value: {"$oid": value.binary.hex()},
    bson.Int64: lambda value: {"$numberLong": str(int(value))},
    datetime: _date,
    DatetimeMS: _date_as_number,
    bytes: _binary,
    bson.Binary: lambda value: _binary(value, value.subtype),
    bson.Decimal128: lambda value: {"$numberDecimal": str(value)},
    bson.Timestamp: lambda value: {"$timestamp": {"t": value.time, "i": value.inc}},
    bson.MinKey: lambda _: {"$minKey": 1},
    bson.MaxKey: lambda _: {"$maxKey": 1},
}


def _wrapped(value: object) -> object:
    return _WRAPPERS[type(value)](value)


def _in_bulk(documents: memoryview, option: int) -> bytearray:
    dumps, option = orjson.dumps, option | orjson.OPT_APPEND_NEWLINE
    decoded = bson.decode_all(bytes(documents), _OPTIONS)
    # Each result holds far more memory than its length, so none is kept.
    lines = bytearray()
    for document in decoded:
        lines += dumps(document, _wrapped, option)
    return lines


def _quoted(text: memoryview | bytes) -> bytes:
    return orjson.dumps(str(text, "utf-8"))


def _document(data: memoryview, option: int, is_array: bool = False) -> bytes:
    items, at, limit = [], 4, len(data) - 1
    while at < limit:
        start, end = kernel.element_at(data, at, limit)
        if end > limit:
            raise ValueError(f"an element of type 0x{data[at]:02x} is unknown or does not fit")
        value = _value(data[at], data[start:end], option)
        items.append(value if is_array else _quoted(data[at + 1 : start - 1]) + b":" + value)
        at = end
    return (b"[%b]" if is_array else b"{%b}") % b",".join(items)


def _value(kind: int, data: memoryview, option: int) -> bytes:
    match kind:
        case kernel.DOCUMENT | kernel.ARRAY:
            return _document(data, option, kind == kernel.ARRAY)
        case kernel.STRING:
            return _quoted(data[4:-1])
        case kernel.UNDEFINED:
            return b'{"$undefined":true}'
        case kernel.SYMBOL:
            return b'{"$symbol":%b}' % _quoted(data[4:-1])
        case kernel.CODE:
            return b'{"$code":%b}' % _quoted(data[4:-1])
        case kernel.CODE_WITH_SCOPE:
            return _code_with_scope(data, option)
        case kernel.REGEX:
            pattern, options, _ = map(_quoted, bytes(data).split(b"\0"))
            return b'{"$regularExpression":{"pattern":%b,"options":%b}}' % (pattern, options)
        case kernel.DB_POINTER:
            name, target = _quoted(data[4:-13]), _value(kernel.OBJECT_ID, data[-12:], option)
            return b'{"$dbPointer":{"$ref":%b,"$id":%b}}' % (name, target)
    alone = (len(data) + 7).to_bytes(4, "little") + bytes([kind, 0]) + data + b"\0"
    value = bson.decode(alone, _OPTIONS)[""]
    if kind == kernel.DOUBLE_TYPE and not math.isfinite(value):
        value = {"$numberDouble": {math.inf: "Infinity", -math.inf: "-Infinity"}.get(value, "NaN")}
    return orjson.dumps(value, _wrapped, option)


def _code_with_scope(data: memoryview, option: int) -> bytes:
    code_end = 8 + int.from_bytes(data[4:8], "little")
    scope = data[code_end:]
    if not scope or kernel.documents_end(scope, 1) != len(scope):
        raise ValueError("the scope of a piece of code does not fit")
    code = _quoted(data[8 : code_end - 1])
    return b'{"$code":%b,"$scope":%b}' % (code, _document(scope, option))


def converted(documents: Documents, wraps_longs: bool) -> Iterator[bytes | bytearray]:
    """Yield whole lines, then a verdict: NUL, and for a bad document its offset and problem."""
    # pymongo's Int64 is a subclass of int.
    option = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS * wraps_longs
    scratch = memoryview(bytearray(8 * kernel.NAME_SLOTS))
    while not documents.at_end():
        for batch in documents.take(BATCH_BYTES):
            at, in_bulk = 0, True
            while at < len(batch):
                end = kernel.ordinary_end(batch, at, scratch) if in_bulk else at
                try:
                    if end > at:
                        yield _in_bulk(batch[at:end], option)
                    else:
                        end = at + kernel.documents_end(batch[at:], 1)
                        yield _document(batch[at:end], option) + b"\n"
                    at = end
                except _FAILURES as error:
                    if not in_bulk:
                        offset = documents.offset - len(batch) + at
                        yield f"\0{offset} {error}".encode(errors="replace")
                        return
                    in_bulk = False  # Go on one by one, to find the document.
    yield b"\0"


def main(style: str) -> None:
    gc.disable()  # Decoded documents hold no cycles.
    blocks = (memoryview(data) for data in iter(lambda: os.read(0, BLOCK_BYTES), b""))
    with open(1, "wb", BLOCK_BYTES, closefd=False) as output:
        output.writelines(converted(Documents(blocks, "stdin"), style == "typed"))

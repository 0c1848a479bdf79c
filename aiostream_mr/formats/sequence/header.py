"""The header of a SequenceFile, and the fields that it shares with the file's blocks."""

from typing import NamedTuple

from aiostream_mr.blocks import MAX_RECORD_BYTES, MIB, Feed
from aiostream_mr.errors import InputError
from aiostream_mr.formats.codecs.hadoop_classes import CODEC_PACKAGE, HADOOP_CODECS
from aiostream_mr.formats.codecs.registry import Codec
from aiostream_mr.formats.pairs import Types, Writable
from aiostream_mr.formats.vint_kernel import vint_at
from aiostream_mr.formats.window import Window

MAGIC, VERSION = b"SEQ", 6
SYNC_BYTES = 16
SYNC_ESCAPE = b"\xff\xff\xff\xff"  # Stands where a record's length would, before the marker.
# A block may be nearly full when the longest record joins it.
MAX_STREAM_BYTES = MAX_RECORD_BYTES + 16 * MIB
_MAX_VINT_BYTES = 9
_MAX_CLASS_BYTES = 1024
_WRITABLES = {writable.java_class: writable for writable in Writable}
_CODECS = {CODEC_PACKAGE + name: codec for name, codec in HADOOP_CODECS.items()}


class Header(NamedTuple):
    types: Types
    codec: Codec | None
    by_block: bool
    sync: bytes  # The escape and the marker.
    size: int


class Fields(Window):
    """Reads the fields of a file up to end, and refuses those that do not fit."""

    def __init__(self, feed: Feed, name: str, start: int, end: int) -> None:
        super().__init__(feed, start)
        self.name, self.end = name, end

    def error(self, problem: str, offset: int | None = None) -> InputError:
        return InputError(self.name, problem, self.offset if offset is None else offset)

    def require(self, size: int, what: str) -> None:
        """Bring the next size bytes into view."""
        left = self.end - self.offset
        if size > left:
            raise self.error(f"is truncated or damaged: {what} needs {size} bytes, of {left} left")
        if size > MAX_STREAM_BYTES:
            raise self.error(f"{what} is longer than the limit of {MAX_RECORD_BYTES // MIB} MiB")
        self.fill(size)

    def fixed(self, size: int, what: str) -> memoryview:
        self.require(size, what)
        return self.take(size)

    def count(self, what: str) -> int:
        self.fill(_MAX_VINT_BYTES)
        number, size = vint_at(self.view, 0)
        if size < 0 or number < 0:
            raise self.error(f"is truncated or damaged: {what} has no valid size")
        self.take(size)
        return number

    def sized(self, what: str) -> memoryview:
        return self.fixed(self.count(what), what)


def read_header(fields: Fields) -> Header:
    fields.fill(len(MAGIC))
    if fields.view[: len(MAGIC)] != MAGIC:
        raise fields.error("is not a SequenceFile")
    version = fields.fixed(len(MAGIC) + 1, "the header")[-1]
    if version != VERSION:
        problem = f"starts like a SequenceFile of version {version}, and only {VERSION} is read"
        raise fields.error(problem, len(MAGIC))
    key = _WRITABLES[_class_name(fields, "key", list(_WRITABLES))]
    value = _WRITABLES[_class_name(fields, "value", list(_WRITABLES))]
    compressed, by_block = fields.fixed(2, "the header")
    if not by_block <= compressed <= 1:
        raise fields.error("has damaged compression flags", fields.offset - 2)
    codec = _CODECS[_class_name(fields, "codec", list(_CODECS))] if compressed else None
    texts = 2 * int.from_bytes(fields.fixed(4, "the header"))
    if texts > min(fields.end - fields.offset, MIB):
        raise fields.error("has a damaged count of metadata", fields.offset - 4)
    for _ in range(texts):
        fields.sized("the metadata")
    sync = SYNC_ESCAPE + fields.fixed(SYNC_BYTES, "the header")
    return Header(Types(key, value), codec, bool(by_block), sync, fields.offset)


def header_before_marker(types: Types, codec: Codec | None, by_block: bool) -> bytes:
    parts = [MAGIC, bytes([VERSION]), _text(types.key.java_class), _text(types.value.java_class)]
    parts.append(bytes([codec is not None, by_block]))
    if codec:
        parts.append(_text(next(name for name in _CODECS if _CODECS[name].name == codec.name)))
    return b"".join(parts) + bytes(4)  # No metadata.


def _class_name(fields: Fields, role: str, known: list[str]) -> str:
    offset = fields.offset
    name = bytes(fields.sized(f"the {role} class")[:_MAX_CLASS_BYTES]).decode(errors="replace")
    if name not in known:
        choices = ", ".join(choice.rpartition(".")[2] for choice in known)
        raise fields.error(f"its {role} class {name!r} is not supported; use {choices}", offset)
    return name


def _text(name: str) -> bytes:
    return bytes([len(name)]) + name.encode()  # Every class name's vint is one byte.

"""The `typedbytes` and `rawbytes` protocols, in which programs read and write pairs."""

from functools import partial

from aiostream_mr.blocks import Blocks, converted
from aiostream_mr.formats.inline import typed_codes
from aiostream_mr.formats.pairs import Pairs, Types, Writable
from aiostream_mr.formats.typedbytes.reader_kernel import BinaryReader
from aiostream_mr.formats.typedbytes.writer_kernel import write_raw, write_typed

_CODES = {
    Writable.TEXT: typed_codes.CODE_STRING,
    Writable.BYTES: typed_codes.CODE_BYTES,
    Writable.BOOLEAN: typed_codes.CODE_BOOLEAN,
    Writable.BYTE: typed_codes.CODE_BYTE,
    Writable.INT: typed_codes.CODE_INT,
    Writable.VINT: typed_codes.CODE_INT,
    Writable.LONG: typed_codes.CODE_LONG,
    Writable.VLONG: typed_codes.CODE_LONG,
    Writable.FLOAT: typed_codes.CODE_FLOAT,
    Writable.DOUBLE: typed_codes.CODE_DOUBLE,
}


def to_typed_bytes(pairs: Pairs) -> Blocks:
    key_head, value_head = (memoryview(_head(kind)) for kind in pairs.types)
    return converted(pairs.blocks, partial(write_typed, pairs.types, key_head, value_head))


def to_raw_bytes(pairs: Pairs) -> Blocks:
    return converted(pairs.blocks, partial(write_raw, pairs.types))


def from_typed_bytes(blocks: Blocks, name: str) -> Pairs:
    """Blocks may end anywhere. Errors call the stream by name."""
    return _read(blocks, BinaryReader(name, is_typed=True), Writable.TYPED_BYTES)


def from_raw_bytes(blocks: Blocks, name: str) -> Pairs:
    """Blocks may end anywhere. Errors call the stream by name."""
    return _read(blocks, BinaryReader(name, is_typed=False), Writable.BYTES)


def _head(kind: Writable) -> bytes:
    if kind is Writable.TYPED_BYTES:
        return b""
    if kind is Writable.NULL:  # Hadoop sends a type that has no code under its class's name.
        return bytes([typed_codes.CODE_WRITABLE]) + _sized(_sized(kind.java_class.encode()))
    return bytes([_CODES[kind]])


def _sized(content: bytes) -> bytes:
    return len(content).to_bytes(4, "big") + content


def _read(blocks: Blocks, reader: BinaryReader, kind: Writable) -> Pairs:
    return Pairs(converted(_unconsumed(blocks, reader), reader.step), Types(kind, kind))


def _unconsumed(blocks: Blocks, reader: BinaryReader) -> Blocks:
    """Yield each block behind the unfinished pair that the reader left before it."""
    held = bytearray()
    for block in blocks:
        if not block:
            yield block
            continue
        start = reader.offset
        held += block
        with memoryview(held) as view:
            yield view
        del held[: reader.offset - start]
    if held:
        raise reader.cut_short(len(held))

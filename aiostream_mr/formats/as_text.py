"""Pairs of any type as the text that Java's `toString` gives."""

from aiostream_mr.blocks import converted
from aiostream_mr.formats.as_text_kernel import Renderer
from aiostream_mr.formats.inline.typed_codes import CODE_DOUBLE, CODE_FLOAT
from aiostream_mr.formats.pairs import Pairs, Types, Writable
from aiostream_mr.formats.typedbytes.text import typed_text

_AS_TYPED_BYTES: dict[int, bytes] = {
    Writable.FLOAT: bytes([CODE_FLOAT]),
    Writable.DOUBLE: bytes([CODE_DOUBLE]),
    Writable.TYPED_BYTES: b"",
}


def as_text(pairs: Pairs, *, raw_bytes: bool) -> Pairs:
    """Make every type but null text. With raw_bytes, as a text-mode program is sent it."""
    types = Types(*(kind if kind is Writable.NULL else Writable.TEXT for kind in pairs.types))
    if types == pairs.types:
        return pairs
    # In Java a TypedBytesWritable is a BytesWritable, so it too reaches a program unrendered.
    unrendered = (Writable.BYTES, Writable.TYPED_BYTES) if raw_bytes else ()
    key, value = (Writable.TEXT if kind in unrendered else kind for kind in pairs.types)
    if (key, value) == types:
        return Pairs(pairs.blocks, types)
    return Pairs(converted(pairs.blocks, Renderer(key, value, _item_text).step), types)


def _item_text(kind: int, content: bytes) -> bytes:
    return typed_text(_AS_TYPED_BYTES[kind] + content)

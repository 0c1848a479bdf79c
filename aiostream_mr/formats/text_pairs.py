"""Hadoop's text protocol: lines end at LF, CRLF or CR, and a separator divides key from value."""

from collections.abc import Callable
from typing import TypeAlias

from aiostream_mr.blocks import Blocks, converted, in_memory
from aiostream_mr.formats.line_ends import LF, tidy_lines
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types, Writable
from aiostream_mr.formats.text_pairs_kernel import LineCutter, PairJoiner

# Cuts blocks at line ends, or at a delimiter, as `lines.whole_lines` does.
WholeLines: TypeAlias = Callable[[Blocks, bytes | None], Blocks]

KEYS_ONLY = Types(Writable.TEXT, Writable.NULL)


def from_lines(blocks: Blocks, separator: bytes, key_fields: int, whole: WholeLines) -> Pairs:
    """With no key fields, each line is a key with a null value."""
    lines = whole(in_memory(tidy_lines(blocks, LF)), None)
    cutter = LineCutter(separator, key_fields)
    return Pairs(converted(lines, cutter.step), TEXTS if key_fields else KEYS_ONLY, cutter.tally)


def to_lines(
    pairs: Pairs,
    separator: bytes,
    *,
    key: bool = True,
    value: bool = True,
    raw_bytes: bool = True,
    null: bytes = b"",
) -> Blocks:
    """Write the wanted items of each pair as a line, with `null` standing for a null."""
    if pairs.types != TEXTS:
        from aiostream_mr.formats.as_text import as_text

        pairs = as_text(pairs, raw_bytes=raw_bytes)
    before = null if key and pairs.types.key is Writable.NULL else b""
    after = null if value and pairs.types.value is Writable.NULL else b""
    middle = before + (separator if key and value else b"") + after
    return converted(pairs.blocks, PairJoiner(key, middle, value).step)


def to_text_file(pairs: Pairs, separator: bytes) -> Blocks:
    """As TextOutputFormat writes them: a null is left out, together with the separator."""
    key, value = (kind is not Writable.NULL for kind in pairs.types)
    lines = to_lines(pairs, separator, key=key, value=value, raw_bytes=False)
    return (block for block in lines if key or value or not block)

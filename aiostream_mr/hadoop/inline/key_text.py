"""A key as Java's toString shows it, which is what its fields are cut from."""

from typing import Final

import cython

from aiostream_mr.formats.inline.typed_codes import CODE_BOOLEAN, CODE_BYTE, CODE_LONG, CODE_STRING
from aiostream_mr.inline.numbers import load_signed, put_hex_digits, put_integer
from aiostream_mr.inline.pairs import BOOLEAN, BYTES, NULL_TYPE, TYPED_BYTES
from aiostream_mr.inline.primitives import Bytes, Size, copy, store64

# The text takes at most three times the key's length, plus this.
KEY_TEXT_OVERHEAD: Final = 32
# These spell their words when stored in little-endian.
TRUE_WORD: Final = 0x65757274
FALSE_WORD: Final = 0x65736C6166
NULL_WORD: Final = 0x296C6C756E28


@cython.cfunc
@cython.inline
@cython.nogil
def has_key_text(code: Size) -> cython.bint:
    """Say whether `put_key_text` takes typed bytes with this code."""
    return CODE_BYTE <= code <= CODE_LONG or code == CODE_STRING


@cython.cfunc
@cython.nogil
def put_key_text(out: Bytes, to: Size, kind: Size, data: Bytes, start: Size, end: Size) -> Size:
    """Write any key but text or a float, and return where it ends."""
    if kind == BYTES:
        return put_hex_digits(out, to, data, start, end, True)
    if kind == NULL_TYPE:
        store64(out, to, NULL_WORD)
        return to + 6
    if kind == TYPED_BYTES:
        if data[start] == CODE_STRING:
            copy(out, to, data, start + 5, end - start - 5)
            return to + end - start - 5
        if data[start] == CODE_BOOLEAN:
            kind = BOOLEAN
        start += 1
    if kind == BOOLEAN:
        store64(out, to, TRUE_WORD if data[start] else FALSE_WORD)
        return to + (4 if data[start] else 5)
    return put_integer(out, to, load_signed(data, start, end))

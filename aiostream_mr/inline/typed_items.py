"""How the payload of a typed bytes item is laid out."""

import cython

from aiostream_mr.inline.primitives import Size
from aiostream_mr.inline.typed_codes import (
    CODE_BOOLEAN,
    CODE_BYTE,
    CODE_BYTES,
    CODE_DOUBLE,
    CODE_FLOAT,
    CODE_INT,
    CODE_LONG,
    FIRST_CUSTOM_CODE,
    LAST_CUSTOM_CODE,
)


@cython.cfunc
@cython.inline
@cython.nogil
def fixed_width(code: Size) -> Size:
    """Return the size of a number's or a boolean's payload, and 0 for any other code."""
    if code in (CODE_INT, CODE_FLOAT):
        return 4
    if code in (CODE_LONG, CODE_DOUBLE):
        return 8
    return 1 if code in (CODE_BYTE, CODE_BOOLEAN) else 0


@cython.cfunc
@cython.inline
@cython.nogil
def holds_bytes(code: Size) -> cython.bint:
    return code == CODE_BYTES or FIRST_CUSTOM_CODE <= code <= LAST_CUSTOM_CODE

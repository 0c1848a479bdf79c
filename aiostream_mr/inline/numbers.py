"""Numbers as Hadoop writes them: in decimal, in hex, in big-endian, and as vints."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import I64, U64, Bytes, Size
from aiostream_mr.inline.words import SPACE, load_big32

MAX_INTEGER_TEXT: Final = 20
MAX_VINT_SIZE: Final = 9


@cython.cfunc
@cython.inline
@cython.nogil
def load_signed8(data: Bytes, at: Size) -> I64:
    byte: I64 = data[at]
    return (byte ^ 0x80) - 0x80


@cython.cfunc
@cython.inline
@cython.nogil
def load_signed32(data: Bytes, at: Size) -> I64:
    half: I64 = 0x40000000
    return (load_big32(data, at) ^ 2 * half) - 2 * half


@cython.cfunc
@cython.inline
@cython.nogil
def load_signed64(data: Bytes, at: Size) -> I64:
    return load_signed32(data, at) * 0x10000 * 0x10000 + load_big32(data, at + 4)


@cython.cfunc
@cython.inline
@cython.nogil
def load_signed(data: Bytes, start: Size, end: Size) -> I64:
    """Read a number of 1, 4 or 8 bytes."""
    if end - start == 8:
        return load_signed64(data, start)
    return load_signed32(data, start) if end - start == 4 else load_signed8(data, start)


@cython.cfunc
@cython.inline
@cython.nogil
def put_signed(out: Bytes, to: Size, number: I64, width: Size) -> Size:
    """Write the low width bytes of a number, and return where they end."""
    flip: I64 = 0xFF if number < 0 else 0
    bits: I64 = ~number if number < 0 else number
    place: Size
    for place in range(width):
        out[to + width - 1 - place] = (bits >> 8 * place & 0xFF) ^ flip
    return to + width


@cython.cfunc
@cython.inline
@cython.nogil
def put_integer(out: Bytes, to: Size, number: I64) -> Size:
    """Write decimal text of up to MAX_INTEGER_TEXT bytes, and return where it ends."""
    rest: U64 = ~number if number < 0 else number
    if number < 0:
        out[to] = 45  # "-"
        to += 1
        rest += 1
    end: Size = to + 1
    power: U64 = 10
    while power <= rest:
        power *= 10
        end += 1
    at: Size = end
    while at > to:
        at -= 1
        out[at] = 48 + rest % 10  # "0"
        rest //= 10
    return end


@cython.cfunc
@cython.inline
@cython.nogil
def hex_digit(number: Size) -> Size:
    return number + (48 if number < 10 else 87)  # From "0", or from "a".


@cython.cfunc
@cython.inline
@cython.nogil
def put_hex_digits(
    out: Bytes, to: Size, data: Bytes, start: Size, end: Size, spaced: cython.bint
) -> Size:
    at: Size
    for at in range(start, end):
        if spaced and at > start:
            out[to] = SPACE
            to += 1
        byte: Size = data[at]
        out[to], out[to + 1] = hex_digit(byte >> 4), hex_digit(byte & 15)
        to += 2
    return to


@cython.cfunc
@cython.inline
@cython.nogil
def vint_size(number: I64) -> Size:
    if -112 <= number <= 127:
        return 1
    bits: I64 = ~number if number < 0 else number
    size: Size = 1
    while bits:
        bits >>= 8
        size += 1
    return size


@cython.cfunc
@cython.inline
@cython.nogil
def put_vint(out: Bytes, to: Size, number: I64) -> Size:
    width: Size = vint_size(number) - 1
    if width == 0:
        return put_signed(out, to, number, 1)
    out[to] = (0x88 if number < 0 else 0x90) - width
    return put_signed(out, to + 1, ~number if number < 0 else number, width)


@cython.cfunc
@cython.inline
@cython.nogil
def read_vint(data: Bytes, at: Size, end: Size) -> tuple[I64, Size]:
    """Return the number and where it ends. That is -1 if it does not fit in data[at:end]."""
    if at >= end:
        return 0, -1
    first: I64 = load_signed8(data, at)
    if first >= -112:
        return first, at + 1
    width: Size = (-120 if first < -120 else -112) - first
    if at + width >= end:
        return 0, -1
    number: I64 = load_signed8(data, at + 1) if width == 8 else data[at + 1]
    place: Size
    for place in range(at + 2, at + width + 1):
        number = number * 256 + data[place]
    return (~number if first < -120 else number), at + width + 1

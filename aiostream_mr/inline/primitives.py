"""The only code that differs between a compiled kernel and an interpreted one.

Compiled, `Bytes`, `U32s` and `U64s` are pointers. Interpreted, they are memoryviews, so every
index is checked. A pointer does not keep its buffer alive: hold on to the memoryview.
Words are little-endian, and the build refuses other machines.
"""

import cython
from cython import Py_ssize_t as Size
from cython import longlong as I64
from cython import p_longlong as I64s
from cython import p_uchar as Bytes
from cython import p_uint as U32s
from cython import p_ulonglong as U64s
from cython import pp_uchar as BytesTable
from cython import uint as U32
from cython import ulonglong as U64

if cython.compiled:
    from cython.cimports.aiostream_mr.inline.compiler import (
        builtin_clz,
        builtin_ctz,
        builtin_prefetch,
    )
    from cython.cimports.cpython.memoryview import PyMemoryView_GET_BUFFER
    from cython.cimports.libc.stdlib import strtold
    from cython.cimports.libc.string import memchr, memcmp, memcpy, memmove

__all__ = ["I64", "U32", "U64", "Bytes", "BytesTable", "I64s", "Size", "U32s", "U64s"]


@cython.cfunc
def bytes_of(view: memoryview) -> Bytes:
    if cython.compiled:
        return cython.cast(Bytes, PyMemoryView_GET_BUFFER(view).buf)
    else:
        return view


@cython.cfunc
@cython.inline
def table_in(view: memoryview) -> BytesTable:
    """Return a table with room for one `Bytes` in every 8 bytes of view."""
    if cython.compiled:
        return cython.cast(BytesTable, PyMemoryView_GET_BUFFER(view).buf)
    else:
        return [view] * (len(view) // 8)


@cython.cfunc
@cython.inline
@cython.nogil
def u32s_at(data: Bytes, start: Size, count: Size) -> U32s:
    if cython.compiled:
        return cython.cast(U32s, cython.address(data[start]))
    else:
        return _checked(data, start, 4 * count).cast("I")


@cython.cfunc
@cython.inline
@cython.nogil
def u64s_at(data: Bytes, start: Size, count: Size) -> U64s:
    if cython.compiled:
        return cython.cast(U64s, cython.address(data[start]))
    else:
        return _checked(data, start, 8 * count).cast("Q")


@cython.cfunc
@cython.inline
@cython.nogil
def i64s_at(data: Bytes, start: Size, count: Size) -> I64s:
    if cython.compiled:
        return cython.cast(I64s, cython.address(data[start]))
    else:
        return _checked(data, start, 8 * count).cast("q")


@cython.cfunc
@cython.inline
@cython.nogil
def load64(data: Bytes, at: Size) -> U64:
    if cython.compiled:
        word: U64 = 0
        memcpy(cython.address(word), cython.address(data[at]), 8)
        return word
    else:
        return int.from_bytes(_checked(data, at, 8), "little")


@cython.cfunc
@cython.inline
@cython.nogil
def store64(data: Bytes, at: Size, word: U64) -> cython.void:
    if cython.compiled:
        memcpy(cython.address(data[at]), cython.address(word), 8)
    else:
        _checked(data, at, 8)[:] = word.to_bytes(8, "little")


@cython.cfunc
@cython.inline
@cython.nogil
def copy(target: Bytes, to: Size, source: Bytes, start: Size, count: Size) -> cython.void:
    """Copy count bytes. The two ranges may overlap."""
    if cython.compiled:
        memmove(cython.address(target[to]), cython.address(source[start]), count)
    else:
        _checked(target, to, count)[:] = _checked(source, start, count)


@cython.cfunc
@cython.inline
@cython.nogil
def find_byte(data: Bytes, start: Size, end: Size, byte: cython.int) -> Size:
    """Return where byte first occurs in data[start:end], or end."""
    if cython.compiled:
        found: Bytes = cython.cast(Bytes, memchr(cython.address(data[start]), byte, end - start))
        return cython.cast(Size, found) - cython.cast(Size, data) if found else end
    else:
        while start < end and data[start] != byte:
            start += 1
        return start


@cython.cfunc
@cython.inline
@cython.nogil
def compare(left: Bytes, left_at: Size, right: Bytes, right_at: Size, count: Size) -> cython.int:
    """Compare count bytes. The result is negative, zero or positive."""
    if cython.compiled:
        return memcmp(cython.address(left[left_at]), cython.address(right[right_at]), count)
    else:
        return _order(_checked(left, left_at, count), _checked(right, right_at, count))


@cython.cfunc
@cython.inline
@cython.nogil
def prefetch(data: Bytes, at: Size) -> cython.void:
    """Hint that data[at] will be read soon. It need not exist."""
    if cython.compiled:
        builtin_prefetch(cython.address(data[at]))


@cython.cfunc
@cython.inline
@cython.nogil
def bit_length(word: U64) -> Size:
    """The word must not be 0."""
    if cython.compiled:
        return 64 - builtin_clz(word)
    else:
        return int.bit_length(word)


@cython.cfunc
@cython.inline
@cython.nogil
def trailing_zeros(word: U64) -> Size:
    """The word must not be 0."""
    if cython.compiled:
        return builtin_ctz(word)
    else:
        return int.bit_length(word & -word) - 1


@cython.cfunc
@cython.inline
@cython.nogil
def read_long_double(data: Bytes, start: Size, target: Bytes, to: Size) -> Size:
    """Have C's strtold read NUL-ended text into 16 bytes of target. Return where it stopped."""
    if cython.compiled:
        end: cython.p_char = cython.NULL
        text: cython.p_char = cython.cast(cython.p_char, cython.address(data[start]))
        number: cython.longdouble = strtold(text, cython.address(end))
        memcpy(cython.address(target[to]), cython.address(number), cython.sizeof(number))
        return start + cython.cast(Size, end - text)
    else:
        return start + _strtold(data[start:], _checked(target, to, 16))


def _strtold(text: memoryview, target: memoryview) -> int:
    import ctypes

    call = ctypes.CDLL(None).strtold
    call.restype = type("Unconverted", (ctypes.c_longdouble,), {})
    start, end = ctypes.c_char.from_buffer(text), ctypes.c_void_p()
    number = bytes(call(ctypes.byref(start), ctypes.byref(end)))
    target[: len(number)] = number
    return (end.value or 0) - ctypes.addressof(start)


def _order(left: memoryview, right: memoryview) -> int:
    return (bytes(left) > bytes(right)) - (bytes(left) < bytes(right))


def _checked(data: memoryview, start: int, count: int) -> memoryview:
    """Slice without Python's habit of clipping a range that is out of bounds."""
    if not 0 <= start <= start + count <= len(data):
        raise IndexError(f"{count} bytes at {start} are outside a buffer of {len(data)}")
    return data[start : start + count]

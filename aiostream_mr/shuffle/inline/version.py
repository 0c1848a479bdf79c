"""The sort key of `sort -V`. A name is compared without its suffixes first, and then whole."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import Bytes, Size
from aiostream_mr.inline.words import POINT, ZERO
from aiostream_mr.shuffle.inline.sortable import end_part, is_digit, put_count, skip_digits

TILDE: Final = 126
TEXT_END: Final = 2  # Only a tilde comes before the end of some text.


def version_ranks() -> bytes:
    """Return each byte's place in the order: a tilde, the end, letters, and then the rest."""
    others = [byte for byte in range(256) if not bytes([byte]).isdigit() and byte != TILDE]
    others.sort(key=lambda byte: not bytes([byte]).isalpha())
    ranks = {byte: rank for rank, byte in enumerate(others, TEXT_END + 1)}
    return bytes([ranks.get(byte, 1) for byte in range(256)])


@cython.cfunc
@cython.inline
@cython.nogil
def is_letter(byte: Size) -> cython.bint:
    return 97 <= (byte | 32) <= 122


@cython.cfunc
@cython.nogil
def suffixes_start(source: Bytes, start: Size, end: Size) -> Size:
    """A suffix is a point, a letter or tilde, and then any of those or digits."""
    at: Size = end
    while at > start:
        at -= 1
        byte: Size = source[at]
        if byte == POINT and at + 1 < end and not is_digit(source[at + 1]):
            end = at
        elif not (is_letter(byte) or is_digit(byte) or byte == TILDE):
            break
    return end


@cython.cfunc
@cython.nogil
def put_runs(target: Bytes, to: Size, source: Bytes, at: Size, end: Size, ranks: Bytes) -> Size:
    """Write texts and numbers in turn. A missing number is 0."""
    while True:
        while at < end and not is_digit(source[at]):
            target[to] = ranks[source[at]]
            to, at = to + 1, at + 1
        while at < end and source[at] == ZERO:
            at += 1
        last: Size = skip_digits(source, at, end)
        target[to] = TEXT_END
        to = put_count(target, to + 1, last - at)
        while at < last:
            target[to] = source[at]
            to, at = to + 1, at + 1
        if at == end:
            target[to] = TEXT_END
            return to + 1


@cython.cfunc
@cython.nogil
def put_version(target: Bytes, to: Size, source: Bytes, at: Size, end: Size, ranks: Bytes) -> Size:
    """The empty name is first, then `.`, `..` and other hidden names. It takes 4 bytes for each."""
    points: Size = 0
    while points < 2 and at + points < end and source[at + points] == POINT:
        points += 1
    target[to] = 1 + points if at + points == end else 4 if points else 5
    to = put_runs(target, to + 1, source, at, suffixes_start(source, at, end), ranks)
    return end_part(target, put_runs(target, to, source, at, end, ranks))

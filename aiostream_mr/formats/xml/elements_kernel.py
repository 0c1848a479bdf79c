"""Makes records fit on one line each, and finds XML elements by their tag."""

from typing import Final

import cython

from aiostream_mr.inline.pairs import PAIR_OVERHEAD, put_item, read_pair
from aiostream_mr.inline.primitives import Bytes, Size, bytes_of, compare, find_byte
from aiostream_mr.inline.words import CR, LF, QUOTE, SPACE, store_big32

BANG: Final = 33
SINGLE_QUOTE: Final = 39
DASH: Final = 45
SLASH: Final = 47
LESS: Final = 60
EQUALS: Final = 61
GREATER: Final = 62
QUESTION: Final = 63
OPEN_BRACKET: Final = 91
CLOSE_BRACKET: Final = 93


def blank_line_ends(
    block: memoryview, at: Size, output: memoryview, joins_crlf: cython.bint
) -> tuple[int, int]:
    """Copy pairs of text, with a space for each CR and LF. With joins_crlf, CRLF gives one."""
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(output)
    size: Size = len(block)
    room: Size = len(output)
    to: Size = 0
    key: Size
    key_end: Size
    value: Size
    end: Size
    with cython.nogil:
        while at < size:
            key, key_end, value, end = read_pair(data, at)
            if to + end - at > room:
                break
            to = _put_blanked(out, to, data, key, key_end, joins_crlf)
            to = _put_blanked(out, to, data, value, end, joins_crlf)
            at = end
    return at, to


@cython.cfunc
@cython.inline
@cython.nogil
def _put_blanked(
    out: Bytes, to: Size, data: Bytes, start: Size, end: Size, joins_crlf: cython.bint
) -> Size:
    after: Size = put_item(out, to, data, start, end)
    at: Size
    if joins_crlf and find_byte(data, start, end, CR) < end:
        after = to + 4
        for at in range(start, end):
            out[after] = data[at]
            after += data[at] != CR or at + 1 == end or data[at + 1] != LF
        store_big32(out, to, after - to - 4)
    for at in range(to + 4, after):
        byte: cython.uchar = out[at]
        out[at] = SPACE if byte in (CR, LF) else byte
    return after


def copy_elements(
    tag: memoryview, block: memoryview, at: Size, output: memoryview
) -> tuple[int, int]:
    """Write the outermost whole elements of that name which fit, as keys with empty values.

    Return where the first unfinished element or markup starts, and the bytes written.
    """
    data: Bytes = bytes_of(block)
    out: Bytes = bytes_of(output)
    wanted: Bytes = bytes_of(tag)
    tag_size: Size = len(tag)
    size: Size = len(block)
    room: Size = len(output)
    to: Size = 0
    depth: Size = 0
    start: Size = at
    with cython.nogil:
        while True:
            markup: Size = find_byte(data, at, size, LESS)
            if depth == 0:
                start = markup
            at = _markup_end(data, markup, size)
            if at > size:
                break
            closes: cython.bint = data[markup + 1] == SLASH
            name: Size = markup + 1 + closes
            if name + tag_size >= at or compare(data, name, wanted, 0, tag_size):
                continue
            following: Size = data[name + tag_size]
            if (following > SPACE and following not in (GREATER, SLASH)) or (closes and not depth):
                continue
            if closes:
                depth -= 1
            elif data[at - 2] != SLASH:
                depth += 1
            if depth == 0:
                if to + PAIR_OVERHEAD + at - start > room:
                    break
                to = put_item(out, put_item(out, to, data, start, at), data, at, at)
    return start, to


@cython.cfunc
@cython.nogil
def _markup_end(data: Bytes, start: Size, size: Size) -> Size:
    """Return the end of a tag, comment, CDATA section or instruction, or more than size.

    A DOCTYPE ends at its `[`, since each declaration after that is markup too.
    """
    if start + 2 >= size:
        return size + 1
    if data[start + 1] <= SPACE:  # A stray sign in text.
        return start + 1
    if data[start + 1] == QUESTION:
        return _closer_end(data, start + 3, size, QUESTION, 1)
    if data[start + 1] == BANG and data[start + 2] == DASH:
        return _closer_end(data, start + 6, size, DASH, 2)
    if data[start + 1] == BANG and data[start + 2] == OPEN_BRACKET:
        return _closer_end(data, start + 5, size, CLOSE_BRACKET, 2)
    at: Size = start + 1
    previous: Size = 0
    declares: cython.bint = data[at] == BANG
    while at < size and data[at] != GREATER and not (declares and data[at] == OPEN_BRACKET):
        if (declares or previous == EQUALS) and data[at] in (QUOTE, SINGLE_QUOTE):
            at = find_byte(data, at + 1, size, data[at])
            previous = 0
        elif data[at] > SPACE:
            previous = data[at]
        at += 1
    return at + 1


@cython.cfunc
@cython.nogil
def _closer_end(data: Bytes, at: Size, size: Size, byte: Size, times: Size) -> Size:
    """Find the end of the first `>` that comes after the byte, once or twice."""
    while at < size:
        at = find_byte(data, at, size, GREATER)
        if at < size and data[at - 1] == byte and data[at - times] == byte:
            return at + 1
        at += 1
    return size + 1

"""Seeking in a run, and the checksummed pages that hold one on disk."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import (
    U64,
    Bytes,
    I64s,
    Size,
    bytes_of,
    compare,
    copy,
    i64s_at,
    load64,
    store64,
)
from aiostream_mr.inline.words import MASK64, PADDING, mix
from aiostream_mr.shuffle.inline.entries import (
    INDEX_BYTES,
    INDEX_FIELDS,
    INDEX_LONGEST,
    INDEX_WORK,
    MARKS,
    MAX_HEADER,
    read_header,
)
from aiostream_mr.shuffle.inline.entries import new_index as new_index

PAGE_DATA: Final = 4088
PAGE_BYTES: Final = 4096
PADDING_BYTES = PADDING
HEADER_BYTES = MAX_HEADER


def read_index(index: memoryview) -> tuple[int, int, int, bytes]:
    """Return a run's size, its work, its longest entry and its marks."""
    fields = index.cast("q")
    marks = bytes(fields[INDEX_FIELDS:])
    return fields[INDEX_BYTES], fields[INDEX_WORK], fields[INDEX_LONGEST], marks


def body_of(window: memoryview) -> tuple[int, int, int]:
    """Return where the first entry's body starts, its length and its skip."""
    header: tuple[Size, Size, Size, Size] = read_header(bytes_of(window), 0)
    return header[0], header[1], header[2]


@cython.cfunc
@cython.nogil
def first_not_below(data: Bytes, at: Size, end: Size, key: Bytes, length: Size) -> Size:
    while at < end:
        header: tuple[Size, Size, Size, Size] = read_header(data, at)
        order: Size = compare(data, header[0], key, 0, min(header[1], length))
        if order > 0 or (order == 0 and header[1] >= length):
            break
        at = header[0] + header[1]
    return at


def seek(run: memoryview, size: Size, marks: bytes, key: bytes) -> int:
    """Return the offset of the first entry that is not below key, in a run that is all there."""
    views = memoryview(marks), memoryview(key)
    data: Bytes = bytes_of(run)
    offsets: I64s = i64s_at(bytes_of(views[0]), 0, MARKS)
    wanted: Bytes = bytes_of(views[1])
    low: Size = 0
    high: Size = MARKS
    while high - low > 1:
        middle: Size = (low + high) // 2
        if (
            first_not_below(data, offsets[middle], offsets[middle] + 1, wanted, len(key))
            > offsets[middle]
        ):
            low = middle
        else:
            high = middle
    return first_not_below(data, offsets[low], size, wanted, len(key))


def skip_below(window: memoryview, end: Size, key: memoryview) -> tuple[int, bool]:
    """Pass the entries that start before end and are below key.

    Return where that stopped, and whether at an entry that is not below key. The window reaches
    past end by a header and the key's length, or to the end of the run.
    """
    data: Bytes = bytes_of(window)
    wanted: Bytes = bytes_of(key)
    length: Size = len(key)
    with cython.nogil:
        at: Size = first_not_below(data, 0, end, wanted, length)
    return at, at < end


@cython.cfunc
@cython.nogil
def checksum(data: Bytes, start: Size, page: Size) -> U64:
    """Fletcher's sums, seeded so that a page of zeros or a page out of place fails too."""
    total: U64 = 0
    weighted: U64 = 0
    word: Size
    for word in range(PAGE_DATA // 8):
        total = total + load64(data, start + 8 * word) & MASK64
        weighted = weighted + total & MASK64
    return mix(mix(cython.cast(U64, page + 1), total), weighted)


def add_to_pages(pages: memoryview, first_page: Size, filled: Size, block: memoryview) -> int:
    """Append block to pages that hold `filled` bytes of data. Return how much of it fitted."""
    out: Bytes = bytes_of(pages)
    source: Bytes = bytes_of(block)
    count: Size = min(len(block), len(pages) // PAGE_BYTES * PAGE_DATA - filled)
    done: Size = 0
    with cython.nogil:
        while done < count:
            page: Size = (filled + done) // PAGE_DATA
            used: Size = (filled + done) % PAGE_DATA
            step: Size = min(count - done, PAGE_DATA - used)
            start: Size = page * PAGE_BYTES
            copy(out, start + used, source, done, step)
            done += step
            if used + step == PAGE_DATA:
                store64(out, start + PAGE_DATA, checksum(out, start, first_page + page))
    return count


def open_pages(pages: memoryview, first_page: Size, count: Size) -> bool:
    """Close up the data of count pages in place. Return whether all were sound."""
    data: Bytes = bytes_of(pages)
    page: Size = 0
    with cython.nogil:
        while page < count:
            start: Size = page * PAGE_BYTES
            if load64(data, start + PAGE_DATA) != checksum(data, start, first_page + page):
                break
            copy(data, page * PAGE_DATA, data, start, PAGE_DATA)
            page += 1
    return page == count


def touch_pages(memory: memoryview) -> None:
    """Have the system supply the pages of fresh memory now."""
    data: Bytes = bytes_of(memory)
    pages: Size = len(memory) // PAGE_BYTES
    page: Size
    with cython.nogil:
        for page in range(pages):
            data[page * PAGE_BYTES] = 0

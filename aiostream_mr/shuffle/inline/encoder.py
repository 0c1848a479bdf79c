"""The loop that every order shares: copy a batch's records to another, each behind its sort key."""

import cython

from aiostream_mr.inline.primitives import Bytes, Size, U32s, bytes_of
from aiostream_mr.inline.words import copy_padded, load_big32
from aiostream_mr.shuffle.inline.batch import (
    BODIES_END,
    ROW_COUNT,
    ROW_LENGTH,
    ROW_START,
    ROW_WORDS,
    ROWS_END,
    add_row,
    batch_words,
    bodies_limit,
    row_count,
    start_batch,
)


@cython.cclass
class KeyEncoder:
    pairs: cython.bint

    def __init__(self, pairs: cython.bint = False) -> None:
        self.pairs = pairs

    def is_needed(self, batch: memoryview) -> bool:
        """False means that the batch's records are their own keys."""
        return True

    def reserve(self, size: int) -> None:
        """Get ready for keys of up to this size."""

    @cython.cfunc
    @cython.nogil
    def put_key(
        self, out: Bytes, to: Size, limit: Size, data: Bytes, start: Size, end: Size
    ) -> Size:
        """Write the key of data[start:end] at out[to:]. Return its end, or -1 if limit is near."""
        return to

    def encode(self, source: memoryview, done: Size, target: memoryview) -> tuple[int, bool]:
        """Make target a batch of source's rows after the first `done`, as many as fit.

        Return how many are done then, and whether that is all of them.
        """
        data: Bytes = bytes_of(source)
        words: U32s = batch_words(data)
        out: Bytes = bytes_of(target)
        out_words: U32s = start_batch(out, len(target))
        rows: Size = row_count(words)
        self.reserve(len(target))
        with cython.nogil:
            while done < rows:
                row: Size = words[ROWS_END] - (done + 1) * ROW_WORDS
                start: Size = words[row + ROW_START]
                length: Size = words[row + ROW_LENGTH]
                body: Size = out_words[BODIES_END]
                limit: Size = bodies_limit(out_words) - length
                to: Size = self.put_key(out, body, limit, data, start, start + length)
                if to < 0 or to > limit:
                    break
                if self.pairs:
                    # Without the value's length, values compare as bytes. The merger puts it back.
                    key: Size = 4 + load_big32(data, start)
                    length -= 4
                    copy_padded(out, to, data, start, key)
                    copy_padded(out, to + key, data, start + key + 4, length - key)
                else:
                    copy_padded(out, to, data, start, length)
                add_row(out_words, body, to - body + length, to - body, words[row + ROW_COUNT])
                done += 1
        return done, done == rows

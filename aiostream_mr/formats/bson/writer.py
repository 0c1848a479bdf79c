"""The worker that turns lines into BSON, and sends that and its verdict back in `frames`.

It forks into processes that take turns to read a batch from stdin, and to write it to stdout. So
order is kept, and no batch is copied between them, which would cost as much as a pool gains.
"""

import mmap
import os
import sys

from aiostream_mr import frames
from aiostream_mr.blocks import BLOCK_BYTES, MAX_RECORD_BYTES
from aiostream_mr.errors import RecordError
from aiostream_mr.formats.bson.encoder import encoded


class _Turns:
    """A ring of pipes, round which one number is passed."""

    def __init__(self, count: int) -> None:
        self._pipes = [os.pipe() for _ in range(count)]
        self._next = self._pipes[0][1]
        self.pass_on()

    def join(self, place: int) -> None:
        """Close the other write ends, so that a dead process shows as the end of a pipe."""
        self._own = self._pipes[place][0]
        self._next = self._pipes[(place + 1) % len(self._pipes)][1]
        for _, end in self._pipes:
            if end != self._next:
                os.close(end)

    def wait(self) -> int:
        if not (number := os.read(self._own, 4)):
            sys.exit("one of its processes has died")
        return int.from_bytes(number)

    def pass_on(self, number: int = 0) -> None:
        os.write(self._next, number.to_bytes(4))


def _read_lines(turns: _Turns, unfinished: mmap.mmap) -> bytearray:
    """Return whole lines, and leave the start of the next for the next process."""
    batch, rest = bytearray(unfinished[: turns.wait()]), b""
    while len(batch) <= MAX_RECORD_BYTES and (block := os.read(0, BLOCK_BYTES)):
        if end := block.rfind(b"\n") + 1:
            batch, rest = batch + block[:end], block[end:]
            break
        batch += block
    unfinished[: len(rest)] = rest
    turns.pass_on(len(rest))
    return batch


def _frame(batch: bytes) -> bytes:
    try:
        documents = [encoded(line) for line in batch.split(b"\n") if line.strip()]
    except RecordError as error:
        kind, content = frames.LAST_WORDS, str(error).encode(errors="backslashreplace")
    else:
        kind, content = frames.DATA if batch else frames.END, b"".join(documents)
    return frames.head(kind, len(content)) + content


def main(processes: str) -> None:
    count, unfinished = int(processes), mmap.mmap(-1, BLOCK_BYTES)
    reading, writing = _Turns(count), _Turns(count)
    place = next((place for place in range(1, count) if os.fork() == 0), 0)
    reading.join(place)
    writing.join(place)
    has_more = True
    while has_more:
        batch = bytes(_read_lines(reading, unfinished))
        frame, has_more = _frame(batch), bool(batch)
        writing.wait()
        sys.stdout.buffer.write(frame)
        sys.stdout.buffer.flush()
        writing.pass_on()
    if place == 0:
        for _ in range(count - 1):
            os.wait()

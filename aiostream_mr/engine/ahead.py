"""Runs a stage in a thread of its own, so that it overlaps with the next."""

import threading
from queue import SimpleQueue

from aiostream_mr.blocks import BLOCK_BYTES, Blocks
from aiostream_mr.formats.lines import at_most

BUFFERS = 4


def ahead(blocks: Blocks) -> Blocks:
    """Yield the same bytes, in blocks that may end anywhere. Nothing outlives the generator."""
    empty: SimpleQueue[memoryview | None] = SimpleQueue()
    full: SimpleQueue[tuple[memoryview, int] | BaseException | None] = SimpleQueue()
    for _ in range(BUFFERS):
        empty.put(memoryview(bytearray(BLOCK_BYTES)))

    def produce() -> None:
        try:
            for block in at_most(BLOCK_BYTES, blocks):
                if (buffer := empty.get()) is None:
                    break
                buffer[: len(block)] = block
                full.put((buffer, len(block)))
            full.put(None)
        except BaseException as error:
            full.put(error)

    thread = threading.Thread(target=produce, name="aiomr-ahead", daemon=True)
    try:
        thread.start()
    except RuntimeError:  # The machine has no thread to spare.
        yield from blocks
        return
    try:
        while item := full.get():
            if isinstance(item, BaseException):
                raise item
            yield item[0][: item[1]]
            empty.put(item[0])
    finally:
        empty.put(None)
        thread.join()

"""Compresses a spill in small frames, so that any part of it can be read."""

from array import array
from collections.abc import Callable
from itertools import pairwise

from aiostream_mr.blocks import KIB

FRAME_BYTES = 32 * KIB
WORTHWHILE_RATIO = 0.5


class Frames:
    """The first block decides for the whole file. Every block but the last is whole frames."""

    def __init__(self) -> None:
        self.pays: bool | None = None
        self._starts = array("q", [0])

    def compressed(self, block: memoryview) -> memoryview | bytes:
        if self.pays is False:
            return block
        from lz4.block import compress  # type: ignore[import-untyped]

        starts = range(0, len(block), FRAME_BYTES)
        frames = [compress(block[at : at + FRAME_BYTES], store_size=False) for at in starts]
        if self.pays is None:
            self.pays = sum(map(len, frames)) < WORTHWHILE_RATIO * len(block)
        for frame in frames:
            self._starts.append(self._starts[-1] + len(frame))
        return b"".join(frames) if self.pays else block

    def read(
        self, read_file: Callable[[memoryview, int], int], into: memoryview, offset: int
    ) -> int:
        """Return how many bytes there are. Damage makes them too few, or fails a checksum."""
        from lz4.block import LZ4BlockError, decompress

        first, skipped = divmod(offset, FRAME_BYTES)
        starts = self._starts[first : first + -(-(skipped + len(into)) // FRAME_BYTES) + 1]
        stored, filled = memoryview(bytearray(starts[-1] - starts[0])), 0
        read_file(stored, starts[0])
        for start, end in pairwise(starts):
            try:
                frame = decompress(stored[start - starts[0] : end - starts[0]], FRAME_BYTES)
            except LZ4BlockError:
                break
            wanted = memoryview(frame)[skipped : skipped + len(into) - filled]
            into[filled : filled + len(wanted)] = wanted
            filled, skipped = filled + len(wanted), 0
        return filled

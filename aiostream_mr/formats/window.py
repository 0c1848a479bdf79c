"""A view of an input that moves forward and grows to hold a whole record."""

from aiostream_mr.blocks import Feed, in_memory


class Window:
    """It grows only by bytes that really arrive, whatever size a damaged input declares."""

    def __init__(self, feed: Feed, offset: int) -> None:
        self._blocks = in_memory(feed)
        self.view = memoryview(b"")  # What it shows is never overwritten.
        self.offset = offset  # Of the view's first byte.

    def fill(self, size: int) -> bool:
        """Make the view at least size bytes long. Return False if the input ends first."""
        if len(self.view) < size:
            gathered = bytearray(self.view)
            for block in self._blocks:
                gathered += block
                if len(gathered) >= size:
                    break
            self.view = memoryview(gathered)
        return len(self.view) >= size

    def take(self, size: int) -> memoryview:
        """Move past bytes that are in view, and return them."""
        taken, self.view = self.view[:size], self.view[size:]
        self.offset += size
        return taken

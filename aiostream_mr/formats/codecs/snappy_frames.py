"""The framing that the snzip program writes."""

import cramjam

SNAPPY_START = b"\xff\x06\0\0sNaPpY"
_CHUNK_HEADER_BYTES = 4  # A type, and a length of three bytes.


class SnappyChunks:
    """Decodes the whole chunks at hand. The stream has no end mark, so any chunk may be last."""

    def __init__(self) -> None:
        self._held = bytearray()
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes:
        self._held += data
        held, end = self._held, 0
        while (after := self._chunk_end(end)) <= len(held):
            end = after
        if not end:
            return b""
        self.eof, self.unused_data = True, bytes(held[end:])
        return bytes(cramjam.snappy.decompress(SNAPPY_START + held[:end]))

    def _chunk_end(self, start: int) -> int:
        body = start + _CHUNK_HEADER_BYTES
        return body + int.from_bytes(self._held[start + 1 : body], "little")

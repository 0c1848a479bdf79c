"""The framings that the lz4 and snzip programs write. Decoders raise ValueError on damage."""

SNAPPY_START = b"\xff\x06\0\0sNaPpY"
_CHUNK_HEADER_BYTES = 4  # A type, and a length of three bytes.


class Lz4Frame:
    """Decodes one frame."""

    def __init__(self) -> None:
        from lz4.frame import LZ4FrameDecompressor  # type: ignore[import-untyped]

        self._decoder = LZ4FrameDecompressor()
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes:
        try:
            decoded: bytes = self._decoder.decompress(bytes(data), max_length)
        except RuntimeError as error:
            raise ValueError(str(error)) from None
        self.eof, self.unused_data = self._decoder.eof, self._decoder.unused_data or b""
        self.needs_input = self._decoder.needs_input
        return decoded


class SnappyChunks:
    """Decodes the whole chunks at hand. The stream has no end mark, so any chunk may be last."""

    def __init__(self) -> None:
        self._held = bytearray()
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes:
        import cramjam

        self._held += data
        held, end = self._held, 0
        while (after := self._chunk_end(end)) <= len(held):
            end = after
        if not end:
            return b""
        self.eof, self.unused_data = True, bytes(held[end:])
        try:
            return bytes(cramjam.snappy.decompress(SNAPPY_START + held[:end]))
        except cramjam.DecompressionError as error:
            raise ValueError(str(error)) from None

    def _chunk_end(self, start: int) -> int:
        body = start + _CHUNK_HEADER_BYTES
        return body + int.from_bytes(self._held[start + 1 : body], "little")

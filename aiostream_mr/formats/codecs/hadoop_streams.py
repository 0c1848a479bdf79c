"""The streams that only Hadoop writes: bare zlib, and snappy or lz4 in blocks.

A block is its int32 decoded size, then chunks until that size is reached. A chunk is its int32
stored size and one raw snappy or lz4 block. Decoders raise ValueError on damage.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import cramjam
from isal import isal_zlib

from aiostream_mr.blocks import MAX_RECORD_BYTES

_SIZE_BYTES = 4
_SHORTEST_ZLIB_BYTES = 8
_IsalError = cast(type[Exception], isal_zlib.error)


class ZlibMember:
    """Decodes one zlib stream."""

    def __init__(self) -> None:
        self._decoder = isal_zlib.decompressobj()
        self._head: bytes | None = b""  # isal can misread a header that arrives in parts.
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes:
        if self._head is not None:
            data = self._head + data
            if len(data) < _SHORTEST_ZLIB_BYTES:
                self._head = data
                return b""
            self._head = None
        decoder = self._decoder
        try:
            decoded = decoder.decompress(decoder.unconsumed_tail + data, max_length)
        except _IsalError as error:
            raise ValueError(str(error)) from None
        self.eof, self.unused_data = decoder.eof, decoder.unused_data
        self.needs_input = not decoder.unconsumed_tail
        return decoded


class _Chunks(NamedTuple):
    """How one library makes and reads chunks."""

    compress: Callable[[bytearray], cramjam.Buffer]
    decompress_into: Callable[[bytearray, bytearray], int]
    input_bytes: int  # The most whose compressed form surely fits Hadoop's 256 KiB buffer.
    greatest_expansion: int
    program: str  # Uses the same suffix for another framing.
    program_signatures: tuple[bytes, ...]


_CHUNKS = {
    "snappy": _Chunks(
        cramjam.snappy.compress_raw,
        cramjam.snappy.decompress_raw_into,
        218_422,
        22,
        "snzip",
        (b"\xff\x06\0\0", b"\xff\x06\0s", b"SNZ\x01", b"\x82SNA"),
    ),
    "lz4": _Chunks(
        lambda data: cramjam.lz4.compress_block(data, store_size=False),
        lambda chunk, out: cramjam.lz4.decompress_block_into(chunk, out, output_len=len(out)),
        261_100,
        255,
        "lz4",
        (b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18"),
    ),
}


class BlockDecoder:
    """Decodes one block. Each call gives a whole chunk, however little was asked for."""

    def __init__(self, name: str) -> None:
        self._chunks = _CHUNKS[name]
        self._held = bytearray()
        self._missing: int | None = None  # Decoded bytes still to come, once that is known.
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes:
        self._held += data
        if self._missing is None:
            if len(self._held) < _SIZE_BYTES:
                return b""
            self._missing = self._take_block_size()
        decoded = self._take_chunk(self._missing) if self._missing else b""
        self._missing -= len(decoded)
        if not self._missing:
            self.eof, self.unused_data = True, bytes(self._held)
        return decoded

    def _take_block_size(self) -> int:
        if self._held.startswith(self._chunks.program_signatures):
            program = self._chunks.program
            raise ValueError(
                f"it has the framing of the {program} program, not Hadoop's; "
                f"unpack it with {program} -d"
            )
        size = int.from_bytes(self._held[:_SIZE_BYTES], signed=True)
        if size < 0:
            raise ValueError("a block has a negative size")
        del self._held[:_SIZE_BYTES]
        return size

    def _take_chunk(self, missing: int) -> bytes:
        """Decode the next chunk, or return nothing if some of it has yet to arrive."""
        if len(self._held) < _SIZE_BYTES:
            return b""
        size = int.from_bytes(self._held[:_SIZE_BYTES])
        most = min(missing, MAX_RECORD_BYTES)
        if not 0 < size <= most + most // 6 + 32:  # Neither library grows its input by more.
            raise ValueError(f"a chunk claims {size} bytes where {missing} remain to be decoded")
        end = _SIZE_BYTES + size
        if len(self._held) < end:
            return b""
        out = bytearray(min(most, size * self._chunks.greatest_expansion))
        try:
            filled = self._chunks.decompress_into(self._held[_SIZE_BYTES:end], out)
        except cramjam.DecompressionError as error:
            raise ValueError(str(error)) from None
        if not filled:
            raise ValueError("a chunk is empty")
        del self._held[:end]
        return bytes(memoryview(out)[:filled])


class BlockEncoder:
    """Writes blocks of one chunk each, cut at the same places however the input arrives."""

    def __init__(self, name: str) -> None:
        self._chunks = _CHUNKS[name]
        self._held = bytearray()

    def compress(self, data: memoryview, /) -> bytes:
        self._held += data
        blocks = []
        # Something is always kept for flush, so only an empty stream has an empty block.
        while len(self._held) > self._chunks.input_bytes:
            blocks.append(self._take_block())
        return b"".join(blocks)

    def flush(self) -> bytes:
        return self._take_block() if self._held else bytes(_SIZE_BYTES)

    def _take_block(self) -> bytes:
        data = self._held[: self._chunks.input_bytes]
        del self._held[: len(data)]
        chunk = bytes(self._chunks.compress(data))
        return len(data).to_bytes(_SIZE_BYTES) + len(chunk).to_bytes(_SIZE_BYTES) + chunk

"""isal's gzip decoder, shielded from headers that arrive in parts, which it can misread."""

from typing import cast

from isal import igzip_lib

from aiostream_mr.blocks import MIB

MAGIC = b"\x1f\x8b"
HAS_CRC, HAS_EXTRA, HAS_NAME, HAS_COMMENT = 2, 4, 8, 16
FIXED_HEADER_BYTES = 10
MAX_HEADER_BYTES = MIB
_IsalError = cast(type[Exception], igzip_lib.IsalError)


class GzipMember:
    """Decodes one member, and raises ValueError on damage."""

    def __init__(self) -> None:
        self._decoder = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        self._held: bytearray | None = bytearray()  # None once the header has been passed on.

    @property
    def eof(self) -> bool:
        return self._decoder.eof

    @property
    def needs_input(self) -> bool:
        return self._decoder.needs_input

    @property
    def unused_data(self) -> bytes:
        return self._decoder.unused_data

    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes:
        if self._held is not None:
            self._held += data
            if not _has_whole_header(self._held):
                return b""
            data, self._held = memoryview(self._held), None
        try:
            return self._decoder.decompress(data, max_length)
        except _IsalError as error:
            raise ValueError(str(error)) from None


def _has_whole_header(data: bytearray) -> bool:
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise ValueError("no gzip header")
    if len(data) > MAX_HEADER_BYTES:
        raise ValueError("the header does not end")
    end = FIXED_HEADER_BYTES
    if len(data) < end:
        return False
    flags = data[3]
    if flags & HAS_EXTRA:
        end += 2 + int.from_bytes(data[end : end + 2], "little")
    for text in (HAS_NAME, HAS_COMMENT):
        if flags & text and not (end := data.find(0, end) + 1):
            return False
    return len(data) >= end + (2 if flags & HAS_CRC else 0)

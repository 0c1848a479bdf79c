"""Compression formats, as stages from blocks to blocks. Each library is imported on use."""

import sys
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import NamedTuple, Protocol

from aiostream_mr.blocks import BLOCK_BYTES, KIB, MIB, Blocks
from aiostream_mr.errors import SettingsError
from aiostream_mr.formats.lines import at_most

# A decoder copies its unused input at each member's end, so it is given little at a time.
STEP_BYTES = 64 * KIB


class CodecError(Exception):
    """Compressed data is damaged. The reader adds the file's name."""

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem, offset)
        self.problem = problem
        self.offset = offset  # Where the step that failed starts, in the compressed bytes.

    def __str__(self) -> str:
        return self.problem


class Decoder(Protocol):
    """Decodes one member."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes: ...


class Encoder(Protocol):
    def compress(self, data: memoryview, /) -> bytes: ...
    def flush(self) -> bytes: ...


class Codec(NamedTuple):
    name: str
    suffix: str
    new_decoder: Callable[[], tuple[Decoder, type[Exception]]]  # With what it raises on damage.
    new_encoder: Callable[[], Encoder] | None = None  # None if it is only read.
    padding_unit: int = 0  # Zeros may follow a member in multiples of this.
    encoder_bytes: int = MIB  # About how much memory writing takes.

    def decode(self, blocks: Blocks) -> Blocks:
        """Decode every member, or raise CodecError."""
        decoder: Decoder | None = None
        members = zeros = seen = 0
        data: bytes | memoryview
        for data in at_most(STEP_BYTES, blocks):
            seen += len(data)
            while data:
                if decoder is None:
                    if members and self.padding_unit:
                        unpadded = bytes(data).lstrip(b"\0")
                        zeros, data = zeros + len(data) - len(unpadded), unpadded
                        if not data:
                            break
                        self._check_padding(zeros, seen - len(data))
                    decoder, damage = self.new_decoder()
                    members += 1
                try:
                    yield from _drain(decoder, data)
                except damage as error:
                    where = f" after member {members - 1}" if members > 1 else ""
                    problem = f"damaged or not {self.name} data{where} ({error})"
                    raise CodecError(problem, seen - len(data)) from None
                data = b""
                if decoder.eof:
                    data, decoder = decoder.unused_data, None
        if not members:
            raise CodecError(f"has no bytes, so it is not a whole {self.name} file", 0)
        if decoder is not None:
            junk = ", or ends in junk" if members > 1 else ""
            raise CodecError(f"the {self.name} data is truncated{junk}", seen)
        self._check_padding(zeros, seen)

    def encode(self, blocks: Blocks) -> Blocks:
        assert self.new_encoder is not None
        encoder = self.new_encoder()
        for block in at_most(BLOCK_BYTES, blocks):
            if not block:
                yield block
            elif encoded := encoder.compress(block):
                yield memoryview(encoded)
        if encoded := encoder.flush():
            yield memoryview(encoded)

    def decode_whole(self, data: memoryview, most: int) -> bytes | bytearray:
        """Decode a stream that is in memory to at most `most` bytes, or raise CodecError."""
        if not data:  # Inside a container, an empty stream may be stored as nothing.
            return b""
        if len(data) <= STEP_BYTES:
            # A small record takes one call. Anything else is left for `decode` to judge.
            decoder, damage = self.new_decoder()
            try:
                decoded = decoder.decompress(data, STEP_BYTES)
                if decoder.eof and not decoder.unused_data and len(decoded) <= most:
                    return decoded
            except damage:
                pass
        gathered = bytearray()
        for block in self.decode(iter([data])):
            if len(gathered) + len(block) > most:
                raise CodecError(f"the {self.name} data expands to more than {most} bytes", 0)
            gathered += block
        return gathered

    def encode_whole(self, data: memoryview) -> bytes:
        assert self.new_encoder is not None
        encoder = self.new_encoder()
        return encoder.compress(data) + encoder.flush()

    def _check_padding(self, zeros: int, offset: int) -> None:
        if zeros and zeros % self.padding_unit:
            raise CodecError(f"the {self.name} data has damaged padding", offset)


def _drain(decoder: Decoder, data: bytes | memoryview) -> Blocks:
    while not decoder.eof:
        decoded, data = decoder.decompress(data, BLOCK_BYTES), b""
        if decoded:
            yield memoryview(decoded)
        elif decoder.needs_input:
            return


def _gzip_decoder() -> tuple[Decoder, type[Exception]]:
    from aiostream_mr.formats.codecs.gzip_member import GzipMember

    return GzipMember(), ValueError


def _gzip_encoder() -> Encoder:
    from isal import isal_zlib

    return isal_zlib.compressobj(wbits=16 + isal_zlib.MAX_WBITS)


def _bzip2_decoder() -> tuple[Decoder, type[Exception]]:
    import bz2

    return bz2.BZ2Decompressor(), OSError


def _bzip2_encoder() -> Encoder:
    import bz2

    return bz2.BZ2Compressor()


def _xz_decoder() -> tuple[Decoder, type[Exception]]:
    import lzma

    return lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError


def _xz_encoder() -> Encoder:
    import lzma

    return lzma.LZMACompressor(preset=2)  # The default takes 94 MiB for each part.


def _lzma_decoder() -> tuple[Decoder, type[Exception]]:
    import lzma

    return lzma.LZMADecompressor(lzma.FORMAT_ALONE), lzma.LZMAError


def _lz4_frame_decoder() -> tuple[Decoder, type[Exception]]:
    from lz4.frame import LZ4FrameDecompressor  # type: ignore[import-untyped]

    return LZ4FrameDecompressor(), RuntimeError


def _snappy_frames_decoder() -> tuple[Decoder, type[Exception]]:
    from cramjam import DecompressionError

    from aiostream_mr.formats.codecs.snappy_frames import SnappyChunks

    return SnappyChunks(), DecompressionError


@cache
def _zstd() -> ModuleType:
    from importlib import import_module

    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _zstd_decoder() -> tuple[Decoder, type[Exception]]:
    zstd = _zstd()
    # Large public dumps are made with `zstd --long=31`.
    options = {zstd.DecompressionParameter.window_log_max: 31}
    return zstd.ZstdDecompressor(options=options), zstd.ZstdError


def _zstd_encoder() -> Encoder:
    zstd = _zstd()
    encoder: Encoder = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})
    return encoder


@cache
def _hadoop_streams() -> ModuleType:
    # Cached, since an import statement costs more than decoding a small record.
    from aiostream_mr.formats.codecs import hadoop_streams

    return hadoop_streams


def _deflate_decoder() -> tuple[Decoder, type[Exception]]:
    return _hadoop_streams().ZlibMember(), ValueError


def _deflate_encoder() -> Encoder:
    from isal import isal_zlib

    return isal_zlib.compressobj()


def _block_decoder(name: str) -> tuple[Decoder, type[Exception]]:
    return _hadoop_streams().BlockDecoder(name), ValueError


def _block_encoder(name: str) -> Encoder:
    encoder: Encoder = _hadoop_streams().BlockEncoder(name)
    return encoder


_WRITTEN = (
    Codec("gzip", ".gz", _gzip_decoder, _gzip_encoder, padding_unit=1),
    Codec("bzip2", ".bz2", _bzip2_decoder, _bzip2_encoder, padding_unit=1, encoder_bytes=8 * MIB),
    Codec("xz", ".xz", _xz_decoder, _xz_encoder, padding_unit=4, encoder_bytes=20 * MIB),
    Codec("zstd", ".zst", _zstd_decoder, _zstd_encoder, encoder_bytes=4 * MIB),
    # Hadoop's own.
    Codec("deflate", ".deflate", _deflate_decoder, _deflate_encoder),
    *(
        Codec(name, f".{name}", partial(_block_decoder, name), partial(_block_encoder, name))
        for name in ("snappy", "lz4")
    ),
)
_ONLY_READ = (
    Codec("lzma", ".lzma", _lzma_decoder),
    Codec("LZ4 frame", ".lz4", _lz4_frame_decoder),
    Codec("framed snappy", ".sz", _snappy_frames_decoder),
)
CODECS = {codec.name: codec for codec in (*_WRITTEN, *_ONLY_READ)}
_BY_SUFFIX = {codec.suffix: codec for codec in (*_ONLY_READ, *_WRITTEN)}


def codec_for(path: str) -> Codec | None:
    """Go by the name alone, as Hadoop does."""
    return _BY_SUFFIX.get(path[path.rfind(".") :].lower())


def plain_name(path: str) -> str:
    """Return a path in lower case, without its codec's suffix."""
    codec = codec_for(path)
    return path.lower().removesuffix(codec.suffix if codec else "")


def codec_named(name: str) -> Codec:
    for codec in _WRITTEN:
        if name.lower() in (codec.name, codec.suffix[1:]):
            return codec
    choices = ", ".join(codec.name for codec in _WRITTEN)
    raise SettingsError(f"unknown compression {name!r}; choose from {choices}")

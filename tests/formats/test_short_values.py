import gzip
import random
import struct
import zlib
from array import array
from itertools import accumulate, pairwise

import pytest

from aiostream_mr.formats.codecs.registry import codec_named
from aiostream_mr.formats.sequence.short_decode_kernel import ShortDecoder
from aiostream_mr.formats.sequence.short_encode_kernel import ShortEncoder
from aiostream_mr.formats.sequence.short_values import framing_of

pytestmark = pytest.mark.kernels
each_codec = pytest.mark.parametrize(
    "codec",
    [codec_named(name) for name in ("deflate", "gzip", "snappy", "lz4")],
    ids=lambda c: c[0],
)
STRATEGIES = [zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE]


def random_value(rng):
    letters = rng.randbytes(rng.choice([1, 3, 12, 200]))
    value = bytes(rng.choices(letters, k=rng.randrange(rng.choice([4, 60, 300]))))
    return value + value[: rng.randrange(20)] * rng.choice([0, 1, 3, 40])


def compressed(rng, codec, value):
    if codec.name in ("snappy", "lz4"):
        return codec.encode_whole(memoryview(value))
    level = rng.choice([1, 6, 9] + [0] * (len(value) < 400))
    bits = 31 if codec.name == "gzip" else 15
    encoder = zlib.compressobj(level, wbits=bits, strategy=rng.choice(STRATEGIES))
    if rng.random() < 0.8:
        return encoder.compress(value) + encoder.flush()
    first_blocks = encoder.compress(value[:9]) + encoder.flush(zlib.Z_SYNC_FLUSH)
    return first_blocks + encoder.compress(value[9:]) + encoder.flush()


def by_library(codec, stream):
    decoded = codec.decode_whole(memoryview(stream), 10**6)
    if strict := {"deflate": zlib.decompress, "gzip": gzip.decompress}.get(codec.name):
        assert strict(stream) == decoded
    return decoded


def table(numbers):
    return memoryview(bytearray(array("q", numbers)))


def by_kernel(decoder, stream):
    """Neither buffer has a spare byte, so an interpreted run sees any step outside them."""
    output, start, end = memoryview(bytearray(4096)), table([0]), table([0])
    stored = table([0]), table([len(stream)])
    count, filled, declined = decoder.decode(
        memoryview(stream), stored, output, (start, end), table([0])
    )
    assert count == 1
    return None if declined else bytes(output[:filled])


@each_codec
def test_what_a_library_wrote_is_decoded(codec):
    rng, decoder, decoded = random.Random(1), ShortDecoder(framing_of(codec)), 0
    for _ in range(600):
        value = random_value(rng)
        if len(stream := compressed(rng, codec, value)) <= 512:
            assert by_kernel(decoder, stream) == value
            decoded += 1
    assert decoded > 500
    for size in (4096, 4097):
        expected = bytes(size) if size == 4096 else None
        stream = compressed(random.Random(0), codec, bytes(size))
        assert by_kernel(decoder, stream) == (expected if len(stream) <= 512 else None)


@each_codec
def test_damage_is_declined_unless_the_library_reads_the_same(codec):
    rng, decoder, declined = random.Random(2), ShortDecoder(framing_of(codec)), 0
    for _ in range(2000):
        stream = bytearray(compressed(rng, codec, random_value(rng)))
        at, harm = rng.randrange(len(stream)), rng.randrange(4)
        if harm < 2:
            stream[at] ^= 1 << rng.randrange(8)
        else:
            stream[at:] = rng.randbytes(rng.randrange(40)) if harm == 2 else b""
        if harm and codec.name in ("snappy", "lz4") and len(stream) > 8:
            stream[4:8] = struct.pack(">i", len(stream) - 8)  # Lets the damage reach the chunk.
        value = by_kernel(decoder, stream)
        assert value is None or value == by_library(codec, stream)
        declined += value is None
    assert declined > 1000


@each_codec
def test_a_library_reads_what_was_framed_at_every_size(codec):
    rng, encoder = random.Random(3), ShortEncoder(framing_of(codec))
    values = [rng.randbytes(size) for size in rng.sample(range(140), 140)]
    edges, listed = table(accumulate(map(len, values), initial=0)), table([0] * len(values))
    indexes = listed.cast("q")[: encoder.list_long(edges, listed)]
    long = [codec.encode_whole(memoryview(values[index])) for index in indexes]
    data, edges = encoder.encode(
        memoryview(b"".join(values)), edges, memoryview(b"".join(long)), table(map(len, long))
    )
    streams = [bytes(data[start:end]) for start, end in pairwise(edges.cast("q"))]
    assert len(long) == 59 and [by_library(codec, stream) for stream in streams] == values

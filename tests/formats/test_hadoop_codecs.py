import pickle
import random
import struct
import threading
import tracemalloc
import zlib
from pathlib import Path

import cramjam
import pytest

from aiostream_mr.errors import InputError
from aiostream_mr.formats.codecs.hadoop_classes import HADOOP_CODECS
from aiostream_mr.formats.codecs.registry import CodecError, codec_for, codec_named
from aiostream_mr.formats.lines import at_most
from aiostream_mr.input.decoding import decoded

RAW = {
    "snappy": lambda data: bytes(cramjam.snappy.compress_raw(data)),
    "lz4": lambda data: bytes(cramjam.lz4.compress_block(data, store_size=False)),
}
each_name = pytest.mark.parametrize("name", ["deflate", *RAW])
each_framed = pytest.mark.parametrize("name", RAW)
SAMPLE = b"".join(b"line %d\n" % (number % 37) for number in range(200))


def encode(name, data, step=100_000):
    return b"".join(codec_named(name).encode(at_most(step, [data])))


def decode(name, data, step=100_000):
    return b"".join(decoded(at_most(step, [data]), "in", codec_named(name), threading.Event()))


def block(name, *parts):
    chunks = [RAW[name](part) for part in parts]
    framed = b"".join(struct.pack(">i", len(chunk)) + chunk for chunk in chunks)
    return struct.pack(">i", sum(map(len, parts))) + framed


@each_name
@pytest.mark.parametrize("size", [0, 1, 218_422, 261_100, 900_000])
def test_what_is_written_is_read_back(name, size):
    for data in (random.Random(size).randbytes(size), bytes(size)):
        assert decode(name, encode(name, data)) == data


@pytest.mark.parametrize("step", [1, 2, 3, 7, 1000])
def test_deflate_is_zlib_in_any_number_of_members(step):
    assert zlib.decompress(encode("deflate", SAMPLE)) == SAMPLE
    members = b"".join(map(zlib.compress, [SAMPLE, b"", bytes(600_000), b"end"]))
    assert decode("deflate", members, step) == SAMPLE + bytes(600_000) + b"end"


@each_framed
@pytest.mark.parametrize("step", [1, 5, 1000])
def test_a_block_may_have_several_chunks_or_none(name, step):
    data = block(name, b"a", SAMPLE, b"b") + block(name) + block(name, b"c") + block(name)
    assert decode(name, data, step) == b"a" + SAMPLE + b"bc"


@pytest.mark.parametrize(("name", "size"), [("snappy", 218_422), ("lz4", 261_100)])
def test_written_chunks_fit_hadoops_buffer(name, size):
    data = random.Random(1).randbytes(size + 5)
    assert encode(name, data, 999) == block(name, data[:size]) + block(name, data[size:])
    assert encode(name, b"") == bytes(4)


@pytest.mark.parametrize(("name", "size"), [("snappy", 411), ("lz4", 354)])
def test_files_that_hadoop_wrote_are_read(name, size):
    data = decode(name, (Path(__file__).parent / "recorded" / f"part.{name}").read_bytes())
    assert len(data) == size and data.count(b"\t") == data.count(b"\n") > 0


@each_name
def test_truncation_is_an_error_at_the_end_of_the_file(name):
    data = encode(name, SAMPLE)
    for size in range(len(data)):
        with pytest.raises(InputError, match=f"input in at offset {size}:"):
            decode(name, data[:size])


@each_name
def test_damage_is_located_and_allocates_little(name):
    rng, data, refused = random.Random(2), encode(name, SAMPLE), 0
    tracemalloc.start()
    for _ in range(500):
        damaged = bytearray(data)
        damaged[rng.randrange(rng.choice([10, len(data)]))] ^= rng.randrange(1, 256)
        try:
            plain = decode(name, data + damaged)
        except InputError as error:
            assert len(data) <= error.offset <= 2 * len(data)
            refused += 1
        else:  # Only deflate has a checksum.
            assert plain == 2 * SAMPLE if name == "deflate" else len(plain) == 2 * len(SAMPLE)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert refused > 250 and peak < 4_000_000


@pytest.mark.parametrize(("name", "program"), [("snappy", "snzip"), ("lz4", "lz4")])
def test_the_other_framing_is_named(name, program):
    with pytest.raises(InputError, match=f"framing of the {program} program"):
        decode(name, bytes(getattr(cramjam, name).compress(SAMPLE)))


@pytest.mark.parametrize("codec", HADOOP_CODECS.values(), ids=HADOOP_CODECS)
def test_every_class_is_known_by_suffix_and_bounds_what_it_decodes(codec):
    assert codec_for("part" + codec.suffix) is codec
    copied = pickle.loads(pickle.dumps(codec))
    for data in (b"", SAMPLE, bytes(500_000)):
        stored = memoryview(copied.encode_whole(memoryview(data)))
        assert codec.decode_whole(stored, len(data)) == data
    with pytest.raises(CodecError, match="expands"):
        codec.decode_whole(stored, 499_999)

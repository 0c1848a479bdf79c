import random
import struct
import threading
import tracemalloc
import zlib
from pathlib import Path

import pytest

from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.codecs.hadoop_classes import HADOOP_CODECS
from aiostream_mr.formats.codecs.registry import codec_named
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types, Writable
from aiostream_mr.formats.sequence.writer import write_pairs
from aiostream_mr.input.formats.sequence import SequenceFileInput, is_sequence_file, read_pairs
from aiostream_mr.input.pieces import Piece
from aiostream_mr.storage.files import InputFile

RECORDED = Path(__file__).parent / "recorded"
SYNC = b"\xff" * 4 + b"0123456789abcdef"
DEFLATE = codec_named("deflate")
LAYOUTS = {"plain": (None, False), "record": (DEFLATE, False), "block": (DEFLATE, True)}
each_layout = pytest.mark.parametrize("layout", LAYOUTS)


def sized(data):
    return struct.pack(">i", len(data)) + data


def vint(number):
    if -112 <= number <= 127:
        return struct.pack("b", number)
    bits = ~number if number < 0 else number
    body = bits.to_bytes((bits.bit_length() + 7) // 8)
    return bytes([(0x88 if number < 0 else 0x90) - len(body)]) + body


def text(data):
    return vint(len(data)) + data


MAP = b"\x0a\0\0\0\1" + b"\7" + sized(b"k") + b"\x08\0\0\0\1\3abcd"
ITEMS = {  # Bare content, and as Java serialises it.
    Writable.TEXT: [(b"", b"\0"), (b"x" * 300, b"\x8e\x01\x2c" + b"x" * 300)],
    Writable.BYTES: [(data, sized(data)) for data in (b"", b"\0\xff")],
    Writable.TYPED_BYTES: [(data, sized(data)) for data in (b"\1\5", b"\x09\2\1\xff", MAP)],
    Writable.NULL: [(b"", b"")],
    **{Writable[name]: [(b"\1", b"\1")] for name in ("BOOLEAN", "BYTE")},
    **{Writable[name]: [(b"abcd", b"abcd")] for name in ("INT", "FLOAT")},
    **{Writable[name]: [(b"abcdefgh", b"abcdefgh")] for name in ("LONG", "DOUBLE")},
    Writable.VINT: [(struct.pack(">i", n), vint(n)) for n in (0, -113, 2**31 - 1, -(2**31))],
    Writable.VLONG: [(struct.pack(">q", n), vint(n)) for n in (1, 300, 2**63 - 1, -(2**63))],
}


def header(types, layout, sync=SYNC):
    classes = b"".join(text(kind.java_class.encode()) for kind in types)
    codec = b"" if layout == "plain" else text(b"org.apache.hadoop.io.compress.DefaultCodec")
    flags = bytes([layout != "plain", layout == "block"])
    return b"SEQ\6" + classes + flags + codec + b"\0\0\0\1" + text(b"k") + text(b"v") + sync[4:]


def body(records, layout):
    if layout == "block":
        streams = [
            b"".join(encode(record[side]) for record in records)
            for side in (0, 1)
            for encode in (lambda item: vint(len(item)), bytes)
        ]
        return SYNC + vint(len(records)) + b"".join(text(zlib.compress(s)) for s in streams)
    stored = [(k, zlib.compress(v) if layout == "record" else v) for k, v in records]
    return b"".join(struct.pack(">ii", len(k + v), len(k)) + k + v for k, v in stored) + SYNC


def stream(pairs):
    return b"".join(sized(key) + sized(value) for key, value in pairs)


def written(pairs, codec, by_block, types=TEXTS, step=1000):
    blocks = (memoryview(stream(pairs[at : at + step])) for at in range(0, len(pairs), step))
    return b"".join(map(bytes, write_pairs(Pairs(blocks, types), codec, by_block)))


def cut(file, split_bytes):
    return SequenceFileInput().cut(file, lambda start: start + split_bytes)


def read(*pieces):
    stop = threading.Event()
    return b"".join(bytes(block) for piece in pieces for block in read_pairs(piece, stop).blocks)


@pytest.fixture
def whole(tmp_path):
    def store(data):
        path = tmp_path / "in"
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        return Piece(InputFile(str(path), "in", len(data)), 0, None)

    return store


@pytest.mark.kernels
@each_layout
@pytest.mark.parametrize("kind", Writable)
def test_every_type_is_read_and_written_as_java_does(whole, layout, kind):
    types, items = Types(kind, kind), ITEMS[kind]
    pairs = [(key, value) for key, _ in items for value, _ in items]
    records = [(key, value) for _, key in items for _, value in items]
    piece = whole(header(types, layout) + 2 * body(records, layout))
    assert is_sequence_file(piece.file) and SequenceFileInput().types(piece.file) == types
    assert read(piece) == 2 * stream(pairs)
    data = written(pairs, *LAYOUTS[layout], types)
    assert read(whole(data)) == stream(pairs)
    if layout == "plain":
        assert data.endswith(body(records, layout).removesuffix(SYNC))


@pytest.mark.parametrize(
    ("layout", "first_pairs", "size"),
    [
        ("plain", [(b"delta", b"4"), (b"alpha", b"1"), ("écho".encode(), b"x" * 200)], 297),
        ("record", [(struct.pack(">i", n), b"int %d" % n) for n in (-2, 10, 9, 300)], 72),
        ("block", [(struct.pack(">q", 2**40 + n), bytes([n, 255, 16])) for n in range(5)], 95),
    ],
    ids=LAYOUTS,
)
def test_files_that_hadoop_wrote_are_read(whole, layout, first_pairs, size):
    data = read(*cut(whole((RECORDED / f"{layout}.seq").read_bytes()).file, 1))
    assert data.startswith(stream(first_pairs)) and len(data) == size


@pytest.mark.parametrize("by_block", [False, True])
@pytest.mark.parametrize("codec", HADOOP_CODECS.values(), ids=HADOOP_CODECS)
def test_every_codec_serves(whole, codec, by_block):
    for pairs in ([], [(b"", b""), (b"long", bytes(600_000)), (b"k", b"v")]):
        assert read(whole(written(pairs, codec, by_block))) == stream(pairs)


@each_layout
def test_each_record_is_read_once_however_the_file_is_cut(whole, layout):
    rng = random.Random(3)
    inner = written([(b"k", bytes(60_000))] * 4, *LAYOUTS[layout])  # Has markers of its own.
    pairs = [(b"%d" % n, rng.randbytes(rng.randrange(150))) for n in range(25_000)]
    pairs[9000:9000] = [(b"nested", inner), (b"long", rng.randbytes(700_000))]
    data = written(pairs, *LAYOUTS[layout])
    assert data == written(pairs, *LAYOUTS[layout], step=37)
    file = whole(data).file
    for split_bytes in (1, 300_000, len(data)):
        pieces = cut(file, split_bytes)
        assert len(pieces) > 2 if split_bytes < len(data) else len(pieces) == 1
        assert read(*pieces) == stream(pairs)


@each_layout
def test_many_tiny_records_span_batches(whole, layout):
    pairs, types = [(b"", struct.pack(">q", 1))] * 40_000, Types(Writable.NULL, Writable.VLONG)
    assert read(whole(written(pairs, *LAYOUTS[layout], types))) == stream(pairs)


@pytest.mark.kernels
@each_layout
def test_a_file_cut_short_is_refused_unless_it_ends_between_records(whole, layout):
    head = header(TEXTS, layout)
    data = head + body([(text(b"key"), text(b"value"))], layout)
    for size in set(range(len(data))) - {len(head), len(data) - len(SYNC) * (layout != "block")}:
        with pytest.raises(InputError, match="input in at offset"):
            read(whole(data[:size]))


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["", "deflate", "snappy", "lz4"])
@pytest.mark.parametrize("by_block", [False, True])
def test_damage_gives_an_offset_and_allocates_little(whole, name, by_block):
    rng, refused = random.Random(4), 0
    pairs = [(b"key %d" % n, b"v" * n) for n in range(12)]
    data = written(pairs, codec_named(name) if name else None, by_block)
    tracemalloc.start()
    for _ in range(120):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] ^= rng.randrange(1, 256)
        try:
            assert len(read(whole(damaged))) == len(stream(pairs))  # There is no checksum.
        except InputError as error:
            assert error.path == "in" and 0 <= error.offset <= len(data)
            refused += 1
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert refused > 40 and peak < 4_000_000


@pytest.mark.kernels
@each_layout
@pytest.mark.parametrize(
    ("kind", "item"),
    [
        (Writable.TEXT, b"\2a"),
        (Writable.TEXT, b"\xff"),
        (Writable.BYTES, b"\0\0"),
        (Writable.TYPED_BYTES, sized(b"\7\0\0\1\0a")),
        (Writable.TYPED_BYTES, sized(b"\1\5\1\5")),
        (Writable.TYPED_BYTES, sized(b"")),
        (Writable.TYPED_BYTES, sized(MAP[:-1])),
        (Writable.TYPED_BYTES, sized(b"\x09\1\5")),
        (Writable.NULL, b"x"),
        (Writable.LONG, b"abcd"),
        (Writable.VINT, vint(2**31)),
        (Writable.VLONG, b"\1\1"),
    ],
)
def test_an_item_that_does_not_fit_its_type_is_refused(whole, layout, kind, item):
    head = header(Types(Writable.NULL, kind), layout)
    with pytest.raises(InputError, match=f"offset {len(head)}: has a record that is not a valid"):
        read(whole(head + body([(b"", item)], layout)))


def test_what_is_unsupported_is_named(whole):
    head = header(TEXTS, "block")
    for data, message in [
        (head.replace(b"io.Text", b"io.UTF8", 1), "key class 'org.apache.hadoop.io.UTF8'"),
        (head.replace(b"Default", b"Unknown"), "codec class .*UnknownCodec"),
        (b"SEQ\4" + head[4:], "version 4"),
        (b"plain text", "not a SequenceFile"),
    ]:
        with pytest.raises(InputError, match=message):
            SequenceFileInput().types(whole(data).file)
    assert not any(is_sequence_file(whole(data).file) for data in (b"", b"SE", b"text"))
    with pytest.raises(InputError, match="pipe"):
        SequenceFileInput().types(InputFile("/dev/null", "in", None))
    with pytest.raises(SettingsError, match="xz"):
        written([], codec_named("xz"), True)


@pytest.mark.parametrize("name", ["deflate", "gzip", "snappy", "lz4"])
def test_values_stored_uncompressed_in_a_codecs_framing_are_read(whole, name):
    """aiomr 0.1.0 wrote these files."""
    pairs = [(b"k", b"v" * size) for size in (0, 13, 14, 59, 60, 79, 80)]
    assert read(whole((RECORDED / f"stored-{name}.seq").read_bytes())) == stream(pairs)


@pytest.mark.parametrize("name", ["deflate", "gzip", "snappy", "lz4", "zstd"])
def test_short_and_long_values_keep_their_order(whole, name):
    rng = random.Random(5)
    sizes = rng.choices([0, 40, 80, 600, 3000, 9000, 300_000], [50, 200, 50, 20, 90, 20, 1], k=3000)
    pairs = [(b"%d" % n, (rng.randbytes(10) * size)[:size]) for n, size in enumerate(sizes)]
    assert read(whole(written(pairs, codec_named(name), False))) == stream(pairs)

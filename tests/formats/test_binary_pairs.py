import struct
import tracemalloc
from itertools import repeat
from random import Random

import pytest
from binary_support import damaged, int32, joined, pairs_of, random_item, rows_of, sized, typed

from aiostream_mr.blocks import BLOCK_BYTES, MAX_RECORD_BYTES, MIB
from aiostream_mr.errors import InputError
from aiostream_mr.formats.pair_sizes_kernel import serialized_bytes
from aiostream_mr.formats.pairs import Writable
from aiostream_mr.formats.typedbytes.pairs import (
    from_raw_bytes,
    from_typed_bytes,
    to_raw_bytes,
    to_typed_bytes,
)

pytestmark = pytest.mark.kernels

ONE = typed(1)
VINTS = {
    0: "00",
    127: "7f",
    128: "8f80",
    256: "8e0100",
    2**32: "8b0100000000",
    2**63 - 1: "887fffffffffffffff",
    -1: "ff",
    -112: "90",
    -113: "8770",
    -257: "860100",
    -(2**63): "807fffffffffffffff",
}
# A type, an item's content, its serialised form, and its typed bytes.
FORMS = [
    (Writable.TEXT, b"a\xff", b"\2a\xff", b"\7" + sized(b"a\xff")),
    (Writable.TEXT, b"x" * 300, b"\x8e\x01\x2c" + b"x" * 300, typed("x" * 300)),
    (Writable.BYTES, b"", sized(b""), typed(b"")),
    (Writable.TYPED_BYTES, typed([1]), sized(typed([1])), typed([1])),
    (Writable.NULL, b"", b"", b"\x32" + sized(sized(b"org.apache.hadoop.io.NullWritable"))),
    (Writable.BOOLEAN, b"\1", b"\1", typed(True)),
    (Writable.BYTE, b"\xfe", b"\xfe", b"\1\xfe"),
    (Writable.INT, int32(-5), int32(-5), typed(-5)),
    (Writable.LONG, bytes(8), bytes(8), b"\4" + bytes(8)),
    (Writable.FLOAT, b"abcd", b"abcd", b"\5abcd"),
    (Writable.DOUBLE, b"abcdefgh", b"abcdefgh", b"\6abcdefgh"),
    (Writable.VINT, int32(-300), b"\x86\x01\x2b", typed(-300)),
    *(
        (Writable.VLONG, struct.pack(">q", n), bytes.fromhex(vint), struct.pack(">bq", 4, n))
        for n, vint in VINTS.items()
    ),
]


def borrowed(data, size):
    buffer = memoryview(bytearray(size))
    for at in range(0, len(data), size):
        count = min(size, len(data) - at)
        buffer[:count] = data[at : at + count]
        yield buffer[:count]


def item_end(data, at, is_typed):
    """Raises ValueError unless a whole item starts here."""
    if at >= len(data):
        raise ValueError
    code, at = (data[at], at + 1) if is_typed else (0, at)
    if 1 <= code <= 6:
        at += (1, 1, 4, 8, 4, 8)[code - 1]
    elif code == 9:
        while data[at : at + 1] != b"\xff":
            at = item_end(data, at, True)
        at += 1
    elif code in (8, 10):
        count, at = int.from_bytes(data[at : at + 4], "big"), at + 4
        for _ in range(count * (1 + (code == 10))):
            at = item_end(data, at, True)
    elif code in (0, 7) or 50 <= code <= 200:
        at += 4 + int.from_bytes(data[at : at + 4], "big")
    else:
        raise ValueError
    if at > len(data):
        raise ValueError
    return at


def plain_rows(data, is_typed):
    rows, at, header = [], 0, 0 if is_typed else 4
    while at < len(data):
        middle = item_end(data, at, is_typed)
        end = item_end(data, middle, is_typed)
        rows.append((data[at + header : middle], data[middle + header : end]))
        at = end
    return rows


@pytest.mark.parametrize(("kind", "content", "serialized", "encoded"), FORMS, ids=lambda _: "")
def test_each_type_is_sent_and_counted_as_hadoop_does(kind, content, serialized, encoded):
    def pairs():
        return pairs_of([(content, content)] * 3, kind, kind)

    raw = content if kind in (Writable.BYTES, Writable.TYPED_BYTES) else serialized
    assert joined(to_typed_bytes(pairs())) == encoded * 6
    assert joined(to_raw_bytes(pairs())) == sized(raw) * 6
    assert serialized_bytes(next(pairs().blocks), pairs().types) == (3, 6 * len(serialized))


def test_pairs_around_the_size_of_a_buffer_are_written_whole():
    for size in [*range(BLOCK_BYTES - 70, BLOCK_BYTES + 2), 5 * BLOCK_BYTES]:
        rows = [(b"", b"a"), (b"", b"x" * size), (b"", b"z")]
        sent = joined(to_typed_bytes(pairs_of(rows, Writable.NULL, Writable.TEXT)))
        read = rows_of(from_typed_bytes(borrowed(sent, 2 * BLOCK_BYTES), "in"))
        assert [value[5:] for _, value in read] == [value for _, value in rows]
        sent = joined(to_raw_bytes(pairs_of(rows, Writable.NULL, Writable.BYTES)))
        assert rows_of(from_raw_bytes(borrowed(sent, 50_000), "in")) == rows


@pytest.mark.parametrize("size", [1, 2, 7, 4096])
def test_blocks_may_end_anywhere(size):
    random = Random(size)
    rows = [(random_item(random), random_item(random)) for _ in range(100)]
    pairs = from_typed_bytes(borrowed(b"".join(map(b"".join, rows)), size), "in")
    assert pairs.types == (Writable.TYPED_BYTES,) * 2 and rows_of(pairs) == rows
    pairs = from_raw_bytes(borrowed(b"".join(sized(k) + sized(v) for k, v in rows), size), "in")
    assert pairs.types == (Writable.BYTES,) * 2 and rows_of(pairs) == rows


@pytest.mark.parametrize(
    ("read", "data", "offset", "problem"),
    [
        (from_typed_bytes, ONE * 2 + b"\x0b", 10, "code 11"),
        (from_typed_bytes, ONE * 2 + b"\xff" + ONE * 2, 10, "code 255"),
        (from_typed_bytes, b"\x09\x08" + int32(1) + b"\xff", 6, "code 255"),
        (from_typed_bytes, ONE + b"\7" + int32(-1), 5, "negative"),
        (from_typed_bytes, ONE + b"\x0a" + int32(-1), 5, "negative"),
        (from_typed_bytes, b"\0" + int32(MAX_RECORD_BYTES), 0, "limit of 256 MiB"),
        (from_typed_bytes, b"\x0a" + int32(2**31 - 1), 0, "limit of 256 MiB"),
        (from_typed_bytes, b"\x09" * 5000, 200, "nested"),
        (from_typed_bytes, ONE * 3, 10, "no value"),
        (from_typed_bytes, ONE + b"\x09" + ONE, 5, "ends inside a value"),
        (from_raw_bytes, bytes(10), 8, "ends inside a key"),
        (from_raw_bytes, sized(b"k"), 0, "no value"),
        (from_raw_bytes, sized(b"k") + int32(-2), 5, "negative"),
        (from_raw_bytes, b"plain text\n", 0, "limit of 256 MiB"),
    ],
    ids=lambda _: "",
)
@pytest.mark.parametrize("size", [1, 4096])
def test_errors_say_what_and_where(read, data, offset, problem, size):
    with pytest.raises(InputError, match=problem) as caught:
        rows_of(read(borrowed(data, size), "in"))
    assert (caught.value.path, caught.value.offset) == ("in", offset)


@pytest.mark.parametrize("is_typed", [True, False])
def test_damaged_streams_are_read_rightly_or_refused(is_typed):
    random, refused = Random(5), 0
    for _ in range(600):
        items = [random_item(random) for _ in range(4)]
        data = damaged(random, b"".join(items if is_typed else map(sized, items)))
        read = from_typed_bytes if is_typed else from_raw_bytes
        pairs = read(borrowed(data, random.randint(1, 40)), "in")
        try:
            expected = plain_rows(data, is_typed)
        except ValueError:
            with pytest.raises(InputError) as caught:
                rows_of(pairs)
            assert 0 <= caught.value.offset < len(data)
            refused += 1
        else:
            assert rows_of(pairs) == expected
    assert 100 < refused < 500


@pytest.mark.parametrize("code", [b"\0", b"\x08"])
def test_a_claimed_length_is_not_allocated(code):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="ends inside a key"):
            rows_of(from_typed_bytes(borrowed(code + int32(100 * MIB) + ONE, 3), "in"))
        assert tracemalloc.get_traced_memory()[1] < MIB
    finally:
        tracemalloc.stop()


def test_an_endless_list_stops_at_the_record_limit():
    def endless():
        yield memoryview(b"\x09")
        yield from repeat(memoryview(typed(bytes(16_000))))

    with pytest.raises(InputError, match="limit of 256 MiB"):
        rows_of(from_typed_bytes(endless(), "in"))

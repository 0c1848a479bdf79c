import math
import struct
from random import Random

import pytest
from binary_support import damaged, int32, pairs_of, random_item, rows_of, sized, typed

from aiostream_mr.blocks import BLOCK_BYTES
from aiostream_mr.errors import RecordError
from aiostream_mr.formats.as_text import as_text
from aiostream_mr.formats.java_numbers import double_text, float_text
from aiostream_mr.formats.pairs import TEXTS, Writable
from aiostream_mr.formats.typedbytes.text import typed_text

pytestmark = pytest.mark.kernels


def text_of(kind, content, raw_bytes=False):
    pairs = as_text(pairs_of([(b"-", content)], Writable.BYTE, kind), raw_bytes=raw_bytes)
    [(key, value)] = rows_of(pairs)
    assert key == b"45" and pairs.types == TEXTS
    return value


@pytest.mark.parametrize(
    "text",
    [
        "0.0",
        "-0.0",
        "1.0",
        "0.001",
        "9.765625E-4",
        "9999999.0",
        "1.0E7",
        "-1.25E7",
        "1.0E10",
        "NaN",
        "Infinity",
        "-Infinity",
    ],
)
def test_both_widths_print_as_in_java(text):
    assert double_text(float(text)) == float_text(float(text)) == text.encode()


def test_floats_print_the_digits_that_their_width_needs():
    assert double_text(5e-324) == b"4.9E-324"
    assert double_text(1.7976931348623157e308) == b"1.7976931348623157E308"
    assert double_text(0.1 + 0.2) == b"0.30000000000000004"
    assert float_text(0.1 + 0.2) == b"0.3"
    assert float_text(1e-45) == b"1.4E-45"
    assert float_text(3.4028234e38) == b"3.4028235E38"
    assert float_text(-1e39) == b"-Infinity"


@pytest.mark.parametrize(("layout", "print_"), [("f", float_text), ("d", double_text)])
def test_printed_floats_read_back_the_same(layout, print_):
    random = Random(1)
    for _ in range(3000):
        bits = random.randbytes(struct.calcsize(layout))
        if not math.isnan(value := struct.unpack(layout, bits)[0]):
            assert struct.pack(layout, float(print_(value))) == bits


@pytest.mark.parametrize(
    ("kind", "width"),
    [("BYTE", 1), ("INT", 4), ("VINT", 4), ("LONG", 8), ("VLONG", 8)],
)
def test_integers_are_decimal(kind, width):
    top = 2 ** (8 * width - 1)
    tens = [sign * 10**power - less for sign in (1, -1) for power in range(19) for less in (0, 1)]
    for number in [-top, top - 1, *(number for number in tens if abs(number) < top)]:
        assert text_of(Writable[kind], number.to_bytes(width, "big", signed=True)) == b"%d" % number


@pytest.mark.parametrize(
    ("kind", "content", "text"),
    [
        (Writable.TEXT, b"\xff\t", b"\xff\t"),
        (Writable.BYTES, b"\0\xff\x10", b"00 ff 10"),
        (Writable.BYTES, b"", b""),
        (Writable.BOOLEAN, b"\0", b"false"),
        (Writable.BOOLEAN, b"\2", b"true"),
        (Writable.FLOAT, struct.pack(">f", 0.1), b"0.1"),
        (Writable.DOUBLE, struct.pack(">d", 1e10), b"1.0E10"),
    ],
)
def test_other_writables(kind, content, text):
    assert text_of(kind, content) == text


@pytest.mark.parametrize("kind", [Writable.BYTES, Writable.TYPED_BYTES])
def test_a_program_is_sent_bytes_as_they_are(kind):
    assert text_of(kind, typed("a"), raw_bytes=True) == typed("a")
    pairs = pairs_of([(typed("a"), b"")], kind, Writable.NULL)
    assert as_text(pairs, raw_bytes=True)[:2] == (pairs.blocks, (Writable.TEXT, Writable.NULL))


def test_text_and_null_are_left_alone():
    pairs = pairs_of([(b"k", b"")], Writable.TEXT, Writable.NULL)
    assert as_text(pairs, raw_bytes=False) is pairs
    pairs = as_text(pairs_of([(b"", int32(7))], Writable.NULL, Writable.INT), raw_bytes=False)
    assert pairs.types == (Writable.NULL, Writable.TEXT) and rows_of(pairs) == [(b"", b"7")]


@pytest.mark.parametrize(
    ("item", "text"),
    [
        (typed(b"\0\xffA"), b"00ff41"),
        (b"\x64" + sized(b"app"), b"617070"),
        (b"\1\xfe", b"-2"),
        (typed(True), b"true"),
        (typed(2**40), b"1099511627776"),
        (typed("\udcff"), b"\xff"),
        (
            typed([2, "\udcff", (0.25, b"\n", False), [], {}]),
            b"[2, \xff, [0.25, 0a, false], [], {}]",
        ),
        (b"\x0a" + int32(2) + typed([1]) + typed("a") + typed((1,)) + typed("b"), b"{[1]=b}"),
        (b"\x09" * 200 + b"\xff" * 200, b"[" * 200 + b"]" * 200),
        ((b"\x0a" + int32(1)) * 200 + typed(1) * 201, b"{" * 200 + b"1" + b"=1}" * 200),
    ],
    ids=lambda _: "",
)
def test_typed_bytes(item, text):
    assert text_of(Writable.TYPED_BYTES, item) == text


# The orders are those that OpenJDK 17 prints.
@pytest.mark.parametrize(
    ("keys", "order"),
    [
        (["one", "two", "three", "four", "\U0001f600"], "{four, one, \U0001f600, two, three}"),
        ([True, 2.5, -1, 2**40, (1, "a"), False], "{-1, 1099511627776, [1, a], 2.5, false, true}"),
        (range(24, 11, -1), "{12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24}"),
        (range(0, 144, 16), "{0, 32, 64, 96, 128, 16, 48, 80, 112}"),
    ],
)
def test_maps_are_in_hash_order(keys, order):
    text = text_of(Writable.TYPED_BYTES, typed(dict.fromkeys(keys, "")))
    assert text.decode().replace("=", "") == order


def test_text_may_outgrow_the_buffer():
    rows = [(typed([number]), bytes(BLOCK_BYTES // 7 * number)) for number in range(4)]
    pairs = as_text(pairs_of(rows, Writable.TYPED_BYTES, Writable.BYTES), raw_bytes=False)
    assert rows_of(pairs) == [(b"[%d]" % n, row[1].hex(" ").encode()) for n, row in enumerate(rows)]


@pytest.mark.parametrize(
    "item",
    [b"", b"\3\0", typed(1) + b"x", b"\7" + int32(9), b"\x08" + int32(-1), b"\x0b", b"\x09" * 5000],
    ids=lambda _: "",
)
def test_a_malformed_item_is_refused(item):
    with pytest.raises(RecordError, match="not valid typed bytes"):
        text_of(Writable.TYPED_BYTES, item)


def test_the_kernel_and_python_agree_on_damaged_items():
    random, refused = Random(2), 0
    for _ in range(1500):
        item = damaged(random, random_item(random))
        try:
            expected = typed_text(item)
        except RecordError:
            with pytest.raises(RecordError):
                text_of(Writable.TYPED_BYTES, item)
            refused += 1
        else:
            assert text_of(Writable.TYPED_BYTES, item) == expected
    assert 300 < refused < 1200

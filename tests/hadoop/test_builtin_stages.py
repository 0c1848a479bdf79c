import math
import pickle
import random
import re
import struct
import tracemalloc
from collections import Counter
from itertools import groupby

import pytest

from aiostream_mr.errors import RecordError, SettingsError
from aiostream_mr.formats.java_numbers import double_text
from aiostream_mr.formats.pairs import TEXTS, Types, Writable
from aiostream_mr.hadoop import classes
from aiostream_mr.hadoop.builtin.stages import builtin_stage

kernels = pytest.mark.kernels
LINES = Types(Writable.LONG, Writable.TEXT)
COUNTS = Types(Writable.TEXT, Writable.LONG)
ONE = (1).to_bytes(8)
SEPARATOR = "mapreduce.fieldsel.data.field.separator"
SPEC = "mapreduce.fieldsel.{}.output.key.value.fields.spec"
REGEX, GROUP = "mapreduce.mapper.regex", "mapreduce.mapper.regexmapper..group"


def borrowed_blocks(pairs, per_block):
    for start in range(0, len(pairs), per_block):
        items = [item for pair in pairs[start : start + per_block] for item in pair]
        block = bytearray(b"".join(len(item).to_bytes(4) + item for item in items))
        yield memoryview(block)
        block[:] = bytes(len(block))


def run(name, phase, pairs, types=TEXTS, settings=None, per_block=1000, **options):
    stage = builtin_stage(name, phase, (settings or {}).get, types, **options)
    output = []
    for block in pickle.loads(pickle.dumps(stage)).run(borrowed_blocks(pairs, per_block)):
        items, at = [], 0
        while at < len(block):
            end = at + 4 + int.from_bytes(block[at : at + 4])
            items.append(bytes(block[at + 4 : end]))
            at = end
        assert at == len(block) > 0
        output += zip(items[::2], items[1::2], strict=True)
    return output


def aggregated(function, *values):
    [(key, result)] = run("aggregate", "reduce", [(function + b":k", v) for v in sorted(values)])
    assert key == b"k"
    return result


def histogram(values):
    weights = Counter()
    for value in values:
        item, tab, weight = value.rpartition(b"\t")
        weights[item if tab else value] += int(weight) if tab else 1
    totals = sorted(weights.values())
    count, squares = len(totals), 0.0
    mean = sum(totals) / count
    for total in totals:
        squares += (total - mean) * (total - mean)
    whole = b"%d\t%d\t%d\t%d" % (count, totals[0], totals[count // 2], totals[-1])
    return b"\t".join([whole, double_text(mean), double_text(math.sqrt(squares / count))])


def double_sum(values):
    total = 0.0
    for value in values:
        total += float(value)
    return double_text(total)


def utf16(value):
    return value.decode().encode("utf-16-be")


def some_long(rng):
    edge = rng.choice([2**63 - 1, -(2**63), 0, rng.randrange(-(2**63), 2**63), rng.randint(-9, 9)])
    return rng.choice([b"%d", b"%+d", b"%025d"]) % edge


def some_double(rng):
    number = rng.uniform(-1, 1) * 10 ** rng.randint(-25, 25)
    return rng.choice([b"%r", b"%.2f", b"%.14e", b"%.15E", b"%.0f."]) % number


def some_text(rng):
    letters = rng.choices(["a", "long prefix", "é", "\ue000", "\uffff", "😀"], k=rng.randint(0, 3))
    return "".join(letters).encode()


def some_item(rng):
    item = b"".join(rng.choices([b"a", b"\x01", b"\t1", b"\t12"], k=rng.randint(0, 3)))
    return item + b"\t%d" % rng.randint(-2, 13) if b"\t" in item or rng.random() < 0.5 else item


FUNCTIONS = {
    b"LongValueSum": (some_long, lambda values: b"%d" % sum(map(int, values))),
    b"longvaluesum": (some_long, lambda values: b"%d" % sum(map(int, values))),
    b"LongValueMax": (some_long, lambda values: b"%d" % max(map(int, values))),
    b"LongValueMin": (some_long, lambda values: b"%d" % min(map(int, values))),
    b"DoubleValueSum": (some_double, double_sum),
    b"StringValueMax": (some_text, lambda values: max(values, key=utf16)),
    b"StringValueMin": (some_text, lambda values: min(values, key=utf16)),
    b"UniqValueCount": (some_text, lambda values: b"%d" % len(set(values))),
    b"ValueHistogram": (some_item, histogram),
}


@kernels
@pytest.mark.parametrize("per_block", [1, 7, 10_000])
def test_aggregate_agrees_with_plain_python(per_block):
    rng = random.Random(per_block)
    pairs = sorted(
        (function + b":" + name, some_value(rng))
        for function, (some_value, _) in FUNCTIONS.items()
        for name in [b"", b"a:b", b"\xff", *(b"%d" % 7**power for power in range(15))]
        for _ in range(rng.choice([1, 2, 5, 60]))
    )
    expected = []
    for key, group in groupby(pairs, lambda pair: pair[0]):
        function, _, name = key.partition(b":")
        expected.append((name, FUNCTIONS[function][1]([value for _, value in group])))
    assert run("aggregate", "reduce", pairs, per_block=per_block) == expected


def test_each_double_is_rounded_correctly():
    rng = random.Random(5)
    pairs = [(b"DoubleValueSum:%05d" % number, some_double(rng)) for number in range(20_000)]
    results = [float(value) for _, value in run("aggregate", "reduce", pairs)]
    assert results == [float(value) for _, value in pairs]


@kernels
def test_doubles_are_read_as_java_reads_them():
    texts = [b" 2.5f ", b"0x1.8p1", b"-0x1p9999", b".5", b"+NaN", b"1e400", b"1E7d"]
    expected = [b"2.5", b"3.0", b"-Infinity", b"0.5", b"NaN", b"Infinity", b"1.0E7"]
    assert [aggregated(b"DoubleValueSum", text) for text in texts] == expected


@kernels
def test_invalid_utf8_is_kept_and_told_apart():
    assert aggregated(b"StringValueMax", b"a\xfe", b"a\xff") == b"a\xff"
    assert aggregated(b"UniqValueCount", b"\xfe", b"\xff") == b"2"


def test_the_limit_on_unique_values_does_not_cut_the_count():
    pairs = [(b"UniqValueCount:k", b"%d" % number) for number in range(9)]
    settings = {"aggregate.max.num.unique.values": "2"}
    assert run("aggregate", "reduce", pairs, settings=settings) == [(b"k", b"9")]


@kernels
@pytest.mark.parametrize(
    ("key", "value", "problem"),
    [
        (b"word", b"1", "Function:id"),
        (b"", b"1", "Function:id"),
        (b"Sum:k", b"1", "unknown function 'Sum'"),
        (b"ValueHistogram:k", b"a\tb", "weight"),
        (b"ValueHistogram:k", b"a\t%d" % 2**62, "within 64 bits"),
        *(
            (function, value, "not a 64-bit integer")
            for function in (b"LongValueSum:k", b"LongValueMin:k")
            for value in (b"", b"-", b" 1", b"1.0", b"%d" % 2**63, b"-%d" % (2**63 + 1), b"9" * 30)
        ),
        *(
            (b"DoubleValueSum:k", value, "not a number")
            for value in (b"", b".", b"-", b"e5", b"1e", b"1.2.3", b"inf", b"1_0", b"0x10")
        ),
    ],
)
def test_a_bad_record_is_named(key, value, problem):
    with pytest.raises(RecordError, match=f"key '{key.decode()}'.*{problem}"):
        run("aggregate", "reduce", [(key, value)] * 2)


@pytest.mark.parametrize("function", [b"UniqValueCount:k", b"ValueHistogram:k"])
def test_memory_does_not_grow_with_distinct_values(function):
    pairs = [(function, b"%07d" % number) for number in range(100_000)]
    run("aggregate", "reduce", pairs[:1])
    tracemalloc.start()
    try:
        [(_, result)] = run("aggregate", "reduce", pairs, per_block=200)
        assert tracemalloc.get_traced_memory()[1] < 600_000
    finally:
        tracemalloc.stop()
    assert result.split()[0] == b"100000"


def test_output_may_outgrow_a_block():
    names = [b"%06d" % number for number in range(40_000)] + [b"x" * 700_000, b"y" * 900_000]
    pairs = [(b"StringValueMax:" + name, name) for name in names]
    same = [(name, name) for name in names]
    assert run("aggregate", "reduce", pairs, per_block=10**6) == same
    assert run("InverseMapper", "map", pairs, per_block=10**6) == [(v, k) for k, v in pairs]
    settings = {SPEC.format("map"): "0:0-"}
    assert run("FieldSelectionMapReduce", "map", pairs, TEXTS, settings, 10**6) == same
    line, counted = [(ONE, b" ".join(names))] * 2, [(name, ONE) for name in names] * 2
    assert run("TokenCountMapper", "map", line, LINES) == counted
    assert run("RegexMapper", "map", line, LINES, {REGEX: r"\w+"}) == counted


@kernels
@pytest.mark.parametrize(
    ("name", "kind", "layout"),
    [("LongSumReducer", Writable.LONG, ">q"), ("IntSumReducer", Writable.INT, ">i")],
)
def test_sums_are_exact_or_refused(name, kind, layout):
    name = classes.resolve("reducer", name)
    pack, types = struct.Struct(layout).pack, Types(Writable.TEXT, kind)
    largest = 2 ** (8 * struct.calcsize(layout) - 1) - 1
    pairs = [(b"", pack(-3)), *((b"a", pack(n)) for n in (largest, largest, -largest))]
    expected = [(b"", pack(-3)), (b"a", pack(largest))]
    assert run(name, "reduce", pairs, types, per_block=2) == expected
    with pytest.raises(RecordError, match=f"sum {2 * largest} does not fit"):
        run(name, "reduce", pairs[:3], types)
    assert run(name, "reduce", [(b"a:b", b"2"), (b"a:b", b"40")]) == [(b"a:b", b"42")]
    assert run(name, "reduce", [], types) == []


@kernels
def test_simple_mappers():
    pairs = [(ONE, b" a\tb\x0bc\r\n\x0c\xff"), (ONE, b""), (ONE, b"z ")]
    words = [b"a", b"b\x0bc", b"\xff", b"z"]
    assert run("TokenCountMapper", "map", pairs, LINES) == [(word, ONE) for word in words]
    assert run("InverseMapper", "map", pairs, LINES) == [(v, k) for k, v in pairs]
    assert run("IdentityMapper", "map", pairs, LINES) == pairs
    assert builtin_stage("InverseMapper", "map", {}.get, LINES).types == COUNTS


@kernels
@pytest.mark.parametrize(
    ("regex", "group", "line", "matches"),
    [
        (r"\p{Alpha}+", 0, "ab1é", ["ab"]),
        (r"[\p{Lu}\d]+|\P{ASCII}", 0, "aÉ1é", ["É1", "é"]),
        (r"(?<n>\w)\k<n>", 1, "aabcc", ["a", "c"]),
        (r"(?<=a)\Q.*\E", 0, "a.* .*", [".*"]),
        (r"[a-c[x-z]]+\z", 0, "ax [by", ["by"]),
        (r"(?i)A.", 0, "aé a\udcff a\r", ["aé", "a\udcff"]),
        (r"|a", 0, "a", ["", ""]),
        (r"[](?<]\x{e9}\h$", 0, "<é ", ["<é "]),
    ],
)
def test_regexes_mean_what_they_do_in_java(regex, group, line, matches):
    pairs = [(ONE, line.encode(errors="surrogateescape"))]
    found = run("RegexMapper", "map", pairs, LINES, {REGEX: regex, GROUP: str(group)})
    assert found == [(match.encode(errors="surrogateescape"), ONE) for match in matches]


@kernels
@pytest.mark.parametrize("separator", [b"\t", b".", b"||", "é".encode()])
@pytest.mark.parametrize("phase", ["map", "reduce"])
@pytest.mark.parametrize(
    ("spec", "chosen"),
    [("2,0:1,4-", ([2, 0], [1], 4)), ("-1:3-4", ([0, 1], [3, 4], 99)), ("1:0-,0", ([1], [0], 0))],
)
def test_field_selection_agrees_with_split(separator, phase, spec, chosen):
    rng, parts = random.Random(3), [separator, separator, separator[:1], b"ab", b"\xff"]
    pairs = [(b"k", b"".join(rng.choices(parts, k=rng.randint(0, 12)))) for _ in range(100)]
    expected = []
    for pair in pairs:
        record = pair[1] if phase == "map" else separator.join(pair)
        fields = record.split(separator)
        while record and fields and not fields[-1]:
            fields.pop()
        key, value = ([(fields + [b""] * 5)[n] for n in numbers] for numbers in chosen[:2])
        expected.append((separator.join(key), separator.join(value + fields[chosen[2] :])))
    settings = {SEPARATOR: separator.decode(), SPEC.format(phase): spec}
    assert run("FieldSelectionMapReduce", phase, pairs, settings=settings) == expected


@kernels
def test_field_selection_loses_nothing_by_default():
    name, pairs = "FieldSelectionMapReduce", [(ONE, b"a\tb")]
    assert run(name, "map", pairs, LINES) == [(b"a\tb", b"")]
    assert run(name, "map", pairs, LINES, input_has_keys=True) == [(b"1\ta\tb", b"")]
    assert run(name, "map", pairs, LINES, {SPEC.format("map"): ":1"}) == [(b"b", b"")]


@pytest.mark.parametrize(
    ("name", "phase", "types", "settings", "problem"),
    [
        ("InverseMapper", "reduce", TEXTS, {}, "not a built-in reducer"),
        ("TokenCountMapper", "map", COUNTS, {}, "needs Text values"),
        ("aggregate", "reduce", LINES, {}, "needs Text keys"),
        ("LongSumReducer", "reduce", Types(Writable.TEXT, Writable.DOUBLE), {}, "sums integers"),
        ("RegexMapper", "map", LINES, {}, "needs -D"),
        ("RegexMapper", "map", LINES, {REGEX: "(a"}, "missing )"),
        ("RegexMapper", "map", LINES, {REGEX: "[a-z&&[^b]]"}, "not supported"),
        ("RegexMapper", "map", LINES, {REGEX: r"\p{InGreek}"}, "not supported"),
        ("RegexMapper", "map", LINES, {REGEX: "(a)", GROUP: "2"}, "0 to 1"),
        ("FieldSelectionMapReduce", "map", LINES, {SPEC.format("map"): "a:1"}, "not a field"),
        ("FieldSelectionMapReduce", "map", LINES, {SPEC.format("map"): "3-1"}, "backwards"),
        ("FieldSelectionMapReduce", "map", LINES, {SEPARATOR: ""}, "empty"),
    ],
)
def test_bad_settings_are_refused_before_any_task(name, phase, types, settings, problem):
    with pytest.raises(SettingsError, match=re.escape(problem)):
        builtin_stage(name, phase, settings.get, types)

import itertools
import os
import pickle
import random
import re
import struct
import threading
from fractions import Fraction
from functools import cmp_to_key

import pytest

from aiostream_mr.errors import RecordError, SettingsError
from aiostream_mr.formats.pairs import TEXTS, Types, Writable
from aiostream_mr.hadoop.key_specs import KeySpec, ignored_words, parse_specs
from aiostream_mr.hadoop.streaming.ordering import PairOrdering
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.partition import cut_runs
from aiostream_mr.shuffle.runs import RunStore
from aiostream_mr.shuffle.sorter import Sorter

pytestmark = pytest.mark.kernels
INTERPRETED = bool(os.environ.get("INTERPRET_KERNELS"))
COUNT = 60 if INTERPRETED else 1_200
BY_FIELDS = "KeyFieldBasedPartitioner"


@pytest.fixture
def shuffle(tmp_path):
    numbers = itertools.count()

    def parts(pairs, types=TEXTS, memory=60_000, **settings):
        ordering = pickle.loads(pickle.dumps(PairOrdering(types, **settings)))
        store = RunStore(MemoryBudget(memory, 1), lambda: str(tmp_path / str(next(numbers))))
        slot, stop = store.budget.slot_bytes, threading.Event()
        block = b"".join(struct.pack(">I", len(item)) + item for pair in pairs for item in pair)
        sorter = Sorter(store, ordering, slot, stop)
        sorter.add(memoryview(block))
        runs = sorter.finish()
        return [
            unpacked(b"".join(map(bytes, Merge(store, slot, stop).records(slices, True))))
            for slices in cut_runs(runs, ordering.fixed_cuts())
        ]

    return parts


def unpacked(data):
    items, at = [], 0
    while at < len(data):
        start, at = at + 4, at + 4 + int.from_bytes(data[at : at + 4])
        items.append(data[start:at])
    return list(zip(items[::2], items[1::2], strict=True))


def keys_only(keys):
    return [(key, b"") for key in keys]


def java_hash(units, code=0):
    for unit in units:
        code = (31 * code + unit) % 2**32
    return code


def signed(data):
    return struct.unpack(f"{len(data)}b", data)


def string_hash(key):
    units = key.decode(errors="replace").encode("utf-16-be")
    return java_hash(struct.unpack(f">{len(units) // 2}H", units))


def dealt(pairs, reducers, hash_of):
    parts = [[] for _ in range(reducers)]
    for pair in pairs:
        parts[hash_of(pair[0]) % 2**31 % reducers].append(pair)
    return parts


def slice_of(key, spec, separator):
    fields = key.split(separator)
    starts = [0, *itertools.accumulate(len(field + separator) for field in fields)]
    if spec.first_field > len(fields):
        return None
    start, end = starts[spec.first_field - 1] + spec.first_byte - 1, len(key)
    if 0 < spec.last_field <= len(fields):
        end = starts[spec.last_field - 1] + (spec.last_byte or len(fields[spec.last_field - 1]))
    return key[start:end] if start < len(key) else None


def order(left, right):
    return (left > right) - (left < right)


def compare_numbers(left, right):
    """Hadoop's rule for `n`, step by step."""
    if (left[:1] == b"-") != (right[:1] == b"-"):
        if not any(re.match(rb"-?0*\.?0*[1-9]", side) for side in (left, right)):
            return 0
        return -1 if left[:1] == b"-" else 1
    sign = -1 if left[:1] == b"-" else 1
    a, b = (side.removeprefix(b"-").lstrip(b"0") for side in (left, right))
    while a[:1].isdigit() and a[:1] == b[:1]:
        a, b = a[1:], b[1:]
    if a[:1] == b[:1] == b".":
        same = max(size for size in range(len(a) + 1) if a[:size] == b[:size])
        a, b = a[same:], b[same:]
        if a and b:
            return sign * order(*(x[:1] if x[:1].isdigit() else b"" for x in (a, b)))
        return sign * order(*(bool(re.match(rb"0*[1-9]", x)) for x in (a, b)))
    runs = [len(re.match(rb"\d*", x)[0]) for x in (a, b)]
    if b"." in (a[:1], b[:1]) and not any(runs):
        return sign * order(*(bool(re.match(rb"\.0*[1-9]", x)) for x in (a, b)))
    return sign * (order(*runs) or order(signed((a or left)[:1]), signed((b or right)[:1])))


def in_order(pairs, options, separator, numbers=compare_numbers):
    specs = parse_specs(options)
    slices = {key: [slice_of(key, spec, separator) for spec in specs] for key, _ in pairs}

    def compare(left, right):
        for spec, a, b in zip(specs, slices[left[0]], slices[right[0]], strict=True):
            if a is None or b is None:
                result = order(a is not None, b is not None)
            else:
                result = (numbers if spec.numeric else order)(a, b)
            if result:
                return -result if spec.reverse else result
        return order(left, right)

    return sorted(pairs, key=cmp_to_key(compare))


def random_pairs(seed, fields, separator):
    rng = random.Random(seed)
    return [
        (
            separator.join(rng.choices(fields, k=rng.randint(1, 4))),
            bytes(rng.choices(b"\0\0\1\2a\xff", k=rng.choice([0, 1, 2, 3, 5, 11]))),
        )
        for _ in range(COUNT)
    ]


WORDS = [*b"||a|ab|:|\0|\1|a\0|\xff|abcdefgh|abcdefghi\1j|\xe4\xb8".split(b"|"), "é中😀".encode()]
SPECS = ["", "-r", "-k1,1", "-k2,2", "-k2", "-k1,1 -k2,2r", "-k1,2r -k3,3", "-k3,3 -k1,1 -r"]
SPECS += ["-k1.2,2.1", "-k2.3,2.20r", "-k 2,1", "-k9,9", "-k1,9", "-k1,1 -k3,3", "-k1,1.2 -k2,2"]


@pytest.mark.parametrize("separator", [b"\t", b"::", "é".encode()])
@pytest.mark.parametrize("options", SPECS)
def test_slices_then_the_key_then_the_value_decide(shuffle, options, separator):
    pairs = random_pairs(len(options), WORDS, separator)
    parts = shuffle(pairs, comparator_options=options, separator=separator)
    assert parts == [in_order(pairs, options, separator)]


@pytest.mark.parametrize("options", ["-k1,1n", "-k1,1 -k2,2nr", "-rn -k2,2 -k1,1", "-k2n,2 -k3r"])
def test_numbers_compare_by_value_and_leading_zeros_tie(shuffle, options):
    numbers = b"0 -0 0.0 -.0 007 7 7. 7.0 70 -7 -07 1.5 1.50 1.05 -1.5 -1.55 .5 -.5 10 99".split()
    numbers += [sign + b"9" * size for sign in (b"", b"-") for size in (125, 126, 127, 300)]
    pairs = random_pairs(3, numbers, b"\t")
    values = {number: Fraction(number.decode()) for number in numbers}
    expected = in_order(pairs, options, b"\t", lambda a, b: order(values[a], values[b]))
    assert shuffle(pairs, comparator_options=options) == [expected]


@pytest.mark.parametrize(
    "chain",
    [
        b"-1| 8|+7|0|apple|zebra|1,000|1|2e3|4|30kg",
        b"-5.1|-5kg|-5|-5%|-b|-a|5\xc3|5%|5|5kg|5.1|5.25kg|5.5kg",
        b"9.9.9.9|10.0.0.1|10.0.0.2|10.0.1.0|10.1.0.0",
    ],
)
def test_other_text_follows_hadoops_numeric_rule(shuffle, chain):
    keys = chain.split(b"|")
    assert all(compare_numbers(a, b) < 0 for a, b in itertools.combinations(keys, 2))
    assert shuffle(keys_only(keys), comparator_options="-n") == [keys_only(keys)]
    assert shuffle(keys_only(keys), comparator_options="-nr") == [keys_only(keys[::-1])]


def test_whatever_hadoop_tells_apart_among_junk_keeps_its_order(shuffle):
    rng = random.Random(8)
    keys = [bytes(rng.choices(b"--019 ,/a\xe9", k=rng.randint(1, 4))) for _ in range(COUNT // 3)]
    [part] = shuffle(keys_only(keys), comparator_options="-n")
    for (a, _), (b, _) in itertools.combinations(part, 2):
        # Hadoop tells 01 from 1, but we do not.
        assert compare_numbers(a, b) <= 0 or a.lstrip(b"0") == b.lstrip(b"0"), (a, b)


@pytest.mark.parametrize(
    ("key", "codes"),
    [
        ("", (1, 0, 0)),
        ("a", (128, 97, 97)),
        ("apple", (121658361, 93029210, 93029210)),
        ("é", (-1017, -1978, 233)),
        ("中文", (16892895, -870610786, 646394)),
    ],
)
def test_hashes_recorded_from_hadoop(shuffle, key, codes):
    pairs = keys_only([key.encode()])
    ways = [("HashPartitioner", ""), (BY_FIELDS, "-k1,1"), (BY_FIELDS, "")]
    for (name, options), code in zip(ways, codes, strict=True):
        parts = shuffle(pairs, reducers=263, partitioner=name, partition_options=options)
        assert parts[code % 2**31 % 263] == pairs


@pytest.mark.parametrize("separator", [b"\t", b"::"])
@pytest.mark.parametrize("options", ["", "-k1,1", "-k3,3 -k1,2nr", "-k2", "-k1.2,2.1"])
def test_partitioning_by_fields(shuffle, options, separator):
    def hash_of(key):
        if not options:
            return string_hash(key)
        data = b"".join(slice_of(key, spec, separator) or b"" for spec in parse_specs(options))
        return java_hash(signed(data if "." in options else data.decode(errors="replace").encode()))

    pairs = random_pairs(4, WORDS, separator)
    settings = {"partition_options": options, "comparator_options": "-k2r", "separator": separator}
    parts = shuffle(pairs, reducers=7, partitioner=BY_FIELDS, **settings)
    assert parts == dealt(in_order(pairs, "-k2r", separator), 7, hash_of)


@pytest.mark.parametrize("kind", [Writable.TEXT, Writable.BYTES, Writable.TYPED_BYTES])
@pytest.mark.parametrize("reducers", [1, 3, 256, 257])
def test_bytes_hash_from_one_and_sort_unsigned(shuffle, kind, reducers):
    pairs = random_pairs(5, WORDS, b"")
    expected = dealt(sorted(pairs), reducers, lambda key: java_hash(signed(key), 1))
    assert shuffle(pairs, Types(kind, kind), reducers=reducers) == expected


INTEGERS = [-(2**31), -300, -1, 0, 1, 255, 2**31 - 1]
FLOATS = [float("-inf"), -2.5, -0.1, -0.0, 0.0, 1e-9, 0.1, 3.0, float("inf"), float("nan")]
FIXED = [
    (Writable.BOOLEAN, "?", [False, True]),
    (Writable.BYTE, "b", [-128, -1, 0, 127]),
    (Writable.INT, "i", INTEGERS),
    (Writable.VINT, "i", INTEGERS),
    (Writable.LONG, "q", [-(2**63), *INTEGERS, 2**40 + 5]),
    (Writable.VLONG, "q", [*INTEGERS, 2**63 - 1]),
    (Writable.NULL, "0s", [b""]),
    (Writable.FLOAT, "f", FLOATS),
    (Writable.DOUBLE, "d", FLOATS),
]


@pytest.mark.parametrize(("kind", "code", "ascending"), FIXED)
def test_binary_numbers_sort_by_value_and_hash_as_in_java(shuffle, kind, code, ascending):
    def hash_of(key):
        return 1 - key[0] if code == "?" else int.from_bytes(key[-4:], signed=True)

    keys = [struct.pack(f">{code}", number) for number in ascending]
    pairs = list(itertools.product(keys, sorted(keys)))
    assert shuffle(pairs[::-1], Types(kind, kind)) == [pairs]
    assert shuffle(pairs[::-1], Types(kind, kind), reducers=7) == dealt(pairs, 7, hash_of)


@pytest.mark.parametrize(
    ("kind", "key", "shown"),
    [
        (Writable.LONG, struct.pack(">q", -(2**63)), b"-9223372036854775808"),
        (Writable.BOOLEAN, b"\0", b"false"),
        (Writable.NULL, b"", b"(null)"),
        (Writable.BYTES, b"\0\xfa\x19", b"00 fa 19"),
        (Writable.TYPED_BYTES, b"\7\0\0\0\3a\tb", b"a\tb"),
        (Writable.TYPED_BYTES, b"\3\0\0\1\0", b"256"),
        (Writable.TYPED_BYTES, b"\2\1", b"true"),
    ],
)
def test_other_keys_are_partitioned_by_their_text(shuffle, kind, key, shown):
    pairs = keys_only([key])
    parts = shuffle(pairs, Types(kind, Writable.TEXT), reducers=101, partitioner=BY_FIELDS)
    assert parts == dealt(pairs, 101, lambda _: string_hash(shown))


def test_the_comparator_reads_integer_keys_as_text(shuffle):
    pairs = keys_only(struct.pack(">i", number) for number in INTEGERS)
    parts = shuffle(pairs, Types(Writable.INT, Writable.TEXT), comparator_options="-nr")
    assert parts == [pairs[::-1]]


def test_keys_without_fields_are_refused(shuffle):
    with pytest.raises(SettingsError, match="DoubleWritable"):
        PairOrdering(Types(Writable.DOUBLE, Writable.TEXT), comparator_options="-n")
    types = Types(Writable.TYPED_BYTES, Writable.TEXT)
    with pytest.raises(RecordError, match="code 9"):
        shuffle(keys_only([b"\x09\xff"]), types, comparator_options="-k1,1")


def test_explicit_partitions(shuffle):
    pairs = in_order(random_pairs(6, WORDS, b"\t"), "-k2,2r", b"\t")
    pairs = [(struct.pack(">I", at % 3) + key, value) for at, (key, value) in enumerate(pairs)]
    parts = shuffle(pairs[::-1], reducers=4, partitioner="Explicit", comparator_options="-k2,2r")
    assert parts == [pairs[0::3], pairs[1::3], pairs[2::3], []]
    with pytest.raises(RecordError, match="partition 2 is not between 0 and 1"):
        shuffle(pairs, reducers=2, partitioner="Explicit")


@pytest.mark.parametrize("size", [9_000] if INTERPRETED else [9_000, 2**24])
def test_long_keys(shuffle, size):
    pairs = [(b"\1" * size, value) for value in (b"", b"\0", b"a")]
    assert shuffle(pairs[::-1], comparator_options="-k1,1r -k1n") == [pairs]


def test_global_flags_reach_only_specs_without_their_own():
    assert parse_specs("-rn") == [KeySpec(numeric=True, reverse=True)]
    assert parse_specs("-k 2.3,4.5r -k6,6.0 -n") == [
        KeySpec(2, 3, 4, 5, reverse=True),
        KeySpec(6, 1, 6, 0, numeric=True),
    ]
    assert ignored_words("-k 1,1 -rn -f k2 -k3") == ["-f", "k2"]


@pytest.mark.parametrize("options", ["-k", "-k1,1x", "-k0", "-k1.0", "-k1,", "-k1" + "0" * 30])
def test_bad_key_specs_are_refused(options):
    with pytest.raises(SettingsError, match="key spec"):
        PairOrdering(TEXTS, comparator_options=options)
    with pytest.raises(SettingsError, match="key spec"):
        PairOrdering(TEXTS, partitioner=BY_FIELDS, partition_options=options)

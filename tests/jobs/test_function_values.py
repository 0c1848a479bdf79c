"""What one function yields is what the next one gets."""

import random
from collections import Counter, defaultdict

import pytest
from support import in_order, parts, write

from aiostream_mr import Job, TaskFailed, run
from aiostream_mr.errors import BadRecord
from aiostream_mr.functions.csv_groups import CsvReducing
from aiostream_mr.functions.emit_kernel import Emitter
from aiostream_mr.functions.records import Typed
from aiostream_mr.functions.stages_kernel import Reducing

pytestmark = pytest.mark.usefixtures("here")

STRINGS = ["", "1", "1.0", "None", "a", "a\tb", "a\n", " a b", 'a,"', "a:", "::", "§", "é😀", "\0"]
STRINGS += ["1\x1f", "\x1e0", "\x1d", "\udcff", "\ud800", "\udcc3\udca9", "(1, 'a')"]
NUMBERS = [0, 1, -1, 10, 10**18, 10**30, True, False, 1.0, -0.0, 1.5, 1e30, float("inf")]
KEYS = [*STRINGS, *NUMBERS, None, b"1", b"", b"\n\xff", (), (1, "a"), (1.0, "a"), ((None,), "\t")]
VALUES = [*KEYS, [], [1, (2,)], {"b": 1, "a": {(1, 2): b"\n"}, None: [float("nan")]}]


def through_wire(records, separator=b"\t", is_csv=False, fields=1):
    lines, groups, form = bytearray(), [], Typed(separator, is_csv, fields, fields, 1)
    emitter = Emitter(lines.extend, form)
    emitter.emit_all(iter(records))
    emitter.flush()
    assert lines == b"".join(form.line_of(record) + b"\n" for record in records)
    ordered = b"".join(sorted(line + b"\n" for line in bytes(lines).split(b"\n")[:-1]))
    reducing = (CsvReducing if is_csv else Reducing)(iter([ordered]), separator, fields, form)
    reducing.run(lambda key, values: (key, list(values)), groups.append)
    return groups


@pytest.mark.kernels
@pytest.mark.parametrize("separator", ["\t", ",", "::", "§", ".", "\x1f", "", "csv"])
def test_pairs_group_as_in_a_dict_and_keep_their_types(separator):
    rng, expected = random.Random(3), defaultdict(list)
    pairs = [(rng.choice(KEYS), rng.choice(VALUES)) for _ in range(1500)]
    for key, value in pairs:
        expected[key].append(repr(value))
    groups = through_wire(pairs, separator.replace("csv", ",").encode(), separator == "csv")
    assert len(groups) == len(expected)
    for key, values in groups:
        assert sorted(map(repr, values)) == sorted(expected[key])


@pytest.mark.kernels
def test_keys_rows_and_lines():
    for key in [*KEYS, [1, 2], {"a": [1]}]:
        assert repr(through_wire([(key, 1)])) == repr([(key, [1])])
    assert len(through_wire([({"a": 1, "b": 2}, 0), ({"b": 2.0, "a": True}, 0)])) == 1
    assert through_wire([(7, "x", 2), (7, 3), (7,), "7\t\x1f"]) == [
        ("7", ["\x1f"]),
        (7, ["", 3, "x\t2"]),
    ]
    records = [("a", 1, [9]), ("a", 1, 8), ("a", 1, 7, 6), ((2, "b"), 5)]
    assert through_wire(records, fields=2) == [((2, "b"), [5]), ("a\t1", ["7\t6", 8, [9]])]
    ((_, (first, second)),) = through_wire([("k", []), ("k", [])])
    assert first is not second


@pytest.mark.kernels
@pytest.mark.parametrize("value", [{1}, Counter(), 1j, bytearray(), [{"a": range(1)}]])
def test_another_type_is_named(value):
    name = "range" if isinstance(value, list) else type(value).__name__
    for record in (value, 1), (1, value):
        with pytest.raises(BadRecord, match=rf"type (\w+\.)?{name}\b"):
            through_wire([record])


def by_parity(line):
    yield int(line) % 2, int(line)


def largest(key, values):
    yield key, max(values)


def listed(key, values):
    yield repr(key), list(values)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"combiner": largest, "reducer": listed}, b"0\t[100]\n1\t[9]\n"),
        ({"combiner": largest, "reducer": "cat"}, b"0\t100\n1\t9\n"),
        ({"combiner": "cat", "reducer": listed}, b'\'0\'\t["10", "100", "8"]\n\'1\'\t["9"]\n'),
        ({"reducer": listed, "sort": "-k1,1nr -k2,2n", "limit": 3}, b"1\t[9]\n0\t[8, 10]\n"),
        ({"aggregate": "sum:2"}, b"0\t118\n1\t9\n"),
        ({"reducer": largest, "input_format": "csv", "separator": ","}, b"0,100\n1,9\n"),
    ],
)
async def test_only_functions_see_types(settings, expected):
    await run(Job(inputs=b"9\n10\n100\n8\n", output="out", mapper=by_parity, **settings))
    assert parts() == [expected]


async def test_types_pass_down_a_chain_and_through_spills():
    numbers = range(20_000)
    write("in", in_order(b"%d" % n for n in numbers))

    def by_digit(key, values):
        yield (key % 10 == 0, b"\xff"), (max(values), None)

    first = Job(
        inputs="in",
        mapper=lambda line: [(int(line) % 1000, int(line))],
        reducer=by_digit,
        reducers=2,
        memory="200K",
    )
    result = await run([first, Job(reducer=largest, output="out")])
    assert result.spills
    assert parts() == [b'[false, "\xff"]\t[19999, null]\n[true, "\xff"]\t[19990, null]\n']


async def test_a_reducers_output_must_still_be_lines():
    job = Job(inputs=b"a\n", output="out", mapper=lambda line: [("k", "a\nb")], reducer=largest)
    with pytest.raises(TaskFailed, match=r"(?s)the reducer raised.*newline"):
        await run(job)

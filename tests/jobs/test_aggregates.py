"""--aggregate, --limit and --shuffle, against plain Python."""

import random
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction

import pytest
from support import aiomr, parts, text, write

from aiostream_mr import Job, SettingsError, run_sync

ALL = "count,sum:2,min:2,max:2,mean:2,first:3,last:3,distinct:3,first:1"


def random_number(rng, kind):
    sign, digits = rng.choice(["", "", "-", "+"]), str(rng.randrange(10 ** rng.randint(1, kind)))
    point = rng.randint(0, len(digits))
    decimal = f"{digits[:point]}.{digits[point:]}"
    return sign + rng.choice([digits, digits, decimal, f"{decimal}e{rng.randint(-kind, kind)}"])


def expected_row(key, rows):
    with localcontext(prec=999) as context:
        numbers = sorted((0 + Decimal(n) for n, _ in rows), key=lambda n: n.as_tuple().exponent)
        total, texts = sum(numbers), [each for _, each in rows]
        context.prec = max(15, len(str(int(abs(Fraction(total)) / len(rows)))))
        context.rounding = ROUND_HALF_UP
        results = total, min(numbers), max(numbers), (total / len(rows)).normalize()
    shown = [f"{number:f}" for number in results]
    return [key, str(len(rows)), *shown, texts[0], texts[-1], str(len({*texts})), key]


@pytest.mark.kernels
@pytest.mark.parametrize(("kind", "separator"), [(3, "\t"), (9, ","), (18, "::"), (25, "\t")])
def test_every_function_is_exact_across_splits_and_spills(here, kind, separator):
    rng, by_key, lines = random.Random(kind), defaultdict(list), []
    for _ in range(2500):
        key = f"k{int(rng.paretovariate(0.4)) % 300}" + rng.choice(["", "\x01", " " * 70])
        row = random_number(rng, kind), rng.choice(["", "a", "b c", "x" * rng.randrange(99)])
        by_key[key].append(row)
        lines.append(separator.join([key, *row]).encode())
    job = {"separator": separator, "memory": "64K", "workers": 2, "split_size": "30K"}
    write("in", text(lines))
    result = run_sync(Job(inputs="in", output="out", aggregate=ALL, reducers=3, **job))
    rows = [line.split(separator) for line in b"".join(parts()).decode().split("\n")[:-1]]
    assert rows == [expected_row(key, by_key[key]) for key in sorted(by_key)]
    assert result.spills and result.map_tasks > 3 and len(parts()) == 3


@pytest.mark.parametrize(
    ("flags", "given", "expected"),
    [
        ("count", b"b\r\n\r\na\tx\r\nb", b"a\t1\nb\t2\n"),
        ("count --mapper cat", b"\na\n\n", b"\t2\na\t1\n"),
        (
            "sum:3 --key-fields 2",
            b"a\tx\t1\n\t\t\na\ty\t 2 \na\tx\t.50\n",
            b"a\tx\t1.50\na\ty\t2\n",
        ),
        ("sum:2 --separator blank", b" a  1\na\t2 \n  \n", b"a 3\n"),
        ("count --sort=-nr --limit 2", b"9\n10\n9\n1\n", b"10\t1\n9\t2\n"),
        ("count --reducer tac", b"a\nb\n", b"b\t1\na\t1\n"),
        ("count", b"", b""),
        (
            "sum:2,last:3 --input-format csv --header",
            b'k;"n;";t\n"a";1;x\na;"2";"y\n""\t"\n"b;";3;\n',
            b'k;"sum(n;)";last(t)\na;3;"y\n""\t"\n"b;";3;\n',
        ),
    ],
)
def test_fields_are_found_as_the_job_divides_them(flags, given, expected):
    assert aiomr("run", "--aggregate", *flags.split(), stdin=given).stdout == expected


def test_a_line_larger_than_the_table_is_kept_whole():
    long = b"k" * 3_000_000
    given = text([b"a\t1", long + b"\t" + long, b"a\t2", long + b"\tb"])
    done = aiomr("run", "--aggregate=first:2,distinct:2", "--memory=1M", stdin=given)
    assert done.stdout == text([b"a\t1\t2", long + b"\t" + long + b"\t2"])


@pytest.mark.parametrize("value", ["n/a", "", "1,5", "nan", "-", "1e", "0x10", "1e99999"])
def test_a_value_that_is_no_number_is_shown(value):
    done = aiomr("run", "--aggregate=max:2", stdin=f"a\t1\na\t{value}\n".encode(), status=1)
    assert f"{value!r} is not a number" in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "settings",
    [
        {"aggregate": "sum"},
        {"aggregate": "total:2"},
        {"aggregate": "count", "sort": "-k2,2n"},
        {"aggregate": "count", "reducers": 0},
        {"limit": 1, "reducers": 0},
        {"shuffle": True, "sort": "-n"},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(SettingsError, match=next(iter(settings))):
        run_sync(Job(inputs=b"a\n", **settings))


@pytest.mark.parametrize("limit", [1, 300, 9000, 99_999])
@pytest.mark.parametrize("sort", ["-k1,1", "-k2,2nr -s", "-k1,1 -u"])
def test_a_limit_gives_the_start_of_the_order(here, sort, limit):
    rng = random.Random(limit)
    write("in", text(b"k%d\t%d" % (rng.randrange(20_000), rng.randrange(9)) for _ in range(60_000)))
    job = {"inputs": "in", "sort": sort, "memory": "1M", "workers": 2, "split_size": "200K"}
    whole = run_sync(Job(output="whole", **job))
    limited = run_sync(Job(output="out", limit=limit, reducers=2, **job))
    assert parts() == [text(parts("whole")[0].splitlines()[:limit])]
    assert limit > 1 or limited.spilled_bytes < whole.spilled_bytes / 10


def test_a_shuffle_follows_its_seed_and_parts_equal_lines(here):
    lines = [b"%d" % (n % 2) * 40 for n in range(220_000)]
    write("in", text(lines))
    one, same, other = (
        aiomr("run", "--input=in", "--shuffle", *flags.split()).stdout
        for flags in ("--seed=1 --workers=1", "--seed=1 --workers=5 --memory=9M", "--seed=2")
    )
    assert one == same != other and sorted(one.splitlines()) == sorted(lines)
    assert 0.24 < one.count(b"0\n1") / len(lines) < 0.26


def test_resumed_maps_are_redone_when_their_place_changes(here):
    write("a", "k\ta\n"), write("b", "k\tb\n")
    job = ["run", "--aggregate=first:2", "--resume", "--output=out", "--reducer=cat ok -"]
    aiomr(*job, "--input", "a", "b", status=1)
    write("ok", "")
    aiomr(*job, "--input", "b", "a")
    assert parts() == [b"k\tb\n"]

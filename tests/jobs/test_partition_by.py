"""A folder for each value."""

import csv
import gzip
import io
import random
import resource
import uuid
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote_to_bytes

import fsspec
import pytest
from support import FAILS_ONCE, aiomr, entries, text, write

from aiostream_mr import Job, run_sync
from aiostream_mr.output import values
from aiostream_mr.output.values_kernel import ValueGroups

pytestmark = pytest.mark.usefixtures("here")
AWKWARD = [
    *(b"", b".", b"..", b"../up", b"/", b"a/b", b"%", b"%2E", b"nul\0", b"_SUCCESS", b".hidden"),
    *(b"\xff", "é".encode(), b"2026-01-02", b"a b", b"*", b"part-00000", b"x" * 255),
]


def written(decode=bytes):
    """Return each folder's parts, joined, by its values."""
    found = defaultdict(bytes)
    for part in sorted(path for path in Path("out").rglob("part-*") if path.is_file()):
        key = tuple(b"" if name == "%" else unquote_to_bytes(name) for name in part.parts[1:-1])
        found[key] += decode(part.read_bytes())
    return found


def by_value(lines, count, separator=b"\t"):
    wanted = defaultdict(bytes)
    for line in lines:
        wanted[tuple((line.split(separator) + [b""] * count)[:count])] += line + b"\n"
    return wanted


@pytest.mark.kernels
@pytest.mark.parametrize("separator", [b"\t", b"::", b""])
@pytest.mark.parametrize("count", [1, 3])
def test_groups_keep_every_line_in_order(separator, count):
    rng, bits = random.Random(count), [b"a", b"b", b"\t", b":", b"::", b" ", b"long" * 300]
    lines = [b"".join(rng.choices(bits, [99] * 6 + [1], k=rng.randrange(7))) for _ in range(1500)]
    found = defaultdict(bytes)
    for key, group in ValueGroups(memoryview(text(lines)), count, separator, False).each():
        found[tuple(key.split(b"\n")[:-1])] += group
    assert found == by_value(lines, count, separator or None)


@pytest.mark.parametrize(("reducers", "count"), [(0, 1), (0, 2), (3, 2)])
def test_any_value_is_a_name_inside_the_output(reducers, count, monkeypatch):
    monkeypatch.setattr(values, "SMALL_FILE_BYTES", 1000)
    rng = random.Random(1)
    lines = [b"\t".join(rng.choices(AWKWARD, k=rng.randrange(1, 4))) for _ in range(2000)]
    write("in", text(lines := [b"first", *lines]))
    result = run_sync(
        Job(inputs="in", output="out", partition_by=count, reducers=reducers, split_size="20K")
    )
    if reducers:
        lines.sort(key=lambda line: (line.split(b"\t")[0], line))
    assert written() == by_value(lines, count)
    assert {"2026-01-02", "é", "a b", "%2E.%2Fup", "_SUCCESS"} <= {*entries("out")}
    assert entries() == ["in", "out"]
    run_sync(Job(inputs="out/**", output="all.txt", reducers=0))
    assert sorted(Path("all.txt").read_bytes().splitlines()) == sorted(lines)
    assert sum(part.stat().st_size for part in result.parts) == len(text(lines))


def test_order_and_header_hold_when_only_some_tasks_have_many_values(monkeypatch):
    monkeypatch.setattr(values, "FEW_VALUES", 5)
    lines = [b"%d\t%d" % (n % (40 if n // 1500 % 2 else 3), n) for n in range(7000)]
    write("in", text([b"key\tn", *lines]))
    run_sync(
        Job(inputs="in", output="out", partition_by=1, reducers=0, header=True, split_size="4K")
    )
    assert written() == {key: b"key\tn\n" + rows for key, rows in by_value(lines, 1).items()}


def test_values_too_long_for_a_name_stay_apart():
    lines = [b"x" * 256, b"x" * 257, "é".encode() * 200, b"/" * 100, b"y" * 3_000_000]
    result = run_sync(Job(inputs=text(lines), output="out", partition_by=1))
    assert sorted(part.read_bytes()[:-1] for part in result.parts) == sorted(lines)


def test_there_may_be_more_values_than_descriptors():
    lines = [b"%d\t%d" % (number % 1500, number) for number in range(4000)]
    aiomr(
        *("run", "--partition-by=1", "--reducers=0", "-o", "out"),
        stdin=text(lines),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert written() == by_value(lines, 1)


@pytest.mark.parametrize(("reducers", "few"), [(0, 99), (3, 99), (0, 1)])
def test_each_value_of_a_csv_has_the_header_once(reducers, few, monkeypatch):
    monkeypatch.setattr(values, "FEW_VALUES", few)

    def as_csv(rows, quoting=csv.QUOTE_MINIMAL):
        csv.writer(
            file := io.StringIO(), delimiter=";", lineterminator="\n", quoting=quoting
        ).writerows(rows)
        return file.getvalue().encode()

    cities, header = ["Oslo", "a;b", "two\nlines", 'say "hi"', "\v"], b"city;n\n"
    rows = [(cities[n % 5], as_csv([[cities[n % 5], n]], n % 2)) for n in range(1000, 3000)]
    write("in.csv", header + b"".join(row for _, row in rows))
    settings = {"header": True, "compress": "gzip", "split_size": "4K", "sort": "-k2,2"}
    run_sync(Job(inputs="in.csv", output="out", partition_by=1, reducers=reducers, **settings))
    assert written(gzip.decompress) == {
        (city.encode(),): header + b"".join(row for its, row in rows if its == city)
        for city in cities
    }


def test_retries_resuming_and_overwriting_count_each_line_once():
    write("in", text(lines := sorted(b"%d\t%d" % (n % 7, n) for n in range(200))))
    words = "run", "in", "-o", "out", "--reducers=2", "--workers=2", "--overwrite"
    aiomr(*words, "--partition-by=2", "--retries=1", "-r", "cat; ! mkdir first")
    assert written() == by_value(lines, 2)
    words += "--partition-by=1", "--resume", "-r", FAILS_ONCE
    aiomr(*words, status=1)
    done = aiomr(*words, "--compress=gzip")
    assert "reused 1 of 2 reduce" in done.stderr
    assert written(gzip.decompress) == by_value(lines, 1)


def test_in_a_job_file_it_goes_with_the_output():
    write("job.toml", 'output = "out"\npartition-by = 1\n[[step]]\n[[step]]\nreducer = "uniq"\n')
    aiomr("run", "--job", "job.toml", write("in", "b\na\nb\n"))
    assert written() == by_value([b"a", b"b"], 1)


def test_the_output_may_be_a_url():
    memory, folder = fsspec.filesystem("memory"), f"/{uuid.uuid4().hex}"
    run_sync(Job(inputs=b"b\t1\n*\t2\n", output=f"memory:/{folder}", partition_by=1, reducers=2))
    assert memory.cat(memory.find(folder)) == {
        f"{folder}/%2A/part-00000": b"*\t2\n",
        f"{folder}/_SUCCESS": b"",
        f"{folder}/b/part-00000": b"b\t1\n",
    }


@pytest.mark.parametrize(
    ("words", "cause"), [([], "needs --output"), (["-o", "a.tsv"], "a.tsv/ for a folder")]
)
def test_it_needs_a_folder(words, cause):
    assert cause in aiomr("run", "--partition-by=1", *words, status=2).stderr
    assert entries() == []

"""A header reaches every split and counts once, and no advice leads to losing it."""

import gzip
import re
from pathlib import Path

import pytest
from input_support import BOM, KIB, MIB, piped, ran, shell
from support import aiomr, entries, write

from aiostream_mr import InputError

pytestmark = pytest.mark.usefixtures("here")

NAMES = b"id\tshop\tsum\n"
ROWS = b"".join(b"%d\tshop%d\t%d\n" % (n, n % 7, n * 7919 % 1009) for n in range(600))
BY_SUM = "sort -t$'\\t' -k3,3n"
HEADERS = {
    "names": NAMES,
    "title": b"Sales in March\n" + NAMES,
    "title and empty row": b"Sales in March\n\n" + NAMES,
    "padded title": b"Sales in March\t\t\n\t\t\n" + NAMES,
    "two titles": b"Sales\nPrinted on 2026-03-01\n\n" + NAMES,
    "empty rows": b"\n\n" + NAMES,
    "underlined": NAMES + b"--\t----\t---\n",
    "comments": b"# made by hand\n# on Monday\n",
    "comments and names": b"# made by hand\n\n" + NAMES,
    "names in a comment": b"##format=4\n#" + NAMES,
    "at signs": b"@HD\tVN:1.6\n@SQ\tSN:chr1\tLN:9\n@PG\tID:a\n",
    "long comments": b"".join(b"##contig=<ID=c%d>\n" % n for n in range(9000)) + b"#" + NAMES,
}
each_header = pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)


def sources(data):
    yield write("in.tsv", data)
    yield write("in.tsv.gz", gzip.compress(BOM + data.replace(b"\n", b"\r\n"), 1))
    with piped(data) as path:
        yield path


@each_header
def test_every_split_starts_with_the_whole_header(header):
    mapper = "cat > seen/$mapreduce_task_partition.$$"
    for source in sources(header + ROWS):
        shell("rm -rf seen; mkdir seen")

        done = ran(source, header=True, mapper=mapper, split_size=3000)

        seen = [Path("seen", name).read_bytes() for name in entries("seen")]
        assert all(split.startswith(header) for split in seen)
        assert b"".join(split.removeprefix(header) for split in seen) == ROWS
        assert done.map_tasks > 2


@each_header
def test_a_sort_keeps_the_header_on_top_once(header):
    for source in sources(header + ROWS):
        done = ran(source, header=True, sort="-k3,3n", split_size=3000, reducers=2)
        assert done.output == header + shell(BY_SUM, ROWS)


@pytest.mark.parametrize("mapper", ["cat", "cut -f2", "sort", "sort -r", "tail -n +4"])
def test_what_a_mapper_prints_for_the_header_counts_once(mapper):
    data = HEADERS["title and empty row"] + ROWS
    for source in sources(data):
        done = ran(source, header=True, mapper=mapper, reducer="sort", split_size=3000)
        assert done.output == shell(f"{mapper} | sort", data)
        assert done.map_tasks > 2


def test_a_row_that_looks_like_the_header_is_kept():
    data = NAMES + (ROWS + NAMES) * 3
    done = ran(write("in.tsv", data), header=True, mapper="cat", reducers=0, split_size=1000)
    assert done.output == data


def test_a_mapper_may_fail_on_a_header_with_no_rows():
    mapper = "awk '{ print } END { exit NR < 2 }'"
    done = ran(write("in", NAMES + ROWS), header=True, mapper=mapper, reducers=0, split_size=3000)
    assert done.output == NAMES + ROWS and done.map_tasks > 1


def test_counters_and_side_files_are_those_of_the_real_tasks():
    mapper = (
        "cat; echo reporter:counter:mine,tasks,1 >&2; "
        'touch "${mapreduce_task_output_dir#file:}/side-$$"'
    )

    done = ran(write("in", NAMES + ROWS), header=True, mapper=mapper, split_size=2000)

    side_files = [name for name in entries("out") if name.startswith("side-")]
    assert done.counters["mine"]["tasks"] == len(side_files) == done.map_tasks > 2


@pytest.mark.parametrize("mapper", [None, "cat"])
def test_files_with_one_header_show_it_once(mapper):
    files = {"a": NAMES + ROWS, "b": b"", "c": NAMES, "d.gz": gzip.compress(NAMES + ROWS)}
    for name, content in files.items():
        write(f"in/{name}", content)

    done = ran("in", header=True, mapper=mapper, reducers=0, split_size=3000)

    assert done.output == NAMES + ROWS * 2


def test_each_file_brings_its_own_header_to_the_mapper():
    write("in/a", "x\ty\n" + "1\t2\n" * 500)
    write("in/b", "y\tx\n" + "2\t1\n" * 500)
    mapper = """awk 'NR == 1 { x = $1 == "x" ? 1 : 2; next } { print $x }'"""

    assert ran("in", header=True, mapper=mapper, split_size=700).output == b"1\n" * 1000


def test_rows_are_not_put_under_another_files_header():
    write("in/a", "x\ty\n1\t2\n")
    write("in/b", "y\tx\n2\t1\n")
    with pytest.raises(InputError, match="in/b: its header differs from that of in/a"):
        ran("in", header=True)


def test_a_reducer_with_no_mapper_gets_only_rows():
    done = ran(write("in", NAMES + ROWS), header=True, reducer="sort", split_size=3000)
    assert done.output == shell("sort", ROWS)


@pytest.mark.parametrize("data", [NAMES, NAMES.rstrip()])
def test_a_header_with_no_rows_is_kept(data):
    assert ran(write("in", data), header=True, sort="-k3,3n").output == NAMES


@pytest.mark.parametrize("compress", [None, "gzip"])
def test_the_parts_of_a_sort_are_read_back_as_one_table(compress):
    first = ran(write("in", NAMES + ROWS), header=True, reducers=3, compress=compress)
    Path("out").rename("sorted")
    naming = "awk 'NR == 1 { name = $3; next } { print name }'"

    assert len(first.parts) == 3
    assert ran("sorted", header=True, sort="-k3,3n").output == NAMES + shell(BY_SUM, ROWS)
    assert ran("sorted", header=True, mapper=naming).output == b"sum\n" * 600


def large(block):
    return block * (8 * MIB // len(block) + 9)


WIDE_ROWS = b"".join(b"%d\tshop%d\t%s\n" % (n, n % 7, b"9" * 200) for n in range(300))
READS = b"".join(b"@r%d\n%b\n+\n%b\n" % (n, b"ACGT" * 50, b"@+FG" * 50) for n in range(99))
# The top of a file, what it goes on with, the mapper, and the flag that a notice should name.
KEPT_WHOLE = {
    "header": (NAMES, WIDE_ROWS, "wc -l", "add --header"),
    "comments": (b"# by hand\n", WIDE_ROWS, "wc -l", "add --header"),
    "document": (b"[\n", b' {"a": "%b"},\n' % (b"x" * 200), "wc -l", "--record-start"),
    "first line": (b"", WIDE_ROWS, "tail -n +2 | wc -l", "add --header"),
    "every third": (b"", WIDE_ROWS, "awk 'NR % 3 == 1' | wc -l", "add --record-lines 3"),
}


@pytest.mark.parametrize(("top", "block", "mapper", "flag"), KEPT_WHOLE.values(), ids=KEPT_WHOLE)
def test_a_large_input_that_stays_whole_is_explained(top, block, mapper, flag):
    data = top + large(block)
    for source in write("in", data), data:
        done = ran(source, mapper=mapper)

        (notice,) = done.notices
        assert notice.startswith("one mapper reads all of") and flag in notice
        assert done.output == shell(mapper, data)


def test_the_notice_comes_before_the_mapper_runs_unless_all_is_quiet():
    write("in", NAMES + large(WIDE_ROWS))
    words = "run", "--input", "in", "--workers", 3, "--mapper", "echo mapping >&2; wc -l"

    assert re.search(r"(?s)one mapper reads all of in.*mapping", aiomr(*words).stderr)
    assert "one mapper" not in aiomr(*words, "--quiet").stderr


def test_nothing_is_said_where_nothing_is_lost():
    write("small", NAMES + WIDE_ROWS * 9)
    write("large", NAMES + large(WIDE_ROWS))

    assert ran("small", mapper="wc -l").notices == []
    for settings in {"workers": 1}, {"header": True}, {"split_size": None}, {"split_size": "3M"}:
        assert ran("large", mapper="wc -l", **settings).notices == []
    assert ran(["large"] * 3, mapper="wc -l").notices == []


def slow_summary(name, mapper):
    """Keep most workers idle for long enough to earn a hint."""
    words = "--input", name, "--output", "out", "--workers", 8, "--mapper", f"{mapper}; sleep 1.5"
    return aiomr("run", *words).stderr


@pytest.mark.parametrize(
    ("data", "mapper", "is_safe"),
    [
        (WIDE_ROWS, "wc -l", True),
        (NAMES + WIDE_ROWS, "wc -l", False),
        (WIDE_ROWS, "tail -n +2 | wc -l", False),
        (b"[\n" + b" 1,\n" * KIB + b" 1\n]\n", "wc -l", False),
    ],
    ids=["rows", "header", "positions", "document"],
)
def test_the_summary_suggests_smaller_splits_only_where_they_are_safe(data, mapper, is_safe):
    write("in", data)
    log = slow_summary("in", mapper)
    assert "done in" in log
    assert ("--split-size" in log) == is_safe


def test_the_split_size_that_the_summary_suggests_keeps_reads_whole():
    write("in.fq", READS)
    mapper = "awk 'NR % 4 == 2 { print length }'"

    hint = re.search(r"--split-size (\w+)", slow_summary("in.fq", mapper))

    assert hint
    done = ran("in.fq", mapper=mapper, split_size=hint[1])
    assert done.output == b"200\n" * 99 and done.map_tasks > 1


def test_check_finds_no_fault_with_cuts_that_the_job_would_not_make():
    write("in.fq", READS)
    write("in.tsv", NAMES + ROWS)
    for words in (
        ("in.fq", "--mapper", "awk 'NR % 4 == 2'"),
        ("in.tsv", "--mapper", "tail -n +2"),
        ("in.tsv", "--mapper", "cut -f2", "--header"),
    ):
        assert b"--split-size" not in aiomr("check", "--input", *words).stdout


def test_the_advice_of_check_on_a_lost_header_gives_the_right_result():
    write("in.tsv", NAMES + ROWS)
    words = "--input", "in.tsv", "--mapper", "tail -n +2", "--reducer", "wc -l"

    advice = aiomr("check", *words, "--split-size", 2000, status=1).stdout.decode()

    assert "--split-size none" in advice and "--header" in advice
    for cure in ("--split-size", "none"), ("--split-size", 2000, "--header"):
        aiomr("check", *words, *cure)
        assert aiomr("run", *words, *cure).stdout.split() == [b"600"]


@pytest.mark.parametrize(
    "names, rows",
    [
        (b"name,city,\n", b"ann,paris,red\nbob,rome,blue\ncat,oslo,green\n"),
        (b"city,colour\n", b"ann,paris,red\nbob,rome,blue\ncat,oslo,green\n"),
        (b"#tag\tuses\n", b"#bar\t4\n#foo\t3\n"),
        (b"#tag,user\n", b"#bar,ann\n#foo,bob\n"),
        (b"@user\ttext\n", b"@ann\thello\n@bob\thi there\n@cy\tyes\n"),
        (b"# tag\n", b"#art\n#zoo\n"),
        (b"#source\tcensus\n#licence\tfree\n#name\tcity\n", b"ann\tRome\nzed\tParis\n"),
        (b"##fileformat=VCFv4.2\n#CHROM\tPOS\n", b""),
        pytest.param(b"@HD\tVN:1\tSO:x\n" + b"@SQ\tSN:a\tLN:9\n" * 400, b"r\t0\ta\t1\n", id="sam"),
        (b"#tag\tuses\n", b"#bar\t4\n#foo\t3\nnone\t9\nother\t2\n"),
    ],
)
def test_first_rows_that_resemble_a_header_are_kept(names, rows):
    assert ran(write("in.txt", names + rows), header=True, reducer="cat").output == rows

import gzip
import os
import re
import signal
import subprocess

import pytest
from support import AIOMR, SUM, WORDS, aiomr, entries, wait_until, write

pytestmark = pytest.mark.usefixtures("here")

ROWS = "".join(f"k{n % 7}\t{n * n % 101}\n" for n in range(60))
MAX = "awk '!($1 in m) || $2 > m[$1] {m[$1] = $2} END {for (k in m) print k \"\\t\" m[k]}'"
MEAN = "awk '{s[$1] += $2; n[$1]++} END {for (k in s) print k \"\\t\" s[k] / n[k]}'"
TALLY = "awk '{s[$1] += $2} END {for (k in s) print k \"\\t\" s[k]}'"
FIRST = "awk '!seen[$1]++'"
SKIP = "tail -n +2"
CUT = "--split-size", "1M"  # Otherwise a mapper that goes by positions keeps its file whole.


def check(*words, found=(), **options):
    """Run a check, and require exactly these findings."""
    report = aiomr("check", *words, status=int(bool(found)), **options).stdout.decode()
    assert re.findall(r"^(.*): +FOUND", report, re.MULTILINE) == list(found), report
    return report


@pytest.mark.parametrize(
    "job",
    [
        ["--mapper", WORDS, "--combiner", SUM, "--reducer", SUM],
        ["--combiner", MAX, "--reducer", MAX, "--reducers", "auto"],
        ["--mapper", "cut -f1", "--reducer", "uniq -c"],
        ["--mapper", TALLY, "--reducer", SUM, "--compress", "gzip"],
        ["--mapper", SKIP, "--header", "--reducer", SUM],
        ["--reducer", FIRST, "--sort=-k1,1 -k2,2n"],
    ],
)
def test_sound_jobs_pass(job):
    assert "--reducers auto is safe" in check(*job, stdin=ROWS.encode())


@pytest.mark.parametrize("dash", ["--", "-"])
@pytest.mark.parametrize(
    ("job", "finding", "example"),
    [
        ({"mapper": SKIP, "reducer": "cat"}, "other splits", "k2\t92"),
        ({"mapper": SKIP, "combiner": MAX, "reducer": "cat"}, "combiner", "does not run"),
        ({"mapper": "cat", "reducer": FIRST}, "value order", "for key k0"),
        ({"mapper": "cat", "combiner": MEAN, "reducer": MEAN}, "combiner", "over other splits"),
        ({"mapper": "awk 'NR == 1 && $2 {exit 3} 1'"}, "other splits", "status 3"),
        ({"mapper": "od -An -N8 -tx8 /dev/urandom"}, "same run twice", "cannot be judged"),
    ],
)
def test_a_dependence_is_put_down_to_its_cause(dash, job, finding, example):
    write("in", ROWS)
    found = [finding]
    if job.get("combiner") == MAX:
        found.insert(0, "other splits")
    words = [
        word for flag, value in {"input": "in", **job}.items() for word in (dash + flag, value)
    ]
    assert example in check(*words, *(CUT if dash == "--" else ()), found=found)


def test_a_combiner_that_cannot_run_twice():
    negate = "awk '{print $1 \"\\t\" ($2 < 0 ? 0 : -$2)}'"
    job = ["--combiner", negate, "--reducer", "tr -d -"]
    assert "runs twice" in check(*job, stdin=ROWS.encode(), found=["combiner"])


def test_value_order_is_tried_behind_a_mapper_that_aggregates():
    report = check("--mapper", TALLY, "--reducer", SUM, stdin=ROWS.encode())
    assert re.search("value order: +ok", report)


def test_sequence_files_are_sampled():
    write("in", ROWS)
    output = ["-output", "seq", "-outputformat", "SequenceFileOutputFormat"]
    aiomr("streaming", "-input", "in", "-mapper", "cat", *output)
    job = ["-input", "seq", "-inputformat", "SequenceFileAsTextInputFormat", "-mapper", "cat"]
    assert "60 records" in check(*job, "-combiner", SUM, "-reducer", SUM)


def test_settings_that_protect_a_job_are_not_findings():
    write("in", ROWS)
    job = ["--input", "in", "--mapper", SKIP, "--split-size", "none", "--reducer", "wc -l"]
    assert "--reducers auto is not safe" in check(*job)
    check(*job, "--reducers", "auto", found=["several reducers"])
    hadoop = ["-input", "in", "-mapper", "cat", "-reducer", "wc -l"]
    check(*hadoop, "-numReduceTasks", 3, found=["several reducers"])


def test_a_mapper_that_keeps_its_file_whole_is_not_a_finding():
    write("in", ROWS)
    job = ["--input", "in", "--mapper", "tail -n +2"]
    assert "settings rule out" in check(*job)
    check(*job, *CUT, found=["other splits"])


def test_packed_files_are_tried():
    write("in/a.csv", ROWS), write("in/b.csv", ROWS)
    check("--input", "in", "--mapper", SKIP, "--pack-files", found=["packed files"])


def test_the_sample_is_bounded_and_tasks_see_real_names():
    for number in range(20):
        write(f"in/{number:02}.gz", gzip.compress((ROWS * 50).encode("utf-16")))
    mapper = 'basename "$mapreduce_map_input_file" >> names; grep ^k'
    job = ["--input", "in", "--encoding", "utf-16", "--mapper", mapper, "--reducers", 0]
    assert "80 records from the start of 8 of 20 files" in check(*job, "--sample", 80)
    with open("names") as names:
        assert {"00.gz", "19.gz"} < set(names.read().split())


def test_endless_input_ends():
    done = subprocess.run(["bash", "-c", 'yes | "$@" check', "-", *AIOMR], capture_output=True)
    assert b"2,000 records" in done.stdout and b"too small" in done.stdout


def test_records_of_several_lines_stay_whole():
    mapper = "--mapper", "awk -v RS= '{print $1, $2}'"
    assert "9 records" in check("--record-delimiter", r"\n\n", *mapper, stdin=b"a\nb\n\n" * 9)
    assert "9 records" in check("--record-start", "a", *mapper, stdin=b"a\nb\n\n" * 9)


@pytest.mark.parametrize("dash", ["--", "-"])
def test_nothing_is_written(dash):
    write("in", ROWS), write("out/part-00000", "kept")
    check(f"{dash}input", "in", f"{dash}output", "out", "--tmp-dir", "tmp")
    assert (entries("out"), entries("tmp")) == (["part-00000"], [])


def test_a_signal_leaves_nothing():
    write("in", ROWS)
    job = ["--input", "in", "--mapper", "touch started; sleep 60", "--tmp-dir", "tmp"]
    with subprocess.Popen([*AIOMR, "check", *job]) as process:
        wait_until(lambda: os.path.exists("started"))
        process.terminate()
    assert (process.returncode, entries("tmp")) == (-signal.SIGTERM, [])


def test_examples_stay_text():
    report = check("--mapper", SKIP, *CUT, stdin=b"\x1b[2J\xff\n" * 4, found=["other splits"])
    assert "\\x1b[2J\\xff" in report


def test_errors_are_the_usual_ones():
    done = aiomr("check", "--mapper", "exit 4", stdin=b"a\n", status=1)
    assert "status 4" in done.stderr and not done.stdout
    assert "--sample must be" in aiomr("check", "--sample", "x", status=2).stderr


def test_a_missing_separator_is_named_as_the_cause(here):
    write("in", "".join(f"key{n % 3};{n}\n" for n in range(300)))
    total = "awk -F';' '{n[$1] += $2} END {for (k in n) print k, n[k]}' | sort"
    for reducer, is_the_cause in [(total, True), ("wc -l", False)]:
        said = aiomr("check", "in", "-r", reducer, "--reducers=auto", status=1).stdout.decode()
        assert ("try --separator ';'" in said) == is_the_cause

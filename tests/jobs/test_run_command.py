"""`aiomr run`, as users type it."""

import gzip
import os
import subprocess
import sys

import pytest
from support import AIOMR, aiomr, entries, parts, text, write

pytestmark = pytest.mark.usefixtures("here")
NUMBERS = text(b"%d" % number for number in range(50_000))


def run(*words, **options):
    return aiomr("run", *words, **options)


def test_stdin_to_stdout():
    done = run("--mapper", r"tr -s ' ' '\n'", "--reducer", "uniq -c", stdin=b"b a\r\nb")
    assert done.stdout.split() == [b"1", b"a", b"2", b"b"]
    assert done.stderr == ""


def test_the_output_holds_only_parts_and_success():
    write("in", "b\na\nc\n")
    run("--input", "in", "--output", "a/b/out", "--reducers", "5", "--compress", "gzip")
    assert entries() == ["a", "in"]
    assert entries("a/b/out") == ["_SUCCESS", *(f"part-0000{n}.gz" for n in range(3))]
    assert list(map(gzip.decompress, parts("a/b/out"))) == [b"a\n", b"b\n", b"c\n"]


def test_a_reducer_runs_once_on_no_records():
    assert run("--reducer", "wc -l", "--reducers", "3").stdout.strip() == b"0"


@pytest.mark.parametrize("source", ["in", "in.gz", "/dev/stdin"])
def test_map_only_output_is_in_input_order_whichever_task_ends_first(source):
    write("in", NUMBERS)
    write("in.gz", gzip.compress(NUMBERS))
    mapper = "sleep 0.0$((9 - mapreduce_task_partition % 10)); cat"
    flags = "--input", source, "--mapper", mapper, "--reducers=0", "--split-size=20K", "--workers=4"
    assert run(*flags, stdin=NUMBERS).stdout == NUMBERS
    run(*flags, "--output", "out", stdin=NUMBERS)
    assert b"".join(parts()) == NUMBERS and len(parts()) > 10


def test_a_header_starts_every_split_and_counts_once():
    write("in.csv", b"name\n" + NUMBERS)
    flags = "--input", "in.csv", "--header", "--split-size", "50K"
    assert run(*flags, "--mapper", "head -1 | tee -a firsts").stdout == b"name\n"
    with open("firsts") as file:
        firsts = file.read().split()
    assert set(firsts) == {"name"} and len(firsts) > 5
    assert run(*flags, "--reducers", "0").stdout == b"name\n" + NUMBERS
    assert run(*flags, "--reducer", "sort -n").stdout == NUMBERS


def test_delimiters_and_encodings():
    assert run("--record-delimiter", r"\0", stdin=b"b\r\0a").stdout == b"a\nb\r\n"
    assert run("--encoding", "utf-16", stdin="é\r\na".encode("utf-16")).stdout.decode() == "a\né\n"
    assert run("--sort", "-k2,2nr", "--separator", ",", stdin=b"a,9\nb,10").stdout == b"b,10\na,9\n"


def test_tasks_know_who_they_are(here):
    write("in", "x\n")
    mapper = 'echo "$map_input_file $mapreduce_task_partition $mapreduce_task_ismap $A"'
    mapper += '; echo "unbuffered=$PYTHONUNBUFFERED"'
    done = run("--input", "in", "--mapper", mapper, "--env", "A=b c", env={"PYTHONUNBUFFERED": "1"})
    assert done.stdout.decode() == f"file:{here}/in 0 true b c\nunbuffered=\n"


def test_running_tasks_never_share_a_slot():
    mapper = "mkdir slot$AIOMR_SLOT && sleep 0.03 && rmdir slot$AIOMR_SLOT && echo $AIOMR_SLOT"
    done = run("--mapper", mapper, "--workers=3", "--split-size=20K", stdin=NUMBERS)
    assert set(done.stdout.split()) == {b"0", b"1", b"2"}


def test_shipped_scripts_find_each_other_and_the_launch_folder():
    write("src/map.py", f"#!{sys.executable}\nimport lib\nprint(lib.WORD, open('here').read())")
    write("other/lib.py", "WORD = 'shipped'")
    write("lib.py", "WORD = 'shadowed'")
    write("here", "linked")
    done = run("--mapper", "map.py", "--file", "src/map.py", "other/lib.py")
    assert done.stdout == b"shipped linked\n"
    assert not os.access("src/map.py", os.X_OK)


def test_side_files_reach_the_output():
    run("--mapper", 'echo hi > "${mapreduce_task_output_dir#file:}/side"', "--output", "out")
    assert entries("out") == ["_SUCCESS", "part-00000", "side"]


def test_counters_add_up_and_other_stderr_is_labelled_bounded_text():
    mapper = r"""awk '{print "reporter:counter:g,n,2"; print "\033[31m" $0}' >&2"""
    done = run("--mapper", mapper, "--split-size=200K", stdin=NUMBERS)
    assert "n=100000" in done.stderr and "[map-00000] \\x1b[31m0\n" in done.stderr
    assert "left out" in done.stderr and done.stderr.count("\n") < 20_000


def test_a_closed_stdout_ends_the_job_quietly():
    write("in", NUMBERS * 10)
    command = [*AIOMR, "run", "--input", "in", "--reducer", "cat"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"0\n"
        job.stdout.close()
        assert job.stderr.read() == b""
    assert job.returncode == 141


@pytest.mark.parametrize("memory", ["64M", "2G"])
def test_long_records(memory):
    lines = [b"b" * 40_000_000, b"a\1\t" + b"x" * 9_000_000, b"c", b"a"]
    done = run("--mapper", "cat", "--memory", memory, stdin=text(lines))
    assert done.stdout == text(sorted(lines))


def test_an_endless_record_is_refused():
    assert "256 MiB" in run("--mapper", "cat /dev/zero", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--input missing", 1, "missing: no such file"),
        ("--input cut.gz --mapper cat", 1, "cut.gz at offset"),
        ("--input wide", 1, "--encoding utf-16"),
        ("--input .", 1, "**"),
        ("--input in --output folder", 1, "folder already exists"),
        ("--input in --output in/out", 1, "Not a directory"),
        ("--input in --reducer false", 1, "reduce-00000 failed"),
        ("--input in --mapper false|cat", 1, "stage 1"),
        ("--input in --mapper nonesuch", 2, "'nonesuch' was not found"),
        ("--input in --file nonesuch", 2, "nonesuch"),
        ("--input in --header --pack-files", 2, "--pack-files"),
        ("--input in --reducers 0 --reducer cat", 2, "--reducers 0"),
        ("--input in --reducers 2 --reducer cat --sort=-k2n", 2, "scatter"),
        ("--input in --reducers many", 2, "--reducers"),
        ("--input in --memory lots", 2, "--memory"),
        ("--input in --workers 0", 2, "--workers"),
        ("--input in --compress rar", 2, "rar"),
        ("--input in --tmp-dir in", 2, "--tmp-dir"),
        ("--inptu in", 2, "--inptu"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(flags, status, cause):
    write("in", NUMBERS)
    write("cut.gz", gzip.compress(NUMBERS)[:-20])
    write("wide", "a\n".encode("utf-16"))
    write("folder/kept", "")
    before = entries()
    assert cause in run("--output", "new/out", *flags.split(), status=status).stderr
    assert entries() == before


def test_paths_above_the_launch_folder_work_beside_shipped_files():
    write("src/map.sh", "cat ../../data word")
    write("data", "above\n")
    write("src/lib/word", "shipped\n")
    write("src/bin/in", "")
    words = "run", "--input=in", "--file=../lib/word", "--mapper=sh ../map.sh", "--resume"
    assert aiomr(*words, cwd="src/bin").stdout == b"above\nshipped\n"
    assert entries("src") == ["bin", "lib", "map.sh"]


def test_a_function_named_without_its_prefix_gets_a_hint():
    assert "write py:job.py:words" in aiomr("run", "-m", "job.py:words", status=2).stderr

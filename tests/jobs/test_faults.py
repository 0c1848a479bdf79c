"""Retries, timeouts, speculation, skipped records, and what a failure says."""

import gzip
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import AIOMR, aiomr, entries, parts, text, write

pytestmark = pytest.mark.usefixtures("here")
LINES = [b"%05d" % number for number in range(20_000)]
DATA = text(LINES)
SIDE = '"${mapreduce_task_output_dir#file:}/$mapreduce_task_attempt_id"'
FIRST_FAILS = "echo reporter:counter:g,attempts,1 >&2; cat; [[ $mapreduce_task_attempt_id != *_0 ]]"
PICKY = 'awk \'/^(00007|12345|19999)$/ {print "cannot take " $0 > "/dev/stderr"; exit 3} 1\''
GOOD = text(line for line in LINES if line not in (b"00007", b"12345", b"19999"))


def run(*words, **options):
    return aiomr("run", *words, **options)


def streaming(*words, **options):
    write("in", DATA)
    return aiomr("streaming", "-input", "in", "-output", "out", *words, **options)


def test_only_a_successful_attempts_records_counters_and_files_count():
    program = f"touch {SIDE}; {FIRST_FAILS}"
    flags = "--mapper", program, "--reducer", program, "--split-size=60000", "--output=out"
    done = run(*flags, "--retries=1", stdin=DATA)
    assert parts() == [DATA] and "attempts=3" in done.stderr
    assert [name[-2:] for name in entries("out") if name.startswith("attempt")] == ["_1"] * 3


@pytest.mark.parametrize("stage", [["--reducer"], ["--reducers=0", "--mapper"]])
def test_a_retry_writes_nothing_to_stdout_twice(stage):
    assert run(*stage, FIRST_FAILS, "--retries=2", "--split-size=20K", stdin=DATA).stdout == DATA


def test_retries_run_out():
    run("--mapper", "echo >> tries; false", "--retries=2", status=1)
    assert Path("tries").read_text() == "\n" * 3


def test_hadoops_maxattempts_is_for_one_phase():
    flaky = f"bash -c '{FIRST_FAILS}'"
    attempts = "-Dmapred.map.max.attempts=2"
    assert (
        "_r_000000_0" in streaming(attempts, "-mapper", flaky, "-reducer", flaky, status=1).stderr
    )
    streaming(attempts, "-mapper", flaky)
    assert parts() == [DATA.replace(b"\n", b"\t\n")]


def test_a_silent_task_times_out_and_one_that_reports_does_not():
    assert "timed out" in run("--mapper", "sleep 60", "--timeout=0.2", status=1).stderr
    assert (
        "timed out"
        in streaming("-Dmapred.task.timeout=200", "-mapper", "sleep 60", status=1).stderr
    )
    reports = "for i in {1..12}; do echo reporter:status:busy >&2; sleep 0.1; done; echo ok"
    assert run("--mapper", reports, "--timeout=1").stdout == b"ok\n"


def test_waiting_on_our_own_backpressure_is_not_silence():
    command = [*AIOMR, "run", "--mapper=cat", "--reducer=cat", "--timeout=1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdin.write(b"a\n")
        job.stdin.flush()
        time.sleep(1.8)
        job.stdin.write(DATA * 40)
        job.stdin.close()
        job.stdout.read(1)
        time.sleep(1.5)
        assert len(job.stdout.read()) == len(DATA) * 40 + 1
    assert job.returncode == 0


@pytest.mark.parametrize("phase", ["m", "r"])
def test_a_second_attempt_overtakes_a_straggler(phase):
    program = "cat; echo reporter:counter:g,n,1 >&2; "
    program += f"[[ $mapreduce_task_attempt_id != *_{phase}_000000_0 ]] || sleep 600"
    flags = "--mapper", program, "--reducer", program, "--split-size=60000", "--reducers=2"
    done = run(*flags, "--workers=2", "--speculate", stdin=DATA)
    assert done.stdout == DATA and "n=4" in done.stderr and "second attempt" in done.stderr


def test_ok_exit_codes():
    assert run("--mapper", "cat; exit 3", "--ok-exit-codes", "2,3", stdin=b"a\n").stdout == b"a\n"
    run("--mapper", "cat; exit 4", "--ok-exit-codes", "2,3", status=1)


@pytest.mark.parametrize("source", ["in", "in.gz", "/dev/stdin"])
def test_bad_records_are_set_aside_and_counted(source):
    write("in", DATA)
    write("in.gz", gzip.compress(DATA))
    flags = "--input", source, "--mapper", PICKY, "--split-size=70K", "--output=out"
    assert "allows" in run(*flags, "--skip-bad-records=2", stdin=DATA, status=1).stderr
    assert "skipped records=3" in run(*flags, "--skip-bad-records=3", stdin=DATA).stderr
    assert parts() == [GOOD] and entries("out") == ["_SUCCESS", "part-00000"]
    assert Path("out.skipped").read_bytes() == b"00007\n12345\n19999\n"


def test_the_header_goes_with_every_search_for_bad_records():
    mapper = f"read header && [[ $header = h ]] && {PICKY}"
    done = run("--mapper", mapper, "--header", "--skip-bad-records=9", stdin=b"h\n" + DATA)
    assert done.stdout == GOOD


def test_skipping_does_not_hide_a_mapper_that_always_fails():
    run("--mapper", "false", "--skip-bad-records=9", "--output=out", stdin=b"a\nb\n", status=1)
    assert entries() == []


def test_hadoops_skip_property():
    done = streaming("-Dmapreduce.map.skip.maxrecords=5", "-mapper", PICKY)
    assert parts() == [GOOD.replace(b"\n", b"\t\n")] and "Map skipped records=3" in done.stderr
    assert Path("out.skipped").read_bytes() == b"00007\n12345\n19999\n"


@pytest.mark.parametrize(
    "flags",
    [
        ["run", "--input=it's in", "--split-size=20K", "--mapper", "./task\n# two lines"],
        ["run", "--input=in.gz", "--split-size=20K", "--mapper=./task", "--output=out"],
        ["run", "--input=it's in", "--reducers=5", "--reducer=./task", "--output=out"],
        [
            "streaming",
            "-input",
            "it's in",
            "-output",
            "out",
            "-reducer",
            "task",
            "-numReduceTasks",
            "3",
        ],
    ],
)
def test_a_failure_fits_a_screen_and_its_replay_runs_that_task_alone(flags):
    write("it's in", DATA)
    write("in.gz", gzip.compress(DATA))
    write(
        "task",
        "#!/bin/bash\nname=seen.$RUN.$mapreduce_task_partition; cat > $name\n"
        "if grep -q 12345$ $name; then seq 100 >&2; exit 3; fi",
    )
    log = aiomr(*flags, env={"RUN": "first"}, status=1).stderr
    report = log[log.index("failed: the") :].splitlines()
    assert len(report) < 30 and "status 3" in report[0] and "    100" in report

    (replay,) = (line for line in report if "--replay" in line)
    again = subprocess.run(
        ["bash", "-c", f"export RUN=again; {replay}"], cwd="/", capture_output=True
    )
    (seen,) = Path().glob("seen.again.*")
    assert again.returncode == 1 and b"status 3" in again.stderr
    assert seen.read_bytes() == Path(seen.name.replace("again", "first")).read_bytes()
    assert not Path("out").exists()


def test_the_first_cause_is_reported_rather_than_the_broken_pipe():
    write("map.py", "import sys\nsys.stdin.readline()\nraise KeyError('the cause')")
    write("in", DATA * 30)
    log = run("--input=in", "--mapper", f"cat | {sys.executable} map.py | cat", status=1).stderr
    assert "status 1 in stage 2" in log and "the cause" in log and "Broken" not in log


@pytest.mark.parametrize(
    ("script", "status", "cause"),
    [
        ("#!/usr/bin/env nonesuch\n", 2, "the interpreter nonesuch"),
        ("#!/bin/sh\r\ncat\r\n", 2, "ends in CR"),
        ("import sys\nprint(1)\n", 1, "no #! line"),
    ],
)
def test_a_script_that_cannot_run_says_why(script, status, cause):
    write("job.py", script)
    assert cause in run("--mapper", "touch ran", "--reducer", "job.py", status=status).stderr
    assert Path("ran").exists() == (status == 1)

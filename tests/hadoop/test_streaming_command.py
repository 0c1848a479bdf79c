"""`aiomr streaming` as a process: its log, statuses, environment and cache."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import aiomr, entries, parts, wait_until, write


@pytest.fixture(autouse=True)
def _input(here):
    write("in.txt", "b\na\n")


def streaming(*words, **options):
    return aiomr("streaming", "-input", "in.txt", "-output", "out", *words, **options)


def test_the_log_is_hadoops():
    write("m.sh", "echo reporter:counter:G,n,2 >&2; printf 'hi\\033[0m\\n' >&2; cat")
    log = streaming("-mapper", "sh m.sh").stderr
    record = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} INFO [\w.]+: "
    assert all(re.match(f"{record}|\t", line) for line in log.splitlines())
    assert re.search(r"Running job: job_\d+_\d{4}\n", log)
    assert "[map-00000] hi\\x1b[0m\n" in log and "\tG\n\t\tn=2\n" in log
    assert f"Counters: {log.count(chr(9) * 2)}\n" in log
    assert log.endswith("Output directory: out\n")


def test_run_takes_hadoops_flags_too():
    aiomr("run", "-input", "in.txt", "-mapper", "cat", "-output", "out")
    assert parts() == [b"a\t\nb\t\n"]


def test_exit_statuses():
    assert "nowhere" in streaming("-input", "nowhere", status=5).stderr
    assert "nowhere" in streaming("-file", "nowhere", status=1).stderr
    assert "-frob" in streaming("-frob", status=1).stderr
    os.mkdir("out")
    assert "already exists" in streaming(status=5).stderr
    assert b"KeyFieldBasedPartitioner" in aiomr("streaming", "-info").stdout


def test_a_failure_names_the_attempt_and_runs_the_shipped_debug_script():
    write("lib/debug.sh", '#!/bin/sh\necho "saw $(cat "$2") from $5"; grep -c my.name "$4"\n')
    log = streaming(
        *("-mapper", "cat", "-reducer", "sh -c 'echo oops >&2; exit 3'", "-Dmy.name=x"),
        *("-files", "lib/debug.sh", "-reducedebug", "./debug.sh", "-mapdebug", "echo wrong"),
        status=1,
    ).stderr
    assert re.search(r"Task Id : attempt_\d+_\d+_r_000000_0, Status : FAILED\n.*status 3", log)
    assert "[reducedebug] saw oops from sh -c" in log and "[reducedebug] 1\n" in log
    assert "[mapdebug]" not in log and "] wrong" not in log and entries() == ["in.txt", "lib"]


def test_a_background_job_outlives_the_command(here):
    mapper = "timeout 20 sh -c 'until test -e go; do sleep 0.02; done; cat'"
    done = streaming("-background", "-mapper", mapper, env={"TMPDIR": str(here)})
    pid, log = re.fullmatch(r"Process id: (\d+)\nLog file: (.+)\n", done.stdout.decode()).groups()
    assert os.getsid(int(pid)) == int(pid) and not os.path.exists("out")
    write("go", "")
    wait_until(lambda: "Output directory" in Path(log).read_text())
    assert parts() == [b"a\t\nb\t\n"]
    assert "already exists" in streaming("-background", status=5).stderr


def test_variables_keep_their_spaces_and_their_phase():
    streaming(
        *("-cmdenv", "A=one two B=3", "-Dmapred.child.env=P=child", "-Dmy.p=v"),
        *("-D", "mapreduce.reduce.env=X=1,2,P=$X:r"),
        *("-mapper", "sh -c 'echo $A/$B/$P/$my_p'", "-reducer", "sh -c 'cat; echo $P'"),
    )
    assert parts() == [b"one two B=3//child/v\t\n1,2:r\t\n"]


def test_a_pipeline_runs_every_stage_and_fails_with_any():
    streaming("-mapper", "false | cat", status=1)
    streaming("-mapper", "tr a-z A-Z | sed s/^/$/")
    assert parts() == [b"$A\t\n$B\t\n"]


def test_shipped_names_win_and_the_users_files_are_unchanged():
    for name in "x", "s/x", "s/y", "s/z", "s/t.jar", "lib/own":
        write(name, f"{name}\n")
    shutil.make_archive("s", "tar", "s")
    before = entries()
    streaming(
        *("-files", "s/x", "-files", "s/y#why", "-cacheFile", "s/z", "-file", "s/t.jar"),
        *("-archives", "s.tar", "-numReduceTasks", "0"),
        *("-mapper", "cat x why z lib/t.jar lib/own s.tar/y"),
    )
    assert parts()[0].split() == b"s/x s/y s/z s/t.jar lib/own s/y".split()
    assert entries() == sorted([*before, "out"]) and Path("x").read_text() == "x\n"
    assert entries("lib") == ["own"]

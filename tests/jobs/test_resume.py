"""--resume reuses finished work, and never work that a change has made stale."""

import gzip
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support import AIOMR, aiomr, entries, in_order, parts, text, wait_until, write

from aiostream_mr.errors import SettingsError
from aiostream_mr.recovery.resume.state import State

LINES = [b"%03d\t%d" % (n * 7 % 100, n) for n in range(300)]
# Empty folders are not watched, so tests can steer the scripts with them unnoticed.
MAP = """import os, sys, time
from functools import reduce
import helper  # Unlike reduce.py
open("maps.log", "a").write("x")
while os.path.exists("hold") and os.environ["map_input_file"].endswith("c"):
    time.sleep(0.01)
sys.stdout.write(sys.stdin.read().replace("\\t", helper.TAB + os.environ.get("FLAVOUR", "")))
print("reporter:counter:test,maps,1", file=sys.stderr)
"""
REDUCE = """import os, sys
open("reduces.log", "a").write("x")
sys.stdout.write(sys.stdin.read())
sys.exit(os.path.exists("fail-" + os.environ["mapreduce_task_partition"]))
"""
MAPPER, REDUCER = f"{sys.executable} -S map.py", f"{sys.executable} -S reduce.py"
JOB = ["run", "--input", "in", "--output", "out", "--resume", "--workers", 1]
SCRIPTS = [*JOB, "--mapper", MAPPER, "--reducer", REDUCER]
HADOOP = ["-input", "in", "-output", "out", "-mapper", MAPPER, "-file", "map.py", "--resume"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate("abc"):
        write(f"in/{name}", text(LINES[number::3]))
    write("map.py", MAP)
    write("reduce.py", REDUCE)
    write("helper.py", "TAB = '\\t'\n")
    os.mkdir("fail-0")


def ran(kind):
    """Return how many tasks have run since the last call."""
    log = Path(f"{kind}.log")
    count = len(log.read_text()) if log.exists() else 0
    log.unlink(missing_ok=True)
    return count


def states(folder="."):
    return list(Path(folder).glob(".aiomr-resume-*"))


def fail(*words, **options):
    """Leave the map phase done, and clear the way for the next run."""
    done = aiomr(*words, status=1, **options)
    ran("maps"), ran("reduces")
    os.rmdir("fail-0")
    return done


def append(name, content="\n# More.\n"):
    write(name, Path(name).read_text() + content)


@pytest.mark.parametrize(
    ("shown", "applies_to", "parent_mode", "is_accepted"),
    [
        ({stat.ST_MODE: 0o777}, "all", 0o777, True),
        ({stat.ST_UID: 65534}, "all", 0o755, True),
        ({stat.ST_MODE: 0o777}, "folders", 0o777, False),
        ({stat.ST_UID: 65534}, "folders", 0o777, False),
        ({stat.ST_UID: 65534}, "all", 0o1777, False),
    ],
)
def test_state_must_be_as_private_as_its_file_system_allows(
    tmp_path, monkeypatch, shown, applies_to, parent_mode, is_accepted
):
    def fstat(descriptor, real=os.fstat):
        status = real(descriptor)
        if applies_to == "folders" and not stat.S_ISDIR(status.st_mode):
            return status
        return os.stat_result(shown.get(field, value) for field, value in enumerate(status))

    tmp_path.chmod(parent_mode)
    before = entries()
    monkeypatch.setattr(os, "fstat", fstat)
    if is_accepted:
        State(str(tmp_path / "state")).close()
        assert entries() == before
    else:
        with pytest.raises(SettingsError, match="not private"):
            State(str(tmp_path / "state"))


def test_a_fixed_reducer_keeps_the_maps_and_success_removes_the_state():
    shipped = ["--file", "map.py", "--file", "reduce.py"]
    write("run.sh", "aiomr run --reducer reduce.py")
    fail(*SCRIPTS, *shipped)
    assert [state.stat().st_mode & 0o777 for state in states()] == [0o700]
    append("reduce.py")
    append("map.py", "")
    others = ["--reducers", 3, "--compress", "gzip", "--memory", "1M", "--retries", 1]
    done = aiomr(*SCRIPTS, *shipped, *others, env={"UNRELATED": "1"})
    assert ran("maps") == 0 and "reused 3 of 3 map tasks" in done.stderr
    assert b"".join(map(gzip.decompress, parts())) == in_order(LINES)
    assert re.search(r"maps\W+3", done.stderr) and not states()


@pytest.mark.parametrize(
    ("words", "env"),
    [
        ([], {"FLAVOUR": "x"}),
        ([], {"LC_COLLATE": "POSIX"}),
        (["--env", "ANY=1"], {}),
        (["--key-fields", 2], {}),
        (["--combiner", "cat"], {}),
    ],
)
def test_a_changed_setting_redoes_the_maps(words, env):
    fail(*SCRIPTS)
    aiomr(*SCRIPTS, *words, env=env)
    assert ran("maps") == 3


@pytest.mark.parametrize("use", ["if 0: import reduce", "name = 'reduce.py'"])
def test_a_reducer_that_the_mapper_reaches_counts_for_it(use):
    append("helper.py", use + "\n")
    fail(*SCRIPTS)
    append("reduce.py")
    aiomr(*SCRIPTS)
    assert ran("maps") == 3


def test_only_changed_inputs_are_mapped_again():
    fail(*SCRIPTS)
    before = os.stat("in/b")
    write("in/b", Path("in/b").read_bytes().replace(b"1", b"2"))
    os.utime("in/b", ns=(before.st_atime_ns, before.st_mtime_ns))
    write("in/0", "new\t1\n")
    aiomr(*SCRIPTS)
    lines = [line for path in Path("in").iterdir() for line in path.read_bytes().splitlines()]
    assert ran("maps") == 2 and parts() == [in_order(lines)]


@pytest.mark.parametrize(
    ("damaged", "maps", "reduces"),
    [(None, 0, 1), ("reduce-*/part", 0, 2), ("map-*/0", 1, 3), ("map-*/manifest", 1, 3)],
)
def test_finished_parts_are_reused_and_damage_is_redone(damaged, maps, reduces):
    os.rename("fail-0", "fail-2")
    aiomr(*SCRIPTS, "--reducers", 3, "--memory", "16K", status=1)
    ran("maps"), ran("reduces"), os.rmdir("fail-2")
    if damaged:
        victim = next(states()[0].glob(damaged))
        victim.write_bytes(victim.read_bytes()[:-9] + b"#" * 9)
    aiomr(*SCRIPTS, "--reducers", 3)
    assert (ran("maps"), ran("reduces")) == (maps, reduces)
    assert b"".join(parts()) == in_order(LINES)


def test_a_killed_job_holds_its_state_alone_and_resumes():
    os.rename("fail-0", "hold")
    with subprocess.Popen([*AIOMR, *map(str, SCRIPTS)], stderr=subprocess.DEVNULL) as engine:
        try:
            wait_until(lambda: len(list(Path().glob(".aiomr-resume-*/map-*"))) == 2)
            assert "another job is using" in aiomr(*SCRIPTS, status=2).stderr
        finally:
            engine.kill()
    wait_until(lambda: not list(Path().glob(".aiomr-job*")))
    os.rmdir("hold")
    assert "reused 2 of 3 map tasks" in aiomr(*SCRIPTS).stderr
    assert parts() == [in_order(LINES)] and not states()


def test_stdin_resumes_by_content_and_stdout_is_whole():
    job = ["run", "--mapper", MAPPER, "--reducer", REDUCER, "--resume", "--tmp-dir", "t"]
    fail(*job, "--split-size", 1000, stdin=text(LINES))
    lines = [*LINES[:-1], b"last\t0"]
    done = aiomr(*job, "--split-size", 1000, stdin=text(lines))
    assert ran("maps") == 1 and "reused 2 of 3" in done.stderr
    assert done.stdout == in_order(lines) and not entries("t")


@pytest.mark.parametrize(("name", "pack"), [("big", bytes), ("big.gz", gzip.compress)])
def test_splits_do_not_depend_on_workers_or_other_inputs(name, pack):
    write(f"in/{name}", pack(text(os.urandom(50).hex().encode() for _ in range(1000)) * 100))
    job = [*JOB, "--mapper", "wc -l"]
    aiomr(*job, "--reducer", "false", status=1)
    write("in/0", "new\n" * 100_000)
    assert "reused 6 of 7 map" in aiomr(*job, "--workers", 3).stderr
    assert sum(map(int, parts()[0].split())) == 200_300


def test_a_map_only_job_keeps_parts_and_side_files():
    write(
        "side.sh",
        'name=${map_input_file##*/}; echo $name > "${mapreduce_task_output_dir#file:}/$name"\n'
        "cat; [ $name != c ] || [ ! -e fail-0 ]",
    )
    job = [*JOB, "--mapper", "sh side.sh", "--reducers", 0]
    fail(*job)
    assert "reused 2 of 3 map" in aiomr(*job).stderr
    assert parts() == [text(LINES[number::3]) for number in range(3)]
    assert [Path("out", name).read_text() for name in "abc"] == ["a\n", "b\n", "c\n"]


def test_tasks_that_skipped_records_run_again():
    job = [*JOB, "--mapper", "awk '$2 == 5 {exit 1} 1'", "--skip-bad-records", 1]
    aiomr(*job, "--reducer", "false", status=1)
    done = aiomr(*job)
    assert "reused 2 of 3 map" in done.stderr and "skipped: 1" in done.stderr


def test_state_does_not_pile_up():
    aiomr(*JOB, "--mapper", "false", status=1)
    assert not states()
    for number in range(3):
        os.rename(min(Path("in").iterdir()), f"in/z{number}")
        aiomr(*JOB, "--mapper", f"cat # {number}", "--reducer", "false", status=1)
    assert len(list(states()[0].glob("map-*"))) == 3


@pytest.mark.parametrize(
    ("setting", "redone"),
    [
        ("mapreduce.task.timeout=90000", 0),
        ("mapreduce.output.textoutputformat.separator=\t", 0),
        ("my.own=1", 3),
        ("mapreduce.job.reduces=2", 3),
    ],
)
def test_hadoop_properties_count_unless_they_cannot_matter(setting, redone):
    job = [*HADOOP, "-file", "reduce.py", "-reducer"]
    aiomr("streaming", *job, REDUCER, status=1)
    ran("maps"), os.rmdir("fail-0"), append("reduce.py")
    done = aiomr("streaming", "-D", setting, *job, REDUCER + " fixed")
    assert ran("maps") == redone and "Map input records=300" in done.stderr
    assert sorted(b"".join(parts()).splitlines()) == sorted(LINES) and not states()


def test_a_job_without_resume_loads_none_of_it():
    done = aiomr("run", "--input", "in", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "engine.context" in done.stderr and "recovery.resume" not in done.stderr

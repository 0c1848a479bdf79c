"""--cache maps only what is new, and its result is always that of a fresh run."""

import gzip
import os
import random
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import AIOMR, aiomr, entries, parts, wait_until, write

from aiostream_mr import Job, Notice, SettingsError, TaskFinished, run_sync
from aiostream_mr.recovery.resume import state, tree

PYTHON = f"{sys.executable} -SB"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in "abc":
        write(tmp_path / f"project/logs/{name}.log", f"k\t{name}\n{name}\t1\n")
    monkeypatch.chdir(tmp_path / "project")


def daily(**fields):
    usual = {"inputs": "logs", "output": "out", "cache": "cache", "mapper": "cat"}
    return Job(**usual | fields, overwrite=True)


def mapped(job):
    """Run a job, and return how many map tasks really ran, and the notices."""
    events = []
    run_sync(job, on_event=events.append)
    finished = [event for event in events if isinstance(event, TaskFinished)]
    notices = "\n".join(event.text for event in events if isinstance(event, Notice))
    return sum(e.task.phase == "map" and not e.reused for e in finished), notices


def append(name, content="\n"):
    write(name, (Path(name).read_text() if os.path.exists(name) else "") + content)


@pytest.mark.parametrize(
    ("mapper", "fields", "counted", "ignored"),
    [
        ("cat", {}, ["notes", "deep/new", "cache/mine"], [".git/index", "__pycache__/x", "r.sh"]),
        ("cat", {}, ["env/lib/python3/site-packages/new/x.py"], ["node_modules/pkg/index.js"]),
        ("cat # x\n: require pkg", {}, ["node_modules/pkg/index.js"], ["env/bin/activate"]),
        ("cat; : $(pwd)/../table", {}, ["../table"], ["../other"]),
        ("cat; : ../ref/*", {}, ["../ref/new"], []),
        ("cat; : $T", {"env": {"T": "../table"}}, ["../table"], []),
        ("cat", {"files": ["../table", "r.sh"]}, ["../table"], ["r.sh"]),
        ("tee -a seen; echo >> ../table", {}, [], ["seen", "../table"]),
        ("cat; : logs/a.log", {}, ["logs/a.log"], []),
        ('cat; : "$(dirname $map_input_file)/a.log"', {}, ["logs/a.log"], []),
        ("cat; : logs", {}, ["logs/new"], []),
        ("cat; : r.sh", {}, ["r.sh"], []),
        (f"{PYTHON} ../tools/map.py", {}, ["../tools/lib/near.py", "../table"], ["../other"]),
        ("sh m.sh", {"depends": ["../ref"]}, ["../ref/x", "m.sh"], ["notes", "r.sh"]),
    ],
)
def test_a_changed_file_redoes_the_maps_unless_they_cannot_use_it(mapper, fields, counted, ignored):
    for name in "notes", "../table", "../other", "../ref/x", "node_modules/pkg/index.js":
        write(name, "")
    write("env/pyvenv.cfg", ""), write("r.sh", "cat"), write("m.sh", "cat")
    write("../tools/map.py", "from lib import near")
    write("../tools/lib/near.py", f"open({os.path.abspath('../table')!r})")
    job = daily(mapper=mapper, reducer="sh r.sh", **fields)
    mapped(job)
    for name in ignored:
        append(name)
    write("notes", Path("notes").read_text())  # Only touched.
    assert mapped(job)[0] == 0
    for name in counted:
        append(name)
        count, said = mapped(job)
        assert count >= 3 and os.path.basename(name.removesuffix("/x.py")) in said


MAP = """import os, sys
sys.path.insert(0, "li" + "b")
from tags import TAG
extra = [open(n).read() for n in ("look" + "up", "../outside", "link") if os.path.exists(n)]
for line in sys.stdin:
    print(line.strip(), TAG, *extra, *sorted(os.listdir("ex" + "tra")), sep="")
"""


@pytest.mark.parametrize(
    ("seed", "fields"),
    [
        (1, {"reducer": "sh r.sh", "reducers": 2}),
        (2, {"pack_files": True, "split_size": 8300, "sort": "-s -k1,1"}),
        (3, {"header": True, "aggregate": "count,first:2,last:2"}),
        (4, {"reducers": 0, "split_size": 20}),
    ],
)
def test_one_change_between_runs_gives_the_result_of_a_fresh_run(seed, fields, monkeypatch):
    rng = random.Random(seed)

    def word():
        return f"{rng.randrange(10**4):04}"

    def rows():
        return "".join(f"k{rng.randrange(3)}\t{word()}\n" for _ in range(3))

    def log():
        return rng.choice(sorted(Path("logs").glob("*.log")))

    def rewrite(path, content):
        """Keep the size and the modification time."""
        before = os.stat(path)
        write(path, content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def relink():
        Path("link").unlink(missing_ok=True)
        os.symlink(write(f"../targets/{word()}", word()).resolve(), "link")

    def set_tag():
        write("lib/tags.py", f"import os; TAG = '{word()}' + os.environ.get('FLAVOUR', '')")

    head = "key\tvalue\n" * ("header" in fields)
    for path in Path("logs").iterdir():
        write(path, head + rows())
    write("map.py", MAP), write("lookup", word()), write("extra/0", ""), write("r.sh", "cat")
    relink(), set_tag()
    changes = [
        lambda: write(f"logs/{word()}.log", head + rows()),
        lambda: write(f"logs/z{word()}.gz", gzip.compress((head + rows()).encode())),
        lambda: log().unlink(),
        lambda: log().rename(f"logs/{word()}.log"),
        lambda: append(log(), rows()),
        lambda: rewrite(path := log(), head + rows() * (path.read_text().count("\n") // 3)),
        lambda: rewrite("lookup", word()),
        lambda: write("../outside", word()),
        lambda: os.rename("extra/0", f"extra/{word()}"),
        lambda: write("r.sh", f"sed s/k/{word()}/"),
        lambda: monkeypatch.setenv("FLAVOUR", word()),
        lambda: write(rng.choice(sorted(Path("cache").glob("*/map-*/*"))), word()),
        relink,
        set_tag,
    ]
    job, saved = daily(mapper=f"{PYTHON} map.py", **fields), 0
    mapped(job)
    for change in rng.sample(changes, 9):
        change()
        saved -= mapped(job)[0]
        saved += mapped(replace(job, cache=None, output="../fresh"))[0]
        assert b"".join(parts()) == b"".join(parts("../fresh")), changes.index(change)
    assert saved > 0


def test_a_mapper_that_reads_the_last_output_is_redone():
    job = daily(inputs="logs/a.log", mapper="cat; (cat out/* 2>/dev/null || :) | wc -l")
    assert [(mapped(job)[0], parts()[0][:1]) for _ in range(2)] == [(1, b"0"), (1, b"3")]
    shutil.rmtree("out")
    assert mapped(job)[0] == 1 and parts()[0][:1] == b"0"


def test_a_file_that_changed_as_the_job_ran_counts_even_once_it_is_changed_back():
    write("table", "old\n")
    job = daily(inputs="logs/a.log", mapper="cp ../ne''w ta''ble 2>/dev/null; cat ta''ble")
    write("../new", "new\n")
    mapped(job)
    os.unlink("../new"), write("table", "old\n")
    assert mapped(job)[0] == 1 and parts() == [b"old\n"]


def test_another_program_on_the_path_counts(monkeypatch):
    for name in "one", "two":
        write(f"{name}/tool", f"#!/bin/sh\necho {name}").chmod(0o755)
    for name in "one", "two":
        monkeypatch.setenv("PATH", f"{os.path.abspath(name)}:{os.environ['PATH']}")
        mapped(daily(inputs="logs/a.log", mapper="tool"))
        assert parts() == [f"{name}\n".encode()]


def test_a_days_own_files_do_not_count_on_later_days():
    for day, log in enumerate(["2> 0.txt", "2>&1 | tee 1.txt", "2> 2.txt"]):
        write(f"logs/{day}.log", f"{day}\n")
        write("job.toml", f'cache = "."\nmapper = "cat"\nreducer = "head -{day + 1}"')
        flags = f"--job job.toml logs/[{day}a-c].log -o outs/{day} --report {day}.json"
        subprocess.run(f"{shlex.join(AIOMR)} run {flags} {log}", shell=True, check=True)
        assert not day or "reused 3 of 4 map" in Path(f"{day}.txt").read_text()
    assert parts("outs/2") == [b"2\na\t1\nb\t1\n"]


def test_a_script_may_hold_both_the_job_and_its_function():
    script = """from aiostream_mr import Job, run_sync
def first(line):
    yield line[0], 1
if __name__ == "__main__":
    job = Job(inputs="logs", output="out", overwrite=True, cache="cache", mapper=first)
    run_sync(job, on_event=lambda event: print(getattr(event, "text", "")))
    print(len(open("out/part-00000").readlines()))"""
    argv = [sys.executable, write("job.py", script)]
    subprocess.run(argv, check=True, capture_output=True)
    write("logs/d.log", "d\n")
    said = subprocess.check_output(argv, text=True)
    assert "reused 3 of 4 map" in said and said.endswith("7\n")


def test_each_step_of_a_chain_maps_only_what_is_new():
    write("2.sh", "tr a-z A-Z")
    chain = [
        Job(inputs="logs", mapper="cut -f1", reducers=0, cache="cache"),
        Job(mapper="sh 2.sh", reducer="uniq", output="out", overwrite=True),
    ]
    assert [mapped(chain)[0] for _ in range(2)] == [6, 0]
    write("logs/d.log", "d\n"), os.unlink("logs/a.log")
    assert mapped(chain)[0] == 2 and parts() == [b"B\nC\nD\nK\n"]
    write("2.sh", "cat")
    assert mapped(chain)[0] == 3 and parts() == [b"b\nc\nd\nk\n"]


def test_jobs_share_a_cache_and_drop_only_their_own_old_work():
    mine = [write("../cache/notes", "x"), write("../cache/aiomr-cache-mine/owner", "x")]
    one, two = daily(cache="../cache"), daily(cache="../cache", mapper="tac", output="../two")
    assert [mapped(job)[0] for job in (one, two, one, two)] == [3, 3, 0, 0]
    os.unlink("logs/a.log")
    mapped(replace(one, mapper="sort")), mapped(two)
    assert len(entries("../cache")) == 4 and len(list(Path("../cache").glob("*/map-*"))) == 4
    assert all(path.read_text() == "x" for path in mine)


def test_a_second_run_at_once_and_the_removal_of_the_cache_harm_neither():
    mapped(daily())
    expected = parts()
    waits = "mkdir ../began; while [ -d ../be''gan ]; do sleep 0.01; done; cat"
    words = ["run", "logs", "--cache=cache", "-m", "cat", "-r", waits, "--memory=16K"]
    with subprocess.Popen([*AIOMR, *words], stdout=subprocess.PIPE) as first:
        try:
            wait_until(Path("../began").exists)
            assert "does without" in mapped(daily())[1] and parts() == expected
            shutil.rmtree("cache")
            assert mapped(daily())[0] == 3
        finally:
            os.rmdir("../began")
        assert [first.communicate()[0]] == expected and first.returncode == 0
    assert mapped(daily())[0] == 0 and parts() == expected


def test_a_cache_that_is_removed_between_tasks_is_not_missed():
    removing = "until rm -rf cache; do :; done"  # The task before may still be writing there.
    mapper = f"grep -q z $(echo ${{map_input_file#file:}}) && {removing}; cat"
    job = daily(mapper=mapper, workers=1)
    mapped(job)
    write("logs/z", "z\n")
    assert "cannot keep finished work" in mapped(job)[1] and parts()[0].count(b"\n") == 7


def test_work_of_another_version_is_redone(monkeypatch):
    mapped(daily())
    monkeypatch.setattr(state, "__version__", "other")
    assert mapped(daily())[0] == 3


def test_a_folder_too_large_to_watch_needs_depends(monkeypatch):
    monkeypatch.setattr(tree, "MOST_FILES", 9)
    for number in range(10):
        write(f"many/{number}", "")
    assert all("--depends" in mapped(daily())[1] for _ in range(2))
    assert [mapped(daily(depends=[]))[0] for _ in range(2)] == [3, 0]


def test_hadoops_flags_take_a_cache():
    words = "streaming -input logs -output out -mapper cat --cache c --overwrite --depends logs/b*"
    aiomr(*words.split())
    write("logs/d.log", "d\n")
    assert "reused 3 of 4 map" in aiomr(*words.split()).stderr


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"cache": "logs/a.log"}, "it is a file"),
        ({"cache": "out/cache"}, "outside the output"),
        ({"cache": "s3://bucket/cache"}, "on this machine"),
        ({"cache": "logs/cache", "inputs": "logs/**"}, "is in the cache"),
        ({"depends": ["absent"]}, "--depends absent: no such file"),
    ],
)
def test_a_bad_setting_is_named(fields, problem):
    with pytest.raises(SettingsError, match=problem):
        run_sync(daily(**fields))
    assert not os.path.exists("out")

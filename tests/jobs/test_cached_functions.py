"""Kept work follows all that a pickled callable uses, and no more of the script that holds it."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import parts, write

SCRIPT = """import os, sys
from pathlib import Path
import helper
from aiostream_mr import Job, run_sync

LOGS, OUT = "logs", "out"
GLOBAL = "global-old"

def mapper_for(closed, given):
    def mapper(line):
        import late
        named = [open(name).read().strip() for name in ("../named", "b.log")]
        seen = helper.tag(), late.TAG, os.environ["FLAVOUR"], given.read_text(), *named
        yield line, "body-old", closed, GLOBAL, *seen
    return mapper

mapper = mapper_for(sys.argv[1], Path(sys.argv[2]))
job = Job(inputs=[LOGS, "b.log"], output=OUT, overwrite=True, cache="cache", mapper=mapper)
run_sync(job, on_event=lambda event: print(getattr(event, "text", "")))
print(open("out/part-00000").read())
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    write(tmp_path / "project/logs/a.log", "a\n")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("FLAVOUR", "variable-old")
    write("b.log", "input-old\n")
    write("../named", "named-old"), write("../given", "given-old")


def launch(script, closed="closure-old"):
    return subprocess.check_output([sys.executable, "-B", script, closed, "../given"], text=True)


@pytest.mark.parametrize("home", [".", "../tools"])
def test_a_scripts_function_is_reused_until_something_that_it_uses_changes(home, monkeypatch):
    script = write(f"{home}/job.py", SCRIPT)
    write(f"{home}/helper.py", "def tag(): return 'helper-old'")
    write(f"{home}/late.py", "TAG = 'late-old'")
    launch(script)
    assert "reused 2 of 2 map" in launch(script)
    write("logs/c.log", "c\n")
    assert "reused 2 of 3 map" in launch(script)

    def is_fresh(word):
        return all(f"{word}-new".encode() in line for line in parts()[0].splitlines())

    files = {"named": "../named", "given": "../given", "input": "b.log"}
    files |= {"body": script, "global": script}
    files |= {name: f"{home}/{name}.py" for name in ("helper", "late")}
    for word, file in files.items():
        write(file, Path(file).read_text().replace(f"{word}-old", f"{word}-new"))
        launch(script)
        assert is_fresh(word), word
    monkeypatch.setenv("FLAVOUR", "variable-new")
    launch(script)
    assert is_fresh("variable")
    launch(script, "closure-new")
    assert is_fresh("closure")


def test_a_function_that_reads_the_last_output_is_redone():
    script = """import os
from aiostream_mr import Job, run_sync
OUT = "out"
def mapper(line):
    return str(os.path.exists(OUT))
run_sync(Job(inputs="logs/a.log", output=OUT, overwrite=True, cache="cache", mapper=mapper))"""
    write("job.py", script)
    for expected in b"False\n", b"True\n":
        launch("job.py")
        assert parts() == [expected]


@pytest.mark.parametrize("reducers", [0, 1])
def test_another_output_format_redoes_the_parts(reducers):
    script = f"""import sys
from aiostream_mr import Job, run_sync
run_sync(Job(inputs="logs/a.log", output="out", overwrite=True, cache="cache", reducers={reducers},
             mapper=lambda line: [{{"k": line}}], output_format=sys.argv[1]))"""
    write("job.py", script)
    text, bson = b'{"k": "a"}\n', b"\x0e\0\0\0\x02k\0\x02\0\0\0a\0\0"
    for name, expected in ("text", text), ("bson", bson), ("text", text):
        launch("job.py", name)
        assert parts() == [expected]

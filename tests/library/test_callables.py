"""Callables reach their workers with the values that they see in the host."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import parts, write

from aiostream_mr import Job, SettingsError

pytestmark = pytest.mark.usefixtures("here")


def host(code, **env):
    write("host.py", code)
    argv = [sys.executable, "-B", "host.py"]
    done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | env, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_modules_are_imported_only_when_a_value_needs_it():
    write("settings.py", "SCALE = 1\nMISSING = object()\ndef ok(x=MISSING): return x is MISSING")
    write(
        "app.py",
        "import functools, settings\nopen('imports', 'a').write('a')\nLEAST = 0\n"
        "@functools.cache\ndef fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
        "def keep(line):\n    if int(line) >= LEAST and settings.ok():\n"
        "        yield 'k', fib(int(line)) * settings.SCALE",
    )
    code = """
import sqlite3, app, settings
from aiostream_mr import Job, run_sync
open('imports', 'a').write('h')
DB, MORE = sqlite3.connect(':memory:'), 0
def total(key, values):
    yield key, DB.execute('select ? + ?', (sum(values), MORE)).fetchone()[0]
if __name__ == '__main__':
    job = Job(inputs=b'5\\n6\\n7\\n', mapper=app.keep, reducer='cat')
    app.LEAST, settings.SCALE, MORE = 6, 10, 1
    run_sync(job, isolated=True)
    print(open('imports').read(), flush=True)
    run_sync(Job(inputs=b'5\\n6\\n7\\n', mapper=app.keep, reducer=total))
"""
    assert host(code) == "k\t130\nk\t80\nah\nk\t211\n"


def test_settings_of_the_standard_library_reach_the_worker():
    code = """
import csv, decimal, sys
from aiostream_mr import Job, run_sync
decimal.getcontext().prec = 3
csv.field_size_limit(10**6)
sys.set_int_max_str_digits(0)
def third(line):
    yield decimal.Decimal(line) / 3, csv.field_size_limit(), len(str(10**5000))
run_sync(Job(inputs=b'1\\n', mapper=third))
"""
    assert host(code) == "0.333\t1000000\t5001\n"


def test_changes_beside_what_cannot_be_pickled_reach_the_worker():
    write("settings.py", "import threading\nF = str.lower\nPOOL = {'n': 1, 'l': threading.Lock()}")
    code = """
import settings, threading
from aiostream_mr import Job, run_sync
class Client:
    def __init__(self): self.lock, self.options = threading.Lock(), {'n': 1}
CONF, CLIENT = {'n': 1, 'lock': threading.Lock()}, Client()
def show(line):
    yield f"{settings.F(line)} {settings.POOL['n']} {CONF['n']} {CLIENT.options['n']}"
if __name__ == '__main__':
    settings.F = lambda text: text.upper()
    settings.POOL['n'], CONF['n'], CLIENT.options['n'] = 2, 3, 4
    run_sync(Job(inputs=b'a\\n', mapper=show))
"""
    assert host(code) == "A 2 3 4\n"


def test_what_cannot_be_sent_is_refused_when_the_job_is_made():
    lock = threading.Lock()
    with pytest.raises(SettingsError, match=r"mapper: .*lock.*__init__"):
        Job(mapper=lambda line: lock)


def test_the_recipe_follows_code_and_values_and_nothing_else():
    write("helper.py", "WORDS = {'a', 'b', 'c'}")
    code = """
import dataclasses, enum, helper
from aiostream_mr.functions.pickling import snapshot_of
Color = enum.Enum('Color', 'RED GREEN')
@dataclasses.dataclass
class Rule:
    words: set
    def __call__(self, line):
        return line in {'x', 'y', 'z'} or (line in self.words, Color.RED, helper.WORDS, 1)
def show(rule):
    snapshot = snapshot_of(rule, 'mapper', True)
    print(snapshot.digest, *snapshot.files)
show(Rule({'p', 'q', 'r'}))
show(Rule({'p', 'q', 's'}))
helper.WORDS.add('d')
show(Rule({'p', 'q', 's'}))
"""
    first = host(code, PYTHONHASHSEED="1").splitlines()
    assert len(set(first)) == 3
    assert [Path(file).name for file in first[0].split()[1:]] == ["helper.py", "host.py"]
    assert host(f"\n\nunused = 1{code}", PYTHONHASHSEED="2").splitlines() == first
    assert not {*host(code.replace("WORDS, 1", "WORDS, 2")).splitlines()} & {*first}


def test_a_job_runs_from_notebook_cells(monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", os.path.abspath("ipython"))
    cells = [
        "from aiostream_mr import Job, run, run_sync\nleast = 1",
        "def words(line):\n    yield from ((w, 1) for w in line.split() if len(w) >= least)",
        "class Total:\n    def __call__(self, key, values):\n        yield key, sum(values)",
        "job = dict(inputs=b'a bb a bb', mapper=words, reducer=Total)",
        "await run(Job(output='out', **job))",
        "least = 2\nrun_sync(Job(output='again', **job))",
    ]
    host(
        "from nbclient import execute\nfrom nbformat.v4 import new_code_cell, new_notebook\n"
        f"execute(new_notebook(cells=list(map(new_code_cell, {cells!r}))))",
        PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    )
    assert parts() + parts("again") == [b"a\t2\nbb\t2\n", b"bb\t2\n"]

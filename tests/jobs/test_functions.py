"""Python functions as mappers, combiners and reducers."""

import itertools
import pickle
import random
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from support import aiomr, parts, text, write

from aiostream_mr import Job, run
from aiostream_mr.errors import BadRecord
from aiostream_mr.functions.emit_kernel import Emitter
from aiostream_mr.functions.records import Text
from aiostream_mr.functions.stages_kernel import Reducing

pytestmark = pytest.mark.usefixtures("here")

COUNT = """
def words(line):
    for word in line.split():
        yield word, 1

def total(key, values):
    yield key, sum(map(int, values))
"""
SCRIPT = f"import asyncio\nfrom aiostream_mr import Job, run\n{COUNT}\n"
START = "asyncio.run(run(Job(inputs='in', output='out', mapper=words, reducer=total)))\n"


def python(*words):
    write("in", "b a b\n")
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=60)


def emitted(results, separator=b"\t", key_items=1, fields_per_item=1):
    output = bytearray()
    emitter = Emitter(output.extend, Text(separator, key_items, fields_per_item))
    emitter.emit_all(results)
    emitter.flush()
    return output


@pytest.mark.kernels
@pytest.mark.parametrize("separator", ["\t", "::", "§"])
def test_records_are_their_fields_joined(separator):
    rng = random.Random(1)
    items = [
        "",
        "a",
        "é",
        "語",
        "😀",
        "\udcff",
        "\r",
        "\0",
        1,
        1.0,
        True,
        None,
        -7,
        10**30,
        "x" * 300,
    ]
    records = [tuple(rng.choices(items, k=rng.randrange(5))) for _ in range(3000)]
    records[1000:1000] = [("k", "y" * 70_000), ("k", f"a{separator}b")]
    lines = [separator.join(map(str, record)) for record in records]
    expected = [line.encode("utf-8", "surrogateescape") for line in lines]
    for results in (records, lines, expected):
        assert emitted(iter(results), separator.encode()) == text(expected)


@pytest.mark.kernels
def test_other_results():
    record = date(2020, 1, 2), {"é": (1.5, None, b"\t"), 2: [True]}
    assert emitted([record]).decode() == '2020-01-02\t{"é": [1.5, null, "\\t"], "2": [true]}\n'
    assert emitted(None) == b""
    assert emitted("one line") == b"one line\n"
    assert emitted(((b"\xff", 1), ("b", 2))) == b"\xff\t1\nb\t2\n"
    assert emitted([("a\tb", 1)], fields_per_item=2) == b"a\tb\t1\n"


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("results", "options", "problem"),
    [
        ([("a", "b\n")], {}, "newline"),
        (["a\n"], {}, "newline"),
        ([b"a\nb"], {}, "newline"),
        ([("a\tb", 1)], {}, "separator"),
        ([("a", "b\tc", 1)], {"key_items": 2}, "separator"),
        ([("a:", 1)], {"separator": b"::"}, "separator"),
        ([(1.5, 1)], {"separator": b"."}, "separator"),
        ([["a", 1]], {}, "not a tuple"),
        (("a", "1"), {}, "returned a tuple"),
        (["a", "1"], {}, "returned a list"),
        ([("a", {1})], {}, "type set"),
        ({"a": 1}, {}, "returned a dict"),
    ],
)
def test_a_record_that_would_read_back_wrongly_is_refused(results, options, problem):
    with pytest.raises(BadRecord, match=problem):
        emitted(results, **options)


@pytest.mark.kernels
@pytest.mark.parametrize("separator", ["\t", "::"])
@pytest.mark.parametrize("fields", [1, 2])
@pytest.mark.parametrize("wanted", [0, 2, None])
def test_groups_match_groupby_however_much_is_read(separator, fields, wanted):
    rng = random.Random(2)
    pieces = ["a", "é", ":", separator, separator]
    lines = sorted("".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(600))
    blocks = (text(map(str.encode, lines[at : at + 7])) for at in range(0, len(lines), 7))
    groups = []
    Reducing(blocks, separator.encode(), fields).run(
        lambda key, values: (key, list(itertools.islice(values, wanted))), groups.append
    )
    rows = (line.split(separator) for line in lines)
    assert groups == [
        (separator.join(key), [separator.join(row[fields:]) for row in group][:wanted])
        for key, group in itertools.groupby(rows, lambda row: row[:fields])
    ]


@pytest.mark.kernels
def test_values_kept_past_their_key_raise():
    kept = []
    Reducing(iter([b"a\t1\nb\t2\n"]), b"\t", 1).run(lambda key, values: values, kept.append)
    with pytest.raises(RuntimeError, match="earlier key"):
        list(kept[0])


@pytest.mark.parametrize("home", ["lib.count", "lib/count.py"])
def test_word_count_keeps_any_bytes(home):
    write("lib/count.py", COUNT)
    stages = [f"--mapper=py:{home}:words", f"--combiner=py:{home}:total"]
    data = b"b \xff a\n" * 50_000 + b"a " * 200_000
    done = aiomr("run", *stages, f"--reducer=py:{home}:total", stdin=data)
    assert done.stdout == b"a\t250000\nb\t50000\n\xff\t50000\n"


@pytest.mark.parametrize(
    ("flags", "expected"), [([], b"a,x,1\na,y,2\n"), (["--group-fields=1"], b"a,x,1|y,2\n")]
)
def test_the_key_is_the_groups_fields(flags, expected):
    write("f.py", "def join(key, values): yield key, '|'.join(values)")
    words = ["--reducer=py:f:join", "--separator=,", "--key-fields=2", *flags]
    assert aiomr("run", *words, stdin=b"a,y,2\na,x,1\n").stdout == expected


@pytest.mark.parametrize("reducers", [1, 2])
@pytest.mark.parametrize(
    ("flags", "data", "expected"),
    [
        (["--key-fields=2", "--group-fields=1"], b"a,1\na b,2\na\n", b"a,2\na b,1\n"),
        (["--sort=-k1,1n -k2,2n"], b"7,1\n07,2\n7,3\n", b"07,1\n7,2\n"),
        (["--sort=-k1,1f -k2,2n"], b"a,1\nA,2\na,3\n", b"A,1\na,2\n"),
    ],
)
def test_a_reducer_gets_each_key_once(reducers, flags, data, expected):
    write("f.py", "def count(key, values): yield key, len(list(values))")
    words = ["--reducer=py:f:count", "--separator=,", f"--reducers={reducers}", *flags]
    assert sorted(aiomr("run", *words, stdin=data).stdout.splitlines()) == sorted(
        expected.splitlines()
    )


def test_an_order_that_would_give_a_key_twice_is_refused():
    write("f.py", COUNT)
    assert "come together" in aiomr("run", "--reducer=py:f:total", "--sort=-k2,2n", status=2).stderr


def test_stray_output_goes_to_stderr_and_counters_work():
    write(
        "f.py",
        "import os, sys\nprint('loading')\ndef f(line):\n"
        "    print('stray'); os.system('echo child; cat')\n"
        "    print('reporter:counter:mine,seen,21', file=sys.stderr)\n    yield line",
    )
    done = aiomr("run", "--mapper=py:f:f", stdin=b"a\nb\n")
    assert done.stdout == b"a\nb\n"
    assert "seen" in done.stderr and "42" in done.stderr


@pytest.mark.parametrize(
    ("flag", "body", "expected"),
    [
        ("--mapper", "yield 1 / 0", ["ZeroDivisionError", "the line 'k\\tv'"]),
        ("--reducer", "yield 1 / 0", ["ZeroDivisionError", "the key 'k'"]),
        ("--mapper", "yield 'a\\tb', 1", ["a key holds the separator"]),
    ],
)
def test_a_failure_shows_only_the_users_frames(flag, body, expected):
    write("f.py", f"def f(*given):\n    {body}\n")
    said = aiomr("run", flag, "py:f:f", stdin=b"k\tv\n", status=1).stderr
    assert all(part in said for part in [*expected, "py:f:f", 'f.py", line 2', body])
    assert "worker.py" not in said and "_kernel" not in said


@pytest.mark.parametrize(
    ("name", "status", "problem"),
    [
        ("py:f", 2, "py:module:function"),
        ("py:absent:f", 2, "was not found"),
        ("py:absent.py:f", 2, "does not exist"),
        ("py:f:absent", 1, "has no function absent"),
    ],
)
def test_a_wrong_name_is_explained(name, status, problem):
    write("f.py", COUNT)
    assert problem in aiomr("run", "--mapper", name, stdin=b"a\n", status=status).stderr


def test_bad_records_can_be_skipped():
    write("f.py", "def f(line): yield int(line), 1")
    write("in", "1\nx\n2\n")
    aiomr("run", "--input=in", "--output=out", "--mapper=py:f:f", "--skip-bad-records=1")
    assert parts() == [b"1\t1\n2\t1\n"]


def test_a_slow_function_that_yields_does_not_time_out():
    write("f.py", "import time\ndef f(line):\n for _ in range(15): time.sleep(0.1); yield line")
    assert aiomr("run", "--mapper=py:f:f", "--timeout=1", stdin=b"a\n").stdout == b"a\n" * 15


@pytest.mark.parametrize("home", ["lib.f", "lib/f.py"])
def test_resume_notices_an_edited_neighbour(home):
    write("in", "a\n")
    write(
        "lib/f.py",
        "from lib.tag import TAG\ndef f(line):\n"
        "    with open('calls', 'a') as log: log.write('x')\n    yield line, TAG",
    )
    write("lib/tag.py", "TAG = 1")
    words = ["run", "--input=in", "--output=out", "--resume", f"--mapper=py:{home}:f"]
    for _ in range(2):
        aiomr(*words, "--reducer=false", status=1)
    assert Path("calls").read_text() == "x"
    write("lib/tag.py", "TAG = 22")
    aiomr(*words)
    assert parts() == [b"a\t22\n"]


def shout(line):
    return line.upper()


async def test_a_callable_is_found_on_the_hosts_path_after_pickling():
    job = Job(inputs=write("in", "b\na\n"), output="out", mapper=shout)
    await run(pickle.loads(pickle.dumps(job)))
    assert parts() == [b"A\nB\n"]


@pytest.mark.parametrize("words", [["job.py"], ["-m", "job"]])
def test_a_script_can_use_its_own_functions(words):
    write("job.py", f"{SCRIPT}if __name__ == '__main__': {START}")
    assert python(*words).stderr == ""
    assert parts() == [b"a\t1\nb\t2\n"]


def test_an_unguarded_script_that_a_worker_imports_is_told_so():
    write("job.py", SCRIPT + START.replace("words", "'py:job:words'"))
    assert 'under `if __name__ == "__main__":`' in python("job.py").stderr

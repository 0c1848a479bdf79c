"""`aiomr sh` gives the bytes that bash gives."""

import gzip
import os
import random
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from support import AIOMR, aiomr, wait_until, write

from aiostream_mr.pipeline.plan import plan_pipeline

C = {"LC_ALL": "C"}
# Splits and chunks of a few lines, so that small inputs are cut as large ones are.
IN_SMALL_SPLITS = """
from aiostream_mr.input import chunks
from aiostream_mr.pipeline import inputs
inputs.MIN_SPLIT_BYTES = chunks.MIN_CHUNK_BYTES = chunks.MAX_CHUNK_BYTES = 900
inputs.aim_at = lambda *_: lambda start: start + 900
from aiostream_mr.cli.main import main
main()
"""
SOURCES = [
    "cat a",
    "cat a b",
    "cat [ab] a",
    "zcat a.gz b.gz",
    "< a cat",
    "cat",
    "sort b a",
    "tac a",
]
STAGES = [
    *["sort", "sort", "sort -rn", "sort -u", "sort -s -k2,2", "sort -uk1,1 -f", "sort -k2n -k1,1r"],
    *["sort | uniq -c", "sort -r | uniq", "sort -s -k1,1 | uniq -c", "sort -k2 | head -n 7"],
    *["sort | uniq -c | sort -rn | head", "sort -u | head -3 | uniq", "uniq", "head -150"],
    *["cut -d' ' -f1,2", "tr -cs a-z '\\n'", "tr -s ' ' '\\n'", "tr a-z A-Z", "grep -v 7", "rev"],
    *["grep -o '[a-e]*'", "sed 's/a/ /g'", "awk '{print $2, $1}'", "cat", "tr '\\n' ' '"],
    *["cat -n", "sed 1d", "awk '!seen[$1]++'", "grep -c a", "wc -l", "(cat; echo end)"],
]


def bash(text, stdin=b""):
    env = {**os.environ, **C}
    return subprocess.run(["bash", "-c", text], input=stdin, capture_output=True, env=env)


def in_small_splits(text, *flags, stdin=b""):
    command = [AIOMR[0], "-c", IN_SMALL_SPLITS, "sh", "--workers=3", *flags, text]
    env = {**os.environ, **C}
    return subprocess.run(command, input=stdin, capture_output=True, env=env, timeout=60)


def random_text(rng):
    words = [b"a", b"bad", b"Cab", b"7", b"10", b"", b"\r", b"\xc3\xa9", b"-3", b"d,e", b"\t"]
    lines = [b" ".join(rng.choices(words, k=rng.randint(0, 4))) for _ in range(500)]
    return b"\n".join(lines) + rng.choice([b"\n", b"\n", b"\n", b"", b"\0\n"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("ROUNDS", 40))))
def test_a_random_pipeline_gives_what_bash_gives(here, seed):
    rng = random.Random(seed)
    for name in "ab":
        write(f"{name}.gz", gzip.compress(write(name, random_text(rng)).read_bytes()))
    text = " | ".join([rng.choice(SOURCES), *rng.choices(STAGES, k=rng.randint(1, 4))])
    stdin = random_text(rng)
    done, expected = in_small_splits(text, stdin=stdin), bash(text, stdin)
    if b"binary" in expected.stderr + done.stderr:  # What grep printed before depends on timing.
        return
    assert done.stdout == expected.stdout, (text, done.stderr)
    assert done.returncode == expected.returncode or expected.stderr, (text, done.stderr)


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("zcat *.gz | cut -f1 | sort | uniq -c | sort -rn | head", "IPSDSD"),
        ("grep -h a a a | cat -n | LC_ALL=C sort -u | awk '{print $2}' > out", "PBSP"),
        ("cat a | awk '{n++} END {print n}'", "BB"),
        ("cat a | sort -s -k1,1 | uniq | grep a", "ISBB"),
        ("cat a missing | sort", "BS"),
        ("zcat a | sort", "BS"),
        ("cut -f1 $(echo a) | sort -o a", "BB"),
        ("sort a > a", "B"),
        ("sort a > /dev/null", "S"),
        ("sort a; sort a", "B"),
        ("cat a | ./mine | mine -x | sort", "IPPS"),
    ],
)
def test_each_stage_gets_its_role(here, text, roles):
    write("a", "a\n"), write("a.gz", gzip.compress(b"a\n"))
    letters = {"input": "I", "parallel": "P", "job": "S", "while": "D", "bash": "B"}
    found = [role for segment in plan_pipeline(text, ["mine"], False) for role in segment.roles]
    assert "".join(next(letters[w] for w in letters if w in role) for role in found) == roles


def test_explain_runs_nothing(here):
    shown = aiomr("sh", "--explain", "touch made | sort").stdout.decode().splitlines()
    assert [line.split()[0] for line in shown] == ["touch", "sort"] and not Path("made").exists()


@pytest.mark.parametrize(
    "text",
    [
        "cat values | jq -c .a",
        "cat values | jq -c .a | sort -n | tail -3",
        "cat open open | sed 's/^/>/'",
        "zcat cut.gz | sort | uniq -c",
        "cat open | sed -n '/^ /p' | tr -s ' ' '\\n'",
        "awk '{print 1 / ($1 - 1500)}' open",
        "grep 7 crashed",
    ],
)
def test_input_that_cannot_be_cut_is_run_again_whole(here, text):
    write("values", "".join(f'{{"a":{chr(10) * (n > 300)}{n}}}\n' for n in range(900)))
    write("open", "".join(f"{' ' * (n > 900)}{n}\n" for n in range(2000)) + "end")
    write("crashed", (b"17 " * 99 + b"\n") * 400 + b"\0\n7\n")
    write("cut.gz", gzip.compress(os.urandom(99_000).hex("\n", 9).encode())[:-99])
    assert in_small_splits(text).stdout == bash(text).stdout != b""


def test_an_unknown_stage_runs_once_and_a_vouched_one_for_each_split(here):
    write("n", "".join(f"{n}\n" for n in range(2000)))
    write("mine", "#!/bin/sh\necho ran >> log; cat\n").chmod(0o755)
    for flags, is_once in [([], True), (["--linewise", "mine"], False)]:
        write("log", "")
        done = in_small_splits("cat n | ./mine | sort -n", *flags)
        assert done.stdout == Path("n").read_bytes()
        assert (Path("log").read_text() == "ran\n") == is_once


def test_a_script_with_a_tools_name_is_not_that_tool(here):
    write("bin/sort", "#!/bin/sh\ntac\n").chmod(0o755)
    write("cut", "#!/bin/sh\necho wrong\n").chmod(0o755)
    env = {"PATH": f"{here}/bin:{os.environ['PATH']}"}
    assert aiomr("sh", "cut -c1 | sort", stdin=b"ax\ncx\nbx\n", env=env).stdout == b"b\nc\na\n"


@pytest.mark.parametrize(
    ("text", "status", "told"),
    [
        ("(echo a; exit 3) | sort", 2, "status 3"),
        ("seq 9 | awk '{print $1 +}' | sort", 2, "awk"),
        ("seq 9 | sort | (cat; exit 5)", 5, ""),
        ("yes | sed s/y/n/ | head -1", 0, ""),
        ("grep x a | sort", 0, ""),
        ("grep x a | wc -l", 0, ""),
        ("grep x a", 1, ""),
        ("sort a > no/folder", 2, "no/folder"),
    ],
)
def test_a_failure_in_any_stage_fails_the_pipeline(here, text, status, told):
    write("a", "a\n")
    stderr = aiomr("sh", text, status=status).stderr
    assert told in stderr and bool(told) == bool(stderr)


def test_stages_keep_the_locale_except_for_its_collation():
    env = {"LC_ALL": "C.UTF-8"}
    assert aiomr("sh", "sed 's/./x/g'", stdin="é\n".encode(), env=env).stdout == b"x\n"
    env = {"LC_ALL": "", "LANG": "C", "LC_CTYPE": ""}
    assert aiomr("sh", "sed 's/./x/g'", stdin="é\n".encode(), env=env).stdout == b"xx\n"


def test_a_signal_ends_every_stage(here):
    job = subprocess.Popen([*AIOMR, "sh", "sleep 60 | sort | sleep 60"])
    wait_until(lambda: sum(p.name() == "sleep" for p in psutil.Process(job.pid).children()) == 2)
    stages = psutil.Process(job.pid).children()
    job.terminate()
    assert job.wait(20) == -signal.SIGTERM and not any(stage.is_running() for stage in stages)

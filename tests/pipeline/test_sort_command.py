"""`aiomr sort` gives the bytes and the status that GNU sort gives."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from support import AIOMR, aiomr, entries, write

from aiostream_mr.api.run import run_into
from aiostream_mr.flow.flow import Sink
from aiostream_mr.pipeline import inputs
from aiostream_mr.pipeline.disorder import first_disorder
from aiostream_mr.pipeline.files import described
from aiostream_mr.pipeline.protocol import job_for
from aiostream_mr.pipeline.sort_options import read_sort
from aiostream_mr.pipeline.step import Step

IS_GNU = b"GNU" in subprocess.run(["sort", "--version"], capture_output=True).stdout
pytestmark = pytest.mark.skipif(not IS_GNU, reason="GNU sort is the oracle")

VALUES = (
    b"|a|b|B|ab|a b|A1|a10|a2|a02|1|01|10|9|-1|-0|0|+3|1.5|1.50|.5|-.5|1e2|1E-2|0x1F|inf|-inf|2K|"
    b"3M|1G|2k|-1K|jan|Feb|DEC|mayo|1.2.10|1.2.9|a.tar.gz|a-1.tar|.a|.|..|~|a~|1.0~rc1|\x01|\xe9|"
    b"\x7f|a_b|a-b|12345678901234567890123|1,5|\r|\x0b1|1e9999|.b1|a.1b|a..b"
).split(b"|")


def gnu(*words, stdin=b""):
    env = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(["sort", *words], input=stdin, capture_output=True, env=env)


def random_options(rng):
    def letters():
        kind = rng.choice(["", "", "", "n", "g", "h", "M", "V", "d", "i", "dV"])
        return kind + "".join(letter for letter in "bfr" if rng.random() < 0.2)

    def position(least):
        return f"{rng.randint(1, 3)}{rng.choice(['', '', f'.{rng.randint(least, 3)}'])}"

    words = [f"-{letter}" for letter in letters()]
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        end = rng.choice(["", f",{position(0)}{rng.choice(['', 'b'])}"])
        words.append(f"-k{position(1)}{rng.choice(['', letters()])}{end}")
    return words + [word for word in ("-t,", "-s", "-u", "-z", "-m") if rng.random() < 0.22]


def random_file(rng, name, words):
    is_zero, values = "-z" in words, rng.sample(VALUES, rng.randint(3, 25))
    gaps = [b",", b",", b", "] if "-t," in words else [b" ", b"\t", b"  "]
    gaps.append(b"\n" if is_zero else b"\0")
    lines = [
        b"".join(rng.choice(values) + rng.choice(gaps) for _ in range(rng.randint(0, 3)))
        + rng.choice(values)
        for _ in range(rng.choice([0, 2, 40, 150]))
    ]
    end = b"\0" if is_zero else b"\n"
    return str(write(name, end.join(lines) + rng.choice([b"", end])))


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(4))
async def test_random_options_sort_as_gnu_sort_does(here, monkeypatch, seed):
    monkeypatch.setattr(inputs, "MIN_SPLIT_BYTES", 100)
    monkeypatch.setattr(inputs, "aim_at", lambda *_: lambda start: start + 700)
    rng, spills = random.Random(seed), 0
    for _ in range(int(os.environ.get("ROUNDS", 20))):
        words = random_options(rng)
        files = [random_file(rng, name, words) for name in "ab"]
        sorting, got = read_sort(words).sorting, bytearray()
        job = job_for(
            Step(joins_files=False, sorting=sorting), inputs=files, memory="32K", workers=2
        )
        spills += (await run_into(Sink(got.extend), job, None, False)).spills
        assert got == gnu(*words, *files).stdout, words

        write("almost", bytes(got) + Path("a").read_bytes())
        found = first_disorder(described("almost"), sorting)
        told = found and b"sort: almost:%d: disorder: %b" % found
        assert (told or b"") == gnu("-c", *(w for w in words if w != "-m"), "almost").stderr, words
    assert spills


@pytest.mark.parametrize(
    "line",
    [
        "+1 -2 +0r a",
        "--key=2,2 --numeric --rev a",
        "a --sort=version -t : -",
        "-t \\0 -k2 a",
        "-g a",
        "-S 1% -T . --parallel 3 a a",
        "--files0-from=list",
        "--check=quiet a",
        "-cu -k3 a",
        "-C empty",
        "-k0 a",
        "-k1.0 a",
        "-k1,1x a",
        "-ng a",
        "-t ab a",
        "-t, -t: a",
        "-c a a",
        "-c -o x a",
        "-cC a",
        "-o x -o y a",
        "--files0-from=list a",
        "--files0-from=empty",
        "--parallel=0 a",
        "-S x a",
        "missing",
        ".",
        "-o no/folder a",
    ],
)
def test_a_command_line_means_what_it_does_to_gnu_sort(here, line):
    write("a", b"\xef\xbb\xbfb 10\r\nnan 9\n\na:1 9\n-nan\0z\ninf")
    write("list", b"a\0empty\0"), write("empty", b"")
    expected = gnu(*line.split(), stdin=b"x:0\n")
    done = aiomr("sort", *line.split(), stdin=b"x:0\n", status=expected.returncode)
    assert done.stdout == expected.stdout
    assert bool(done.stderr) == bool(expected.stderr)


@pytest.mark.parametrize(
    "option", ["--debug", "--compress-program=gzip", "--random-source=a", "-y"]
)
def test_another_option_is_refused_by_name(option):
    assert option.partition("=")[0] in aiomr("sort", option, status=2).stderr


def test_the_output_may_be_an_input(here):
    write("a.gz", b"b\na\n").chmod(0o640)
    os.symlink("a.gz", "link")
    aiomr("sort", "-o", "link", "a.gz", "link")
    assert Path("a.gz").read_bytes() == b"a\na\nb\nb\n" and os.stat("a.gz").st_mode & 0o777 == 0o640
    aiomr("sort", "-o", "a.gz", "a.gz", "missing", status=2)
    assert Path("a.gz").read_bytes() == b"a\na\nb\nb\n" and entries() == ["a.gz", "link"]
    assert aiomr("sort", "-uo", "/dev/stdout", "a.gz").stdout == b"a\nb\n"


def test_a_file_on_stdin_is_read_from_where_it_stands(here):
    with open(write("a", b"z\nb\na\n"), "rb", buffering=0) as file:
        file.read(2)
        assert subprocess.check_output([*AIOMR, "sort"], stdin=file) == b"a\nb\n"


def test_a_random_order_keeps_equal_keys_together_and_follows_its_seed():
    lines = b"".join(b"%d %d\n" % (n % 50, n) for n in range(200))
    one, same, other = (
        aiomr("sort", "-k1,1R", f"--seed={seed}", stdin=lines).stdout for seed in (1, 1, 2)
    )
    keys = [line.split()[0] for line in one.splitlines()]
    assert one == same != other and sorted(one.splitlines()) == sorted(lines.splitlines())
    assert keys == [key for key in dict.fromkeys(keys) for _ in range(4)] != sorted(keys)

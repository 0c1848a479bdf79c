"""Whole jobs against sorted() and GNU sort."""

import gzip
import os
import random
import subprocess
from collections import Counter

import pytest
from support import SUM, WORDS, in_order, parts, text, write

from aiostream_mr import Job, run

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("here")]
COUNT = 300 if os.environ.get("INTERPRET_KERNELS") else 6_000
ODD_BYTES = b"ab\t\t \0\1\x08\x0b\x7f\x80\xff,"


def gnu_sort(data, *options):
    env = {**os.environ, "LC_ALL": "C"}
    command = ["sort", *options]
    return subprocess.run(command, input=data, capture_output=True, env=env, check=True).stdout


@pytest.mark.parametrize("seed", range(24))
async def test_any_settings_give_the_bytes_of_sort(seed):
    rng = random.Random(seed)
    lines = [b"", *(bytes(rng.choices(ODD_BYTES, k=rng.randrange(14))) for _ in range(COUNT))]
    write("in/a", text(lines[: COUNT // 2]))
    write("in/b.gz", gzip.compress(text(lines[COUNT // 2 :])))
    job = Job(
        inputs=["in"],
        output="out",
        mapper=rng.choice([None, "cat", "dd bs=37 2>/dev/null"]),
        combiner=rng.choice([None, None, "cat"]),
        reducer=rng.choice([None, "cat"]),
        reducers=rng.choice([1, 2, 7, "auto"]),
        workers=rng.choice([1, 2, 5, 64]),
        memory=rng.choice([None, "16K", "200K"]),
        split_size=rng.choice([None, COUNT // 2, "auto"]),
    )
    result = await run(job)

    assert b"".join(parts()) == in_order(lines) == gnu_sort(text(lines), "-t\t", "-k1,1")
    assert [part.read_bytes() for part in result.parts] == parts()
    assert job.reducers == "auto" or len(result.parts) == job.reducers


@pytest.mark.parametrize("combiner", [None, SUM])
async def test_word_count_through_spills_and_several_merge_passes(combiner):
    rng = random.Random(1)
    words = [b"w%d" % rng.randrange(COUNT) for _ in range(3 * COUNT)]
    write("in", text(words))
    job = Job(inputs="in", output="out", mapper=WORDS, combiner=combiner, reducer=SUM, memory="16K")
    result = await run(job)

    assert parts() == [text(b"%s\t%d" % item for item in sorted(Counter(words).items()))]
    assert result.spills > 3 and result.extra_merges > 1


@pytest.mark.parametrize("reducers", [1, 4])
async def test_secondary_sort_keeps_each_group_at_one_reducer(reducers):
    rng = random.Random(2)
    data = text(b"u%d,%d,x" % (rng.randrange(9), rng.randint(-99, 99)) for _ in range(COUNT))
    write("in", data)
    order = {"separator": ",", "key_fields": 2, "group_fields": 1, "sort": "-k1,1 -k2,2nr"}
    await run(Job(inputs="in", output="out", reducer="cat", reducers=reducers, **order))

    assert b"".join(parts()) == gnu_sort(data, "-t,", "-k1,1", "-k2,2nr")
    groups = [{line[:2] for line in part.splitlines()} for part in parts()]
    assert len(groups) == reducers and sum(map(len, groups)) == 9


async def test_a_combiner_may_change_keys():
    write("in", "ab\nba\nca\n")
    await run(Job(inputs="in", output="out", combiner="cut -c2"))
    assert parts() == [b"a\na\nb\n"]

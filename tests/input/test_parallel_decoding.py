"""Large compressed files are decoded on all cores, and their damage still shows."""

import bz2
import gzip
import random

import pytest
from support import aiomr, parts, write

from aiostream_mr import InputError, Job, run_sync
from aiostream_mr.formats.codecs.registry import CODECS


def random_lines(size):
    return random.Random(1).randbytes(size // 2).hex("\n", 21).encode() + b"\n"


def in_members(compress, data, size):
    return b"".join(compress(memoryview(data[at : at + size])) for at in range(0, len(data), size))


def copied(name, **settings):
    run_sync(Job(inputs=name, output="out", reducers=0, workers=4, overwrite=True, **settings))
    return parts()


@pytest.mark.parametrize(("codec", "member_bytes"), [("gzip", 65_280), ("zstd", 700_001)])
def test_members_are_shared_out_and_every_line_comes_once(here, codec, member_bytes):
    data = b"name\n" + random_lines(9_000_000)
    stored = write("in", in_members(CODECS[codec].encode_whole, data, member_bytes)).read_bytes()
    mapper = 'echo "$mapreduce_map_input_length" >> lengths; cat'
    found = copied("in", header=True, mapper=mapper)
    assert b"".join(found) == data and len(found) > 2
    assert len(stored) - max(map(int, (here / "lengths").read_text().split())) > 1_000_000
    assert aiomr("sh", "--workers=4", f"{codec} -dc in | cut -c1-99").stdout == data

    write("in", stored[:-3_000_000] + b"?" + stored[-2_999_999:])
    with pytest.raises(InputError, match="damaged"):
        copied("in")


def test_a_record_of_several_lines_stays_whole_between_members(here):
    lines = random_lines(9_000_000).splitlines(keepends=True)
    data = b"".join(
        line if number % 7 else b">id %d\n" % number for number, line in enumerate(lines)
    )
    write("in.gz", in_members(lambda each: gzip.compress(each, 1), data, 50_000))
    found = copied("in.gz", mapper="cat")
    assert b"".join(found) == data and len(found) > 2 and all(part[:1] == b">" for part in found)


@pytest.mark.parametrize("split_size", ["none", "100K"])
def test_bzip2_is_read_whole_or_refused(here, split_size):
    data = random_lines(300_000)
    member = bz2.compress(data, 1)
    for between, after in [
        (b"", b""),
        (bz2.compress(b""), bz2.compress(b"")),
        (bytes(5), bytes(9)),
    ]:
        write("in.bz2", member + between + member + after)
        assert b"".join(copied("in.bz2", split_size=split_size)) == 2 * data
    for second in (
        b"?" + member[1:],
        member[:3],
        member[:7],
        member[:-3],
        member[:-2] + b"??",
        b"junk",
    ):
        write("in.bz2", member + second)
        with pytest.raises(InputError, match="bzip2"):
            copied("in.bz2", split_size=split_size)

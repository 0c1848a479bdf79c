import itertools
import os
import random
import subprocess
import threading

import pytest
from support import in_order, text

from aiostream_mr.errors import MachineError, SettingsError
from aiostream_mr.shuffle import merge_kernel
from aiostream_mr.shuffle.budget import MemoryBudget
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.order.ordering import FieldOrdering, Fields, TabOrdering
from aiostream_mr.shuffle.order.sort_keys import Order, keep_groups_together, parse_sort
from aiostream_mr.shuffle.partition import Runs, choose_cuts, cut_runs
from aiostream_mr.shuffle.runs import RunStore, Slice
from aiostream_mr.shuffle.sorter import Sorter

pytestmark = pytest.mark.kernels
INTERPRETED = bool(os.environ.get("INTERPRET_KERNELS"))
COUNT = 400 if INTERPRETED else 20_000
ALPHABETS = [b"ab\t", b"\0\1\x08\t\x0b\xfe\xff", bytes(range(256)).replace(b"\n", b""), b"a"]


class Shuffle:
    def __init__(self, folder, memory, ordering=None):
        self.folder, self.ordering, self.stop = folder, ordering or TabOrdering(), threading.Event()
        numbers = itertools.count()
        self.store = RunStore(MemoryBudget(memory, 1), lambda: str(folder / str(next(numbers))))
        self.memory, self.runs = self.store.budget.slot_bytes, []

    def add(self, lines, per_block=97):
        blocks = (text(lines[at : at + per_block]) for at in range(0, len(lines), per_block))
        sorter = Sorter(self.store, self.ordering, self.memory, self.stop)
        try:
            for block in blocks:
                sorter.add(memoryview(block))
            self.runs += sorter.finish()
        except BaseException:
            sorter.discard()
            raise
        return self

    def merged(self, slices=None):
        slices = list(map(Slice.of, self.runs)) if slices is None else slices
        return b"".join(
            map(bytes, Merge(self.store, self.memory, self.stop).records(slices, False))
        )

    def parts(self, count):
        cuts = choose_cuts(Runs(self.runs, self.ordering), count, exact=True)
        return [self.merged(slices) for slices in cut_runs(self.runs, cuts)]


def random_lines(seed, count=COUNT):
    rng = random.Random(seed)
    alphabet, longest = ALPHABETS[seed % 4], rng.choice([3, 9, 20, 70])
    prefixes = [bytes(rng.choices(alphabet, k=rng.choice([0, 0, 6, 7, 45]))) for _ in range(3)]
    return [
        rng.choice(prefixes) + bytes(rng.choices(alphabet, k=rng.randrange(longest)))
        for _ in range(count)
    ]


@pytest.mark.skipif(INTERPRETED, reason="it needs megabytes")
def test_spills_are_compressed_if_that_pays_and_their_damage_shows(tmp_path):
    lines = [b"https://example.com/a/long/path/%d" % (n * 7919 % 90_001) for n in range(90_000)]
    shuffle = Shuffle(tmp_path, 2**20, TabOrdering()).add(lines)
    assert b"".join(shuffle.parts(5)) == in_order(lines)
    assert 0 < sum(file.stat().st_size for file in tmp_path.iterdir()) < len(text(lines)) / 3
    with open(shuffle.runs[-1].path, "r+b") as spill:
        spill.seek(999)
        spill.write(b"damage")
    with pytest.raises(MachineError, match="damaged"):
        shuffle.merged()


def test_kernels_run_the_way_that_was_asked_for():
    assert merge_kernel.__file__.endswith(".py") == INTERPRETED


@pytest.mark.parametrize("memory", [12_000, 300_000, 2**28])
@pytest.mark.parametrize("seed", range(8))
def test_records_come_out_by_key_then_by_line(tmp_path, seed, memory):
    lines = random_lines(seed)
    shuffle = Shuffle(tmp_path, memory).add(lines[:50], 1).add(lines[50:])

    assert shuffle.merged() == in_order(lines)
    shuffle.store.close()
    assert shuffle.store.budget.reserved_bytes == 0


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("stray", [[], [b"a"]])
def test_input_that_is_in_order_already_or_nearly(tmp_path, reverse, stray):
    lines = sorted(random_lines(0), reverse=reverse) + stray
    assert Shuffle(tmp_path, 2**28).add(lines).merged() == in_order(lines)


def test_many_spills_merge_in_passes_and_leave_only_the_runs(tmp_path):
    lines = random_lines(2)
    shuffle = Shuffle(tmp_path, 12_000).add(lines)

    assert shuffle.merged() == in_order(lines)
    assert shuffle.store.merge_count > 1
    assert len(list(tmp_path.iterdir())) == len(shuffle.runs) > 4


@pytest.mark.parametrize("memory", [12_000, 2**28])
def test_long_records_that_share_long_prefixes(tmp_path, memory):
    rng = random.Random(5)
    sizes = [16_382, 16_383, 24_557, 24_558, 24_565, 30_000] + [300_000] * (not INTERPRETED)
    lines = [b"x" * size + end for size in sizes for end in (b"", b"\1", b"\ta", b"y")] * 2
    rng.shuffle(lines)
    shuffle = Shuffle(tmp_path, memory)
    for start in range(3):
        shuffle.add(lines[start::3])

    assert shuffle.merged() == in_order(lines)


@pytest.mark.parametrize("memory", [40_000, 2**28])
@pytest.mark.parametrize(("seed", "count"), [(0, 2), (1, 7), (2, 5), (3, 30), (4, 30), (5, 3)])
def test_partitions_are_never_empty_and_never_split_a_key(tmp_path, seed, count, memory):
    lines = random_lines(seed, COUNT // 4) + [b"hot\t%d" % n for n in range(COUNT // 2)]
    parts = Shuffle(tmp_path, memory).add(lines[::2]).add(lines[1::2]).parts(count)

    keys = [{line.partition(b"\t")[0] for line in part.split(b"\n")[:-1]} for part in parts]
    assert b"".join(parts) == in_order(lines)
    assert all(keys) and sum(map(len, keys)) == len(set().union(*keys))
    assert len(parts) == min(count, sum(map(len, keys)))


@pytest.mark.parametrize("seek_bytes", [1, 100, 5000])
def test_a_spill_larger_than_its_window_is_cut_in_place(tmp_path, monkeypatch, seek_bytes):
    monkeypatch.setattr("aiostream_mr.shuffle.runs.SEEK_BYTES", seek_bytes)
    lines = random_lines(2)
    parts = Shuffle(tmp_path, 40_000).add(lines).parts(7)
    assert len(parts) == 7 and b"".join(parts) == in_order(lines)


def test_partitions_balance_repeated_records(tmp_path):
    lines = [b"a"] * (COUNT // 2) + [b"b%05d" % n for n in range(COUNT // 2)]
    counts = [part.count(b"\n") for part in Shuffle(tmp_path, 2**28).add(lines).parts(2)]
    assert abs(counts[0] - counts[1]) < COUNT // 10


def test_a_damaged_spill_is_noticed(tmp_path):
    shuffle = Shuffle(tmp_path, 12_000).add(random_lines(2, 400))
    with (tmp_path / "1").open("r+b") as spill:
        spill.write(b"\x04")

    with pytest.raises(MachineError, match=r"damaged.*--tmp-dir"):
        shuffle.merged()


FIELDS = b"|0|-0|1|01|1.0|1.50|-1|-1.5|-1.55|.5|-.5|10|9| 7|+3|1e3|2K|1k|3M|-2K|0K|1.K|a|A|ab|a b|"
FIELDS += b" a|\0|\1|\xff|a-b|-|.|1.2.3|" + b"9" * 300 + b"|-" + b"9" * 260
FIELDS += b"|1E-3|.001|-2e+2|-200.0|10e2|1e|0e5|inf|-Infinity|+.5e1|5."
SORTS = """-g|-k2,2gr -k1,1g
|-k1,1 -k2,2nr|-k2,2n -k1,1r|-k2|-r|-n|-rn|-k1,2|-k3,3 -r|-k2,2n -r|-f|-k2,2h|-k2,2hr -k3f
|-k1.2,2.1|-k2.2b,3.1b|-k2,2d|-k2,2i|-b -k2,2|-k3,2|-k 2,2 -nk1|-k2.9|--key=2,2 --reverse|-k9,9n"""


def random_rows(seed, separator):
    rng, fields = random.Random(seed), FIELDS.split(b"|")
    return [separator.join(rng.choices(fields, k=rng.randint(1, 4))) for _ in range(COUNT // 5)]


@pytest.mark.parametrize("separator", [b"\t", b","])
@pytest.mark.parametrize("options", SORTS.split("|"))
def test_sort_options_mean_what_gnu_sort_means(tmp_path, options, separator):
    lines = random_rows(len(options), separator)
    command = ["sort", "-t", separator, *options.split()]
    env = {**os.environ, "LC_ALL": "C"}
    expected = subprocess.run(command, input=text(lines), capture_output=True, env=env, check=True)

    ordering = FieldOrdering(parse_sort(options), Fields(separator), 0)
    assert Shuffle(tmp_path, 60_000, ordering).add(lines).merged() == expected.stdout


@pytest.mark.parametrize(
    ("options", "fields"),
    [("-k1,1 -k2,2nr", 1), ("-k1,1nr -k3", 1), ("-k1,3", 2), ("-r", 1), ("-k2,2r -k1,1", 2)],
)
def test_a_group_goes_to_one_partition(tmp_path, options, fields):
    lines = [line + b"," * fields for line in random_rows(1, b",")]
    keys, group_keys = keep_groups_together(parse_sort(options).keys, fields)
    ordering = FieldOrdering(Order(keys), Fields(b","), group_keys)
    parts = Shuffle(tmp_path, 2**28, ordering).add(lines).parts(6)

    groups = [
        {tuple(line.split(b",")[:fields]) for line in part.split(b"\n")[:-1]} for part in parts
    ]
    assert len(parts) == 6 and sum(map(len, groups)) == len(set().union(*groups))
    ungrouped = FieldOrdering(parse_sort(options), Fields(b","), 0)
    assert b"".join(parts) == Shuffle(tmp_path, 2**28, ungrouped).add(lines).merged()


@pytest.mark.parametrize(("options", "fields"), [("-k2,2n", 1), ("-k1,1 -k3,3", 2), ("-k1.2", 1)])
def test_an_order_that_scatters_a_group_is_refused(options, fields):
    with pytest.raises(SettingsError, match="scatter"):
        keep_groups_together(parse_sort(options).keys, fields)


@pytest.mark.parametrize("options", ["-k0", "-k1.0", "-k", "k1", "-t,", "-k1,1nh", "-k1x", "--foo"])
def test_bad_sort_options_are_refused(options):
    with pytest.raises(SettingsError, match="--sort"):
        parse_sort(options)

import random
import threading

from aiostream_mr.input.cutting.cuts import at_multiples, cut_where
from aiostream_mr.storage.files import InputFile

LOCAL = InputFile("in", "in", 1000)
REMOTE = LOCAL._replace(remote=object())  # The searches below read nothing.


def starts(file, split_bytes, next_cut):
    return cut_where(file, at_multiples(split_bytes, file), next_cut)


def test_a_remote_file_is_cut_where_a_local_one_is():
    rng = random.Random(1)
    for _ in range(60):
        marks, split_bytes = rng.sample(range(1001), rng.randrange(80)), rng.randrange(1, 300)

        def next_cut(least, marks=marks):
            return min((mark for mark in marks if mark >= least), default=None)

        assert starts(REMOTE, split_bytes, next_cut) == starts(LOCAL, split_bytes, next_cut)


def test_remote_searches_overlap_once_a_mark_was_near():
    together = threading.Barrier(8, timeout=30)

    def next_cut(least):
        if least > 100:
            together.wait()
        return least + 1

    assert starts(REMOTE, 100, next_cut) == [0, *range(101, 1000, 100)]


def test_a_remote_file_without_marks_is_searched_once():
    searches = []
    assert starts(REMOTE, 10, searches.append) == [0] and searches == [10]

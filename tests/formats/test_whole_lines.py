import itertools
import random

import pytest

from aiostream_mr.blocks import BLOCK_BYTES, MIB
from aiostream_mr.errors import RecordError
from aiostream_mr.formats import lines
from aiostream_mr.formats.lines import at_most, whole_lines

FILLER = memoryview(b"x" * BLOCK_BYTES)


@pytest.mark.kernels
def test_blocks_hold_only_whole_lines():
    rng = random.Random(1)
    for _ in range(500):
        data = bytes(rng.choices(b"ab\r\n", k=rng.randrange(40)))
        blocks = list(map(bytes, whole_lines(at_most(rng.randint(1, 12), [data]), pytest.fail)))
        assert all(block.endswith(b"\n") for block in blocks) if data else blocks == [b""]
        assert b"".join(blocks) == (data.removesuffix(b"\n") + b"\n" if data else b"")


def test_each_long_line_is_announced():
    calls, line = [], [FILLER] * 40 + [memoryview(b"\n")]
    found = [bytes(block) for block in whole_lines(iter(line * 3), lambda: calls.append(1))]
    assert found == [b"x" * 10 * MIB + b"\n"] * 3 and calls == [1] * 3


def test_the_limit_is_exact_and_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(lines, "MAX_RECORD_BYTES", 2 * MIB)
    (line,) = map(len, whole_lines(iter([FILLER] * 8 + [memoryview(b"\n")]), list))
    assert line == 2 * MIB + 1
    for blocks in (iter([FILLER] * 8 + [memoryview(b"x\n")]), itertools.repeat(FILLER)):
        with pytest.raises(RecordError, match="2 MiB"):
            list(whole_lines(blocks, list))

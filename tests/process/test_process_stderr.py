import random
import re
from collections import Counter

import pytest
from process_support import supervise

from aiostream_mr.process.stderr import MAX_LINE_BYTES, StderrReader
from aiostream_mr.process.supervision import MAX_COUNTERS

AMOUNTS = ["1", "-7", "+30", "004 ", "", "-", " 1", "1.5", "1,2", "9" * 20]
AMOUNTS += [str(n) for n in (2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 2**64 + 1)]


def read(data, chunk_bytes, **settings):
    supervision = supervise(**settings)
    reader = StderrReader("mapper", supervision)
    for start in range(0, len(data), chunk_bytes):
        reader.feed(data[start : start + chunk_bytes])
    reader.finish()
    return supervision


@pytest.mark.kernels
@pytest.mark.parametrize("chunk_bytes", [1, 13, 100_000])
def test_reporter_lines_match_a_plain_parser(chunk_bytes):
    rng = random.Random(chunk_bytes)
    lines = []
    for n in range(400):
        counter = f"r:counter:{rng.choice(['g', ' g', '', 'é' * 9])},{n % 3},{rng.choice(AMOUNTS)}"
        lines.append(rng.choice([counter, counter, f"r:status:{n}", f"text {n}", "r", "r:what"]))
    totals = Counter()
    for line in lines:
        match = re.fullmatch(r"r:counter: *([^,]*),([^,]*),([-+]?\d+) *", line)
        if match and -(2**63) <= int(match[3]) < 2**63:
            totals[match[1], match[2]] += int(match[3])
    data = "".join(line + rng.choice(["\n", "\r", "\r\n"]) for line in lines).rstrip("\r\n")

    task = read(data.encode(), chunk_bytes, reporter_prefix=b"r:")

    shown = task.shown.decode().splitlines()
    warnings = [line for line in shown if line.startswith("aiomr:")]
    assert task.counters == dict(totals)
    assert task.status == [line[9:] for line in lines if line.startswith("r:status:")][-1]
    assert [x for x in shown if x not in warnings] == [x for x in lines if x[:2] != "r:"]
    assert 1 <= len(warnings) <= 3


@pytest.mark.kernels
def test_counters_are_bounded():
    lines = b"".join(b"reporter:counter:g,%d,2\n" % n for n in range(MAX_COUNTERS + 50))
    task = read(lines + b"reporter:counter:g,0,1", len(lines))
    assert task.counters == {("g", str(n)): 2 + (n == 0) for n in range(MAX_COUNTERS)}
    assert task.shown.count(b"\n") == 1


def test_an_endless_line_is_cut():
    task = read(b"x" * 5_000_000 + b"\nnext\n", 4096)
    assert len(task.shown) < 2 * MAX_LINE_BYTES and task.shown.endswith(b"x\nnext\n")


@pytest.mark.parametrize("chunk_bytes", [1, 100])
def test_a_note_from_bash_leaves_the_line_around_it_whole(chunk_bytes):
    task = read(b"one \x1eaiomr-note 1 0 0 6 1 2\nline\n", chunk_bytes)
    assert task.shown == b"one line\n"

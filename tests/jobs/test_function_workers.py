"""Workers that serve many tasks, and what a function can ask of its task."""

import asyncio
import os
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from support import aiomr, holdings, parts, wait_until, write

from aiostream_mr import Job, TaskFailed, TaskStderr, batched, run, task

pytestmark = pytest.mark.usefixtures("here")


def files(count, text="{0}\n"):
    return [write(f"in/{number}", text.format(number)) for number in range(count)]


def log(name):
    with open(name, "a") as file:
        file.write("x")


@batched(2)
class Tally:
    def __init__(self, tag):
        self.tag = tag
        log("made")

    def begin_task(self):
        self.sizes = []

    def __call__(self, lines):
        self.sizes.append(len(lines))
        task.count("seen", "lines", len(lines))
        task.count("seen", "halves", 0.5)
        task.status("busy")

    def end_task(self):
        print(task.input_file, end="", file=sys.stderr)
        variable = os.environ["mapreduce_map_input_file"]  # noqa: SIM112
        yield Path(task.input_file).name, variable[-1], task.header, self.tag, self.sizes


class Unreset:
    def __init__(self):
        self.lines = 0

    def __call__(self, line):
        self.lines += 1

    def end_task(self):
        yield "lines", self.lines


class Reset(Unreset):
    def __init__(self):
        self.lines = 0
        log("made")

    def end_task(self):
        yield "lines", self.lines
        self.lines = 0


@pytest.mark.parametrize("mapper", [Unreset, Reset])
async def test_totals_that_nothing_resets_do_not_count_again(mapper):
    files(3, "a\nb\n")
    await run(Job(inputs="in", output="out", mapper=mapper, workers=1))
    assert parts() == [b"lines\t2\n" * 3]
    assert mapper is Unreset or Path("made").read_text() == "x"


async def test_a_class_is_made_once_and_each_task_is_its_own():
    paths, events, before = files(3, "h{0}\na\nb\nc\n"), [], holdings()
    job = Job(inputs="in", output="out", mapper=partial(Tally, "t"), workers=1, header=True)
    result = await run(job, on_event=events.append)
    assert parts() == [b"".join(b"%d\t%d\th%d\tt\t[2, 1]\n" % (n, n, n) for n in range(3))]
    assert Path("made").read_text() == "x"
    assert result.counters == {"seen": {"halves": 3.0, "lines": 9}}
    said = {event.task.number: event.text for event in events if isinstance(event, TaskStderr)}
    assert said == {number: f"{path.resolve()}\n" for number, path in enumerate(paths)}
    wait_until(lambda: holdings()[:2] == before[:2])


@pytest.mark.parametrize(
    ("top", "names", "starts"),
    [
        ("NAME = os.environ['mapreduce_map_input_file'][-1]", "012", 3),
        ("NAME = task.input_file[-1]", "012", 3),
        ("NAME = dict(os.environ)['AIOMR_SLOT']", "000", 1),
    ],
)
def test_a_set_up_that_looks_at_its_task_serves_only_that(top, names, starts):
    files(3)
    write(
        "f.py",
        f"import os\nfrom aiostream_mr import task\n{top}\n"
        "log = open('starts', 'a'); log.write('x')\n"
        "def m(line): yield NAME, line\ndef r(key, values): yield key * len(list(values))",
    )
    done = aiomr("run", "in", "--workers=1", "-m", "py:f:m", *["-r", "py:f:r"] * (starts == 1))
    assert "".join(line.split("\t")[0] for line in done.stdout.decode().splitlines()) == names
    assert Path("starts").read_text() == "x" * starts  # And so they flushed their files.


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: os._exit(9), lambda: time.sleep(60)])
async def test_a_worker_is_replaced_after_a_failure(fault):
    def mapper(line):
        task.count("seen", "lines")
        yield line, os.getpid()
        if line == "1" and not os.path.exists("failed"):
            log("failed")
            fault()

    files(2)
    job = Job(inputs="in", output="out", mapper=mapper, workers=1, retries=2, timeout=1)
    assert (await run(job)).counters == {"seen": {"lines": 2}}
    rows = [line.split() for line in parts()[0].splitlines()]
    assert [row[0] for row in rows] == [b"0", b"1"] and rows[0][1] != rows[1][1]


async def test_cancelling_ends_busy_and_idle_workers():
    def mapper(line):
        log(f"began{line}")
        time.sleep(60 * int(line))

    files(2)
    before = holdings()
    running = asyncio.create_task(run(Job(inputs="in", output="out", mapper=mapper, workers=2)))
    await asyncio.to_thread(wait_until, lambda: len(list(Path().glob("began*"))) == 2)
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled() and holdings()[:2] == before[:2]


def parsed(line):
    log("calls")
    task.count("seen", "lines")
    yield "before", line
    if line == "crash":
        os._exit(9)
    yield int(line), "ok"


def parsed_batch(lines):
    return [record for line in lines for record in parsed(line)]


@pytest.mark.parametrize(
    ("mapper", "bad", "calls"),
    [(parsed, "y", 4), (batched(4)(parsed_batch), "y", 6), (parsed, "crash", None)],
)
async def test_a_bad_line_is_set_aside_and_leaves_no_trace(mapper, bad, calls):
    write("in", f"head\n1\nx\n{bad}\n2\n")
    result = await run(
        Job(inputs="in", output="out", mapper=mapper, header=True, skip_bad_records=2)
    )
    assert parts() == [b"1\tok\n2\tok\nbefore\t1\nbefore\t2\n"]
    assert Path("out.skipped").read_text() == f"x\n{bad}\n"
    assert result.counters == {"aiomr": {"skipped records": 2}, "seen": {"lines": 2}}
    assert calls in (None, len(Path("calls").read_text()))


async def test_tasks_share_the_allowance():
    files(2, "1\nx\n")
    with pytest.raises(TaskFailed, match=r"(?s)line 2 of in/\d.*more records than"):
        await run(Job(inputs="in", output="out", mapper=parsed, skip_bad_records=1))


def test_a_failure_is_shown_once_with_its_lines_number_in_the_file():
    write("in", "n\n" + "1\n" * 4000 + "x\n" + "1\n" * 9)
    write("f.py", "def m(line): yield int(line), 1")
    flags = "--header", "--split-size=1K", "--ok-exit-codes=1"
    said = aiomr("run", "in", "-m", "py:f:m", *flags, status=1).stderr
    assert said.count("Traceback") == said.count("ValueError") == 1
    assert "at line 4002 of in" in said


async def test_packing_gives_each_worker_one_task():
    files(7)
    job = Job(inputs="in", output="out", mapper="wc -l", workers=2, pack_files=True)
    assert (await run(job)).map_tasks == 2
    assert parts() == [b"3\n4\n"]

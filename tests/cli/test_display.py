"""What `aiomr run` shows, on a real pseudo-terminal and off it."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from support import AIOMR, aiomr, write

pytestmark = pytest.mark.usefixtures("here")
GATE = "until [ -e go ]; do sleep 0.1; done"
ERASURE = r"\r\x1b\[(\d+)A\x1b\[J"


class Terminal:
    """Runs a job on a terminal of its own, and keeps what a person would see."""

    def __init__(self, *words, columns=100, env=None, pipe_to=""):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        command = [*AIOMR, "run", *map(str, words)]
        self.process = subprocess.Popen(
            ["bash", "-c", f'"$@" | {pipe_to}', "-", *command] if pipe_to else command,
            stdin=subprocess.DEVNULL,
            stdout=theirs,
            stderr=theirs,
            env={**os.environ, "TERM": "xterm", "NO_COLOR": "", "PYTHONUTF8": "1", **(env or {})},
        )
        os.close(theirs)
        self.raw = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    @property
    def screen(self):
        text = re.sub(r"\x1b\[[0-9;]*m", "", self.raw.decode(errors="replace"))
        first, *rest = re.split(ERASURE, text.replace("\r\n", "\n"))
        for rows, more in zip(rest[::2], rest[1::2], strict=True):
            first = "".join(first.splitlines(keepends=True)[: -int(rows)]) + more
        return first

    def _read(self):
        assert select.select([self._ours], [], [], 30)[0], self.screen
        with suppress(OSError):  # Linux's way to say that the other side has closed.
            self.raw += (data := os.read(self._ours, 65536))
            return bool(data)
        return False

    def wait_for(self, pattern):
        while not re.search(pattern, self.screen):
            assert self._read(), self.screen
        return self.screen

    def finish(self, status=0):
        write("go", "")
        while self._read():
            pass
        assert self.process.wait() == status, self.screen
        return self.screen


def job(mapper, *more):
    return ["--input", write("in", "b\na\n"), "--mapper", mapper, *more]


def test_progress_shows_status_as_text_and_gives_way_to_the_summary():
    mapper = rf"printf 'reporter:status:[red]busy\033[2J\n' >&2; {GATE}; echo '[b]hi' >&2; cat"
    with Terminal(*job(mapper, "--output", "out")) as terminal:
        screen = terminal.wait_for(r"map-00000 .*\[red\]busy\\x1b\[2J\n")
        assert re.search(r"map +[━─]+ +\d+%.*B/s +0/1 tasks\ncpu \d+% +memory .*spilled", screen)
        lines = terminal.finish().splitlines()
    assert lines[0] == "[map-00000] [b]hi" and lines[1].startswith("aiomr: done in")
    assert [line.split()[0] for line in lines[2:]] == ["map", "reduce"]
    assert b"\x1b[2J" not in terminal.raw and b"\x1b[36m" in terminal.raw


@pytest.mark.parametrize("pipe_to", ["", "cat"])
def test_output_on_the_same_terminal_is_never_erased(pipe_to):
    reducer = "cat; sleep 0.6; echo c"
    with Terminal(*job(f"{GATE}; cat", "--reducer", reducer), pipe_to=pipe_to) as terminal:
        terminal.wait_for("elapsed")
        assert terminal.finish().startswith("a\nb\nc\n")


def test_a_failure_leaves_only_its_message():
    with Terminal(*job(f"{GATE}; exit 3"), env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("elapsed")
        assert terminal.finish(1).startswith("aiomr: task map-00000 failed")
    assert not re.search(rb"\x1b\[[0-9;]*m", terminal.raw)


def test_many_tasks_fit_a_narrow_terminal_and_an_interrupt_clears_it():
    for number in range(128):
        write(f"many/{'long' * 20}{number}", "a\n")
    words = ["--input", "many", "--workers", 128, "--mapper", "exec sleep 60"]
    with Terminal(*words, columns=30) as terminal:
        lines = terminal.wait_for(r"and 121 more running\n").splitlines()
        assert len(lines) <= 12 and max(map(len, lines)) < 30
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish(-signal.SIGINT) == ""


def test_a_dumb_terminal_gets_no_escapes():
    with Terminal(*job("sleep 0.9; cat", "--output", "out"), env={"TERM": "dumb"}) as terminal:
        assert terminal.finish().startswith("aiomr: done in")
    assert b"\x1b" not in terminal.raw


def test_quiet_leaves_only_errors():
    noisy = "echo hi >&2; echo reporter:counter:a,b,1 >&2; sleep 0.8; cat"
    with Terminal(*job(noisy, "--quiet", "--output", "out")) as terminal:
        terminal.finish()
    assert terminal.raw == b""
    assert "failed" in aiomr("run", *job("false", "--quiet"), status=1).stderr


def test_a_job_off_a_terminal_gets_plain_lines_and_imports_no_display():
    script = (
        "import sys; from aiostream_mr.cli.commands import run; "
        "from aiostream_mr.cli.display import console; console.PLAIN_EVERY_SECONDS = 0.5;"
        "run.main(sys.argv[1:]); assert not {'rich', 'psutil', 'orjson'} & {*sys.modules}"
    )
    command = [sys.executable, "-c", script, *job("sleep 1; cat")]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.match(r"aiomr: map \d+%, 0/1 tasks, 4 B at \d+ B/s", done.stderr)
    assert done.stdout == "a\nb\n"


def test_one_slow_reducer_earns_a_hint():
    records = "".join(f"{number}\n" for number in range(1000)).encode()
    words = ["--reducer", "sleep 2; cat", "--workers", 8, "--output", "out"]
    assert "--reducers auto" in aiomr("run", *words, stdin=records).stderr


def test_hadoops_door_logs_progress_unless_quiet():
    words = ["streaming", "-input", write("in", "a\n" * 99), "-reducer", "cat"]
    log = aiomr(*words, "-mapper", "sh -c 'cat; sleep 1.4'", "-output", "out").stderr
    assert re.search(r"INFO mapreduce.Job:  map [1-9]\d% reduce 0%", log)
    assert aiomr(*words, "-mapper", "cat", "-output", "out2", "--quiet").stderr == ""


@pytest.mark.parametrize("source", ["in", "-"])
def test_a_small_job_imports_nothing_for_cutting(source):
    script = (
        "import sys; from aiostream_mr.cli.commands import run; run.main(sys.argv[1:]);"
        "assert not [name for name in sys.modules if '.cutting' in name]"
    )
    write("in", "a\n")
    command = [sys.executable, "-c", script, "--input", source, "--mapper", "cat"]
    assert subprocess.check_output(command, input=b"a\n") == b"a\n"

import os
import pickle
import random
import shlex
import socket
import sys
import threading
import time

import pytest
from aiostream_mr.process.pipes import write_all
from process_support import collect, eventually, is_gone, run, start, supervise

from aiostream_mr.blocks import MIB, FileBlock
from aiostream_mr.errors import InputError, ProgramError, SettingsError, Stopped
from aiostream_mr.process import program
from aiostream_mr.process.shell.command import prepare
from aiostream_mr.process.watchdog import Watchdog

PRINTER = shlex.join([sys.executable, "-Sc", "while True: print('y')"])
DATA = random.Random(1).randbytes(3 * MIB)


@pytest.fixture
def task(tmp_path):
    with Watchdog(f"AIOMR_TEST={tmp_path}") as watchdog:
        before = os.listdir("/dev/fd"), threading.active_count()
        supervision = supervise(tmp_path, watchdog)
        yield supervision
        assert (os.listdir("/dev/fd"), threading.active_count()) == before
        assert not supervision.pids


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat /dev/stdin", b"a\nb\n"),
        (["sed", "s/a/$x | y/"], b"$x | y\nb\n"),
        ("yes | head -1 && echo next", b"y\nnext\n"),
        (f"{PRINTER} | head -1", b"y\n"),
        ("grep z", b""),
        (["grep", "z"], b""),
        ("LC_ALL=C grep z | sort | grep y", b""),
        ("grep -q z && echo found || echo none", b"none\n"),
        ("grep z || [ $? = 1 ]", b""),
        ("set -eu; cat | cat; (cat | cat)", b"a\nb\n"),
        ("true | false; echo $? # note", b"1\n"),
        ("while read x; do echo $x | grep a | cat; done", b"a\n"),
        ("true | (exit 2); echo ${PIPESTATUS[*]}", b"0 2\n"),
        ("f() { cat; }; f | f", b"a\nb\n"),
        ("no-such-program 2>/dev/null || cat", b"a\nb\n"),
        ("cat <<END | cat\nit's\nEND", b"it's\n"),
    ],
)
def test_commands_keep_their_meaning(task, command, output):
    assert run(task, command) == output
    assert b"aiomr" not in task.shown


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("exit 3", 3),
        ("false | cat", 1),
        ("false | cat; echo done", 1),
        ("false | cat; exit 0", 1),
        ("false | cat && cat | cat", 1),
        ("false | cat; (true) | (true)", 1),
        ("for n in 1 0; do (exit $n) | cat; done", 1),
        ("f() { false | cat; }; f; true", 1),
        ("cat | while read x; do false | cat; done", 1),
        ("(cat | (exit 4) | cat); true", 4),
        ("{ false | cat; } 2>/dev/null | cat", 1),
        ('x="$(false | cat)"; true', 1),
        ("trap 'true' EXIT; false | cat", 1),
        ("printf unfinished >&2; false | cat", 1),
        ("grep a missing | cat", 2),
        ("grep a | false", 1),
        ("false | grep a", 1),
        (f"false | {PRINTER} | head -1", 1),
        ("sh -c 'kill -9 $$'", -9),
        ("sh -c 'kill -9 $$' | cat", -9),
        ("true; no-such-program", 127),
    ],
)
def test_any_failed_stage_fails_the_program(task, command, status):
    with pytest.raises(ProgramError) as caught:
        run(task, command)
    assert (caught.value.status, caught.value.command) == (status, command)
    assert ("memory" in caught.value.hint) == (status == -9)
    assert b"aiomr" not in task.shown


def test_accepted_statuses_hold_for_stages_too(task):
    task.ok_statuses = (0, 3)
    assert run(task, "(cat; exit 3) | (cat; exit 3)") == b"a\nb\n"


def test_a_failure_keeps_only_the_end_of_stderr(task):
    with pytest.raises(ProgramError) as caught:
        run(task, "seq 100000 >&2; exit 1")
    assert caught.value.stderr_tail.split() == [str(n) for n in range(99_986, 100_001)]
    assert task.shown.count(b"\n") == 100_000


@pytest.mark.parametrize("command", ["up.sh", "./up.sh", "cat | A=1 up.sh", ["up.sh"], "'up.sh'"])
def test_a_script_needs_no_execute_bit(task, tmp_path, command):
    (tmp_path / "up.sh").write_text("#!/usr/bin/env bash\n[[ a ]] && tr a-z A-Z\n")
    assert run(task, command) == b"A\nB\n"
    assert not os.access(tmp_path / "up.sh", os.X_OK)


def test_a_stray_file_does_not_hide_a_program(task, tmp_path):
    (tmp_path / "sort").write_text("echo local; exit $1\n")
    assert run(task, "sort") == b"a\nb\n"
    assert run(task, "sort 0", shipped=["sort"]) == b"local\n"
    with pytest.raises(ProgramError) as caught:
        run(task, "sort 2", shipped=["sort"])
    assert "no #! line" in caught.value.hint


@pytest.mark.parametrize(
    ("command", "script", "message"),
    [
        ("cat | nothing-here -x", b"", "'nothing-here' was not found"),
        (["nothing-here"], b"", "was not found"),
        ("s", b"#!/bin/sh\r\n", "ends in CR"),
        ("./s | cat", b"\xef\xbb\xbf#!/bin/sh\n", "BOM"),
        ("s", b"#!/no/python\n", "interpreter /no/python"),
        ("s", b"#!/usr/bin/env python0\n", "interpreter python0"),
        ("s", b"\x7fELF\0", "chmod"),
        ("cat \0", b"", "NUL"),
        ([], b"", "empty"),
    ],
)
def test_a_command_that_cannot_start_is_refused(tmp_path, command, script, message):
    (tmp_path / "s").write_bytes(script)
    with pytest.raises(SettingsError, match=message):
        prepare(command, "mapper", folder=str(tmp_path), path=os.environ["PATH"])


def test_a_script_given_as_an_argument_is_not_checked(tmp_path):
    (tmp_path / "s").write_bytes(b"#!/bin/sh\r\n")
    command = prepare("cat s | cat", "mapper", folder=str(tmp_path), path=os.environ["PATH"])
    assert pickle.loads(pickle.dumps(command)) == command


def test_a_failed_spawn_is_explained(task):
    task.env = {"BIG": "x" * 3 * MIB}
    with pytest.raises(SettingsError, match="too long"):
        run(task, "cat")


@pytest.mark.parametrize("bytes_left", [len(DATA), MIB + 5, 0])
def test_a_file_block_arrives_whole_even_if_the_file_shrank(task, tmp_path, bytes_left):
    (tmp_path / "in").write_bytes(DATA[:bytes_left])
    with open(tmp_path / "in", "rb") as file:
        feed = [FileBlock(memoryview(DATA)[7:], file.fileno(), 7)]
        assert collect(start(task, "cat", start(task, ["cat"], feed))) == DATA[7:]


def test_a_program_may_stop_reading(task):
    assert collect(start(task, "head -1", start(task, "yes"))) == b"y\n"


def test_a_failed_feed_is_the_cause_and_never_looks_like_the_end(task, tmp_path):
    def feed():
        yield memoryview(DATA)
        raise InputError("in", "is cut short")

    with pytest.raises(InputError):
        collect(start(task, "cat; echo >finished", feed()))
    assert not (tmp_path / "finished").exists()
    with pytest.raises(ProgramError, match="status 5"):
        collect(start(task, "cat", start(task, "exit 5")))


@pytest.mark.parametrize("how", ["close", "stop", "kill"])
def test_nothing_outlives_an_unwanted_program(task, how):
    blocks = start(task, "sleep 60 & echo $!; wait", [memoryview(DATA)])
    pids = [int(bytes(next(blocks))), *task.pids]
    if how == "close":
        blocks.close()
    else:
        task.kill() if how == "kill" else task.stop.set()
        with pytest.raises(Stopped):
            next(blocks)
    eventually(lambda: all(map(is_gone, pids)))


@pytest.mark.parametrize(("redirect", "held"), [("", b"stdout"), (">/dev/null", b"stderr")])
def test_an_idle_background_process_is_killed(task, monkeypatch, redirect, held):
    monkeypatch.setattr(program, "STDOUT_GRACE_SECONDS", 0.2)
    pid = int(run(task, f"sleep 60 {redirect} & echo $!"))
    assert held in task.shown
    eventually(lambda: is_gone(pid))


def test_a_busy_background_process_is_waited_for(task, monkeypatch):
    monkeypatch.setattr(program, "STDOUT_GRACE_SECONDS", 0.3)
    spin = "import time\nwhile time.process_time() < 0.6: pass\nprint('late')"
    assert run(task, shlex.join([sys.executable, "-Sc", spin]) + " &") == b"late\n"


def test_a_busy_background_process_may_finish_its_file(task, tmp_path, monkeypatch):
    monkeypatch.setattr(program, "_BUSY_CPU_SHARE", 0.002)  # The machine may be loaded.
    spin = "import time\nwhile time.process_time() < 0.6: pass\nprint('late')"
    run(task, shlex.join([sys.executable, "-Sc", spin]) + f" > {tmp_path}/side &")
    assert (tmp_path / "side").read_text() == "late\n"


def test_a_background_process_that_spins_for_ever_times_out(task, monkeypatch):
    monkeypatch.setattr(program, "STDOUT_GRACE_SECONDS", 0.3)
    task.timeout = 0.2
    with pytest.raises(ProgramError, match="timed out"):
        run(task, "while :; do :; done &")


def test_only_the_programs_own_silence_is_idle(task):
    task.timeout = 0.3
    blocks = start(task, "echo; sleep 0.1; echo; sleep 60")
    next(blocks)
    time.sleep(0.5)
    assert next(blocks) == b"\n"
    with pytest.raises(ProgramError, match="timed out"):
        next(blocks)


def socket_pair():
    return tuple(end.detach() for end in socket.socketpair())


@pytest.mark.parametrize("open_pair", [os.pipe, socket_pair, os.openpty])
def test_write_all_stops_though_nobody_reads(open_pair):
    reader, writer = open_pair()
    stop = threading.Event()
    timer = threading.Timer(0.1, stop.set)
    timer.start()
    with pytest.raises(Stopped):
        write_all(writer, memoryview(b"x" * 8 * MIB), stop)
    timer.join()
    assert os.read(reader, 3) == b"xxx" and os.get_blocking(writer)
    os.close(reader)
    os.close(writer)


def test_write_all_appends_to_a_file(tmp_path):
    with open(tmp_path / "out", "wb") as file:
        for _ in range(2):
            write_all(file.fileno(), memoryview(DATA), threading.Event())
    assert (tmp_path / "out").read_bytes() == DATA * 2

import asyncio
import os
import pickle
import random
import shlex
import subprocess
import sys
import time

import pytest
from process_support import collect, is_gone, run, start, supervise
from support import wait_until

from aiostream_mr.blocks import MIB, FileBlock
from aiostream_mr.errors import InputError, ProgramError, SettingsError
from aiostream_mr.flow.flow import Sink
from aiostream_mr.process import program
from aiostream_mr.process.shell.command import prepare
from aiostream_mr.process.watchdog import Watchdog


def python(code):
    return shlex.join([sys.executable, "-Sc", code])


PRINTER = python("while True: print('y')")
SPINNER = python("import time\nwhile time.process_time() < 0.8: pass\nprint('late')")
DEAF = "(trap '' PIPE; while echo y; do :; done 2>/dev/null; exit 3)"
DATA = random.Random(1).randbytes(3 * MIB)


@pytest.fixture
def task(tmp_path):
    with Watchdog(str(tmp_path)) as watchdog:
        supervision = supervise(tmp_path, watchdog)
        yield supervision
        assert not supervision.pids


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(program, "LATE_NOTICE_SECONDS", 0.1)
    monkeypatch.setattr(program, "LATE_OUTPUT_SECONDS", 0.3)
    monkeypatch.setattr(program, "LEFTOVER_SECONDS", 0.3)


@pytest.mark.parametrize(
    "command",
    [
        "cat /dev/stdin",
        r"""sed -e 's/a/$x | y/' -e "s/b/\"/" -e s/y/\ / # note""",
        "yes | cat | head -1 && echo next",
        f"{PRINTER} | head -1",
        f"{DEAF} | head -1",
        f"BASH_VERSION=3.2; {DEAF} | head -1",
        "{ yes | cat; echo more; } | head -1",
        "set -o pipefail; yes | head -1",
        "grep z",
        "grep z < /dev/null",
        "cd . && LC_ALL=C grep z | sort | grep y",
        "set -euo pipefail; IFS=,; grep -e z -e 'y x' | sort",
        "{ cat | grep z; } | sort",
        "if true; then grep z; fi",
        "grep y || grep z",
        "grep -q z && echo found",
        "cat | grep z; echo next",
        "grep z || [ $? = 1 ]",
        "grep z | cat; echo ${PIPESTATUS[*]}",
        "false | cat | grep z || echo handled",
        "false | cat && false || echo handled",
        "{ false | cat; } || echo handled",
        "if false | grep -q a; then echo yes; else echo no; fi",
        "! false | grep z",
        "no-such-program 2>/dev/null || cat",
        "false; cat",
        "true | false; echo $? # note",
        "true | (exit 2); echo ${PIPESTATUS[*]} | cat",
        "(exit 3); echo $? | cat",
        "set -e; ! true; echo $? | cat",
        ": last; echo $_ | cat",
        "set -e; { cat; } | cat; echo $- $# $0",
        "while read x; do false | echo $x; done",
        "f() { cat; }; f | f",
        "exec cat | cat",
        "shopt -s lastpipe 2>/dev/null; cat | read x; echo $x",
        "sh -c 'echo e >&2' >/dev/null |& cat",
        "sleep 9 >/dev/null & jobs -p | wc -l; kill $!",
        "cat | cat & wait",
        "time cat | cat",
        "set -x; cat | cat",
        "cat <<END | cat\nit's $LINENO\nEND\necho $LINENO |\n cat; echo $LINENO | cat",
        "true |\n\n cat\necho $LINENO",
        "true\ntrue | cat\n{ cat < absent | cat; } 2>&1 || true",
        "shopt -s extglob\necho @(x|y) | cat",
    ],
)
async def test_a_command_that_works_gives_what_bash_gives(task, command):
    plain = subprocess.run(["bash", "-c", command, "bash"], input=b"a\nb\n", capture_output=True)
    assert await run(task, command) == plain.stdout
    assert b"aiomr" not in task.shown


async def test_a_list_of_words_needs_no_shell(task):
    assert await run(task, ["sed", "s/a/$x | y/"]) == b"$x | y\nb\n"
    assert await run(task, ["grep", "z"]) == b""


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("exit 3", 3),
        ("false | cat", 1),
        ("BASH_VERSION=3.2; false | cat", 1),
        ("false | cat; echo $?", 1),
        ("false | cat; exit 0", 1),
        ("cat | false; echo done", 1),
        ("false | cat && cat | cat", 1),
        ("false || false | cat", 1),
        ("false | cat & wait", 1),
        ("(cat | (exit 4) | cat); true", 4),
        ("{ false | cat; } 2>/dev/null | cat", 1),
        ("if true; then false | cat; fi", 1),
        ("set -e; { (exit 5); echo on; } | cat", 5),
        ("set -e; f() { sh -c 'exit 5'; echo on; }; f | cat", 5),
        ("exec false | cat", 1),
        ("{ trap true EXIT; false; } | cat", 1),
        ("exec 2>/dev/null; false | cat", 1),
        ("printf unfinished >&2; false | cat", 1),
        ("false <<E | cat\nit's\nE", 1),
        ("grep a absent | cat", 2),
        ("grep a < absent", 1),
        ("grep a < absent | cat", 1),
        ("cat | grep a > absent/file", 1),
        ("grep z | false", 1),
        ("set -o pipefail; grep z | false", 1),
        ("false | grep a", 1),
        ("grep z; false", 1),
        ("grep z || false", 1),
        ("set -e; grep z; grep a", 1),
        ("set -e; cat | grep z; echo on", 1),
        ("set -e; v=$(grep z); cat", 1),
        ("set -eo pipefail; grep z | cat; cat", 1),
        ("set -o pipefail; yes | head -1 && echo on", -13),
        ("while read x; do echo $x | grep a; done", 1),
        (f"false | {PRINTER} | head -1", 1),
        ("yes > >(head -1 >/dev/null) | cat", -13),
        ("sh -c 'kill -9 $$'", -9),
        ("sh -c 'kill -9 $$' | cat", -9),
        ("sh -c 'sleep 0.1; kill -9 $$' | true", -9),
        ("true; no-such-program", 127),
    ],
)
async def test_a_failure_that_is_not_handled_fails_the_program(task, command, status):
    with pytest.raises(ProgramError) as caught:
        await run(task, command)
    assert (caught.value.status, caught.value.command) == (status, command)
    assert ("memory" in caught.value.hint) == (status == -9)
    assert ("--ok-exit-codes" in caught.value.hint) == (status == 1 and not task.shown)
    assert b"aiomr-note" not in task.shown


@pytest.mark.parametrize("command", ["tac", "tac | cat", "mine"])
@pytest.mark.parametrize("is_exported", [True, False])
async def test_functions_come_from_the_jobs_environment(task, tmp_path, command, is_exported):
    name, body = command.split()[0], "() { sed s/^/x/; }"
    (tmp_path / "lib.sh").write_text(name + body)
    task.env |= {f"BASH_FUNC_{name}%%": body} if is_exported else {"BASH_ENV": "./lib.sh"}
    assert await run(task, command) == b"xa\nxb\n"


async def test_accepted_statuses_hold_for_stages_too(task):
    task.ok_statuses = (0, 3)
    assert await run(task, "(cat; exit 3) | (cat; exit 3)") == b"a\nb\n"


async def test_a_failure_keeps_only_the_end_of_stderr(task):
    with pytest.raises(ProgramError) as caught:
        await run(task, "seq 100000 >&2; exit 1")
    assert caught.value.stderr_tail.split() == [str(n) for n in range(99_986, 100_001)]
    assert task.shown.count(b"\n") == 100_000


@pytest.mark.parametrize("command", ["up.sh", "./up.sh", "cat | A=1 up.sh", ["up.sh"], "'up.sh'"])
async def test_a_script_needs_no_execute_bit(task, tmp_path, command):
    (tmp_path / "up.sh").write_text("#!/usr/bin/env bash\n[[ a ]] && tr a-z A-Z\n")
    assert await run(task, command) == b"A\nB\n"
    assert not os.access(tmp_path / "up.sh", os.X_OK)


async def test_a_stray_file_does_not_hide_a_program(task, tmp_path):
    (tmp_path / "sort").write_text("echo local; exit $1\n")
    assert await run(task, "sort") == b"a\nb\n"
    assert await run(task, "sort 0", shipped=["sort"]) == b"local\n"
    with pytest.raises(ProgramError) as caught:
        await run(task, "sort 2", shipped=["sort"])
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
        prepare(command, "mapper", folder=str(tmp_path), env=os.environ)


def test_a_script_given_as_an_argument_is_not_checked(tmp_path):
    (tmp_path / "s").write_bytes(b"#!/bin/sh\r\n")
    command = prepare("cat s | cat", "mapper", folder=str(tmp_path), env=os.environ)
    assert pickle.loads(pickle.dumps(command)) == command


async def test_a_failed_spawn_is_explained(task):
    task.env = {"BIG": "x" * 3 * MIB}
    with pytest.raises(SettingsError, match="too long"):
        await run(task, "cat")


@pytest.mark.parametrize("bytes_left", [len(DATA), MIB + 5, 0])
async def test_a_file_block_arrives_whole_even_if_the_file_shrank(task, tmp_path, bytes_left):
    (tmp_path / "in").write_bytes(DATA[:bytes_left])
    with open(tmp_path / "in", "rb") as file:
        feed = [FileBlock(memoryview(DATA)[7:], file.fileno(), 7)]
        assert await collect(start(task, "cat", start(task, ["cat"], feed))) == DATA[7:]


async def test_a_program_may_stop_reading(task):
    assert await collect(start(task, "head -1", start(task, "seq 1000000"))) == b"1\n"


async def test_an_endless_program_ends_when_the_next_stops_reading(task):
    assert await asyncio.wait_for(collect(start(task, "head -1", start(task, "yes"))), 20) == b"y\n"


async def test_a_failed_feed_is_the_cause_and_never_looks_like_the_end(task, tmp_path):
    def feed():
        yield memoryview(DATA)
        raise InputError("in", "is cut short")

    with pytest.raises(InputError):
        await collect(start(task, "cat; echo >finished", feed()))
    assert not (tmp_path / "finished").exists()
    with pytest.raises(ProgramError, match="status 5"):
        await collect(start(task, "cat", start(task, "exit 5")))


async def test_nothing_outlives_a_cancelled_program(task):
    output = bytearray()
    flow = start(task, "sleep 60 & echo $!; wait", [memoryview(DATA)])
    running = asyncio.create_task(flow.into(Sink(output.extend)))
    await asyncio.to_thread(wait_until, lambda: output)
    pids = [int(output), *task.pids]
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    wait_until(lambda: all(map(is_gone, pids)))


async def test_late_output_is_waited_for_with_a_warning(task, impatient, monkeypatch):
    monkeypatch.setattr(program, "LATE_OUTPUT_SECONDS", 60)
    assert await run(task, "cat > >(sleep 1; cat)") == b"a\nb\n"
    assert task.shown.count(b"holds its stdout") == 1


async def test_an_idle_holder_of_stdout_fails_the_task(task, impatient):
    with pytest.raises(ProgramError, match="held its stdout") as caught:
        await run(task, "sleep 60 & echo $! >&2")
    wait_until(lambda: is_gone(int(caught.value.stderr_tail)))


async def test_a_busy_holder_of_stdout_is_waited_for(task, impatient):
    assert await run(task, f"{SPINNER} &") == b"late\n"


@pytest.mark.parametrize("redirection", [">/dev/null", "&>/dev/null"])
async def test_another_idle_leftover_is_killed(task, impatient, redirection):
    pid = int(await run(task, f"sleep 60 {redirection} & echo $!"))
    assert b"idle; killed it" in task.shown
    wait_until(lambda: is_gone(pid))


@pytest.mark.parametrize("redirection", [">side", "&>side"])
async def test_a_busy_leftover_may_finish_its_file(task, tmp_path, impatient, redirection):
    await run(task, f"{SPINNER} {redirection} &")
    assert (tmp_path / "side").read_text() == "late\n" and not task.shown


@pytest.mark.parametrize("redirection", ["", "&>/dev/null"])
async def test_a_background_process_that_spins_for_ever_times_out(task, redirection):
    task.timeout = 0.2
    with pytest.raises(ProgramError, match="timed out"):
        await asyncio.wait_for(run(task, f"while :; do :; done {redirection} &"), 10)


async def test_only_the_programs_own_silence_is_idle(task):
    task.timeout, output = 0.5, bytearray()

    def take_slowly(block):
        time.sleep(0 if output else 1)
        output.extend(block)

    with pytest.raises(ProgramError, match="timed out"):
        await start(task, "echo; sleep 0.1; echo; sleep 60").into(Sink(take_slowly))
    assert output == b"\n\n"

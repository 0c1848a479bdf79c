"""What macOS lacks, simulated on any system."""

import fcntl
import os
import resource
import select
import signal
import subprocess
import sys
import threading

import pytest
from support import wait_until, write

from aiostream_mr.storage.files import InputFile
from aiostream_mr.storage.reading import read_file

pytestmark = pytest.mark.usefixtures("here")
DATA = b"".join(b"%099d\n" % number for number in range(40_000))
# With no /proc, stdout cannot be opened again. Each write to it adds a byte to `writes`.
WITHOUT_PROC = """import os, sys
from aiostream_mr.cli.main import main
from aiostream_mr.output import stdout
stdout.reopen = lambda *_: None
def write(descriptor, data, real=os.write):
    if descriptor == 1:
        real(log, b"w")
    return real(descriptor, data)
log, os.write = os.open("writes", os.O_WRONLY | os.O_CREAT), write
sys.exit(main())
"""


def start(stdout=subprocess.PIPE):
    write("in", DATA)
    command = [sys.executable, "-c", WITHOUT_PROC, "run", "--input=in", "--reducers=0"]
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE)


def test_a_piped_stdout_gets_whole_blocks():
    with start() as job:
        assert job.communicate(timeout=60)[0] == DATA
    assert job.returncode == 0 and 0 < os.path.getsize("writes") < len(DATA) // 16_384


def test_a_pipe_that_is_not_blocking_gets_everything():
    ours, theirs = os.pipe()
    os.set_blocking(theirs, False)
    with start(theirs) as job, open(ours, "rb") as pipe:
        os.close(theirs)
        assert pipe.read() == DATA and job.wait(60) == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_a_job_stops_while_its_stdout_is_full(number):
    ours, theirs = os.pipe()
    with open(ours, "rb") as reader, open(theirs, "wb"), start(theirs) as job:
        wait_until(lambda: not select.select([], [theirs], [], 0)[1])
        job.terminate() if number == signal.SIGTERM else reader.close()
        assert b"Traceback" not in job.communicate(timeout=20)[1]
    assert job.returncode in (-number, 128 + number)


def test_a_pipe_is_read_through_a_descriptor_above_1023(monkeypatch, request):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    request.addfinalizer(lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits))
    ours, theirs = os.pipe()
    with open(ours, "rb"):
        with open(theirs, "wb") as pipe:
            pipe.write(b"a\n")
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(os, "dup", lambda number: fcntl.fcntl(number, fcntl.F_DUPFD, 1024))
        file = InputFile(f"/dev/fd/{ours}", "pipe", None)
        assert [bytes(block) for block in read_file(file, 0, None, threading.Event())] == [b"a\n"]

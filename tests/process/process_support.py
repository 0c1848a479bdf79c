import os
import threading
import time

import psutil

from aiostream_mr.process.program import run_program
from aiostream_mr.process.shell.command import prepare
from aiostream_mr.process.supervision import Supervision


def supervise(folder=".", watchdog=None, **settings):
    """Return a Supervision whose `shown` collects its stderr."""
    shown = bytearray()
    supervision = Supervision(
        folder=str(folder),
        env=os.environ,
        stop=threading.Event(),
        watchdog=watchdog,
        on_stderr=shown.extend,
        **settings,
    )
    supervision.shown = shown
    return supervision


def start(supervision, command, feed=(), **options):
    path = os.environ["PATH"]
    prepared = prepare(command, "mapper", folder=supervision.folder, path=path, **options)
    return run_program(prepared, iter(feed), supervision)


def collect(blocks):
    return b"".join(bytes(block) for block in blocks)


def run(supervision, command, data=b"a\nb\n", **options):
    return collect(start(supervision, command, [memoryview(data)], **options))


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

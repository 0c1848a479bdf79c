"""A pool of workers, with a small program that speaks their frames."""

import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest
from support import wait_until

from aiostream_mr.errors import ProgramError
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.process.turn import Turn
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.process.workers import WorkerPool

ECHO = """
import os, sys, time
read, out = sys.stdin.buffer.read, sys.stdout.buffer
def send(kind, data):
    out.write(kind + len(data).to_bytes(7) + data); out.flush()
while head := read(8):
    kind, data = head[:1], read(int.from_bytes(head[1:]))
    if data == b"fail":
        send(b"L", b"no luck"); sys.exit(3)
    if data == b"hang":
        time.sleep(60)
    if kind == b"R":
        print(f"reporter:counter:pid,{os.getpid()},1\\n{data.decode()}", end="", file=sys.stderr)
    else:
        sys.stderr.flush(); send(kind, data)
open("retired", "w")
"""


async def test_a_worker_serves_tasks_until_it_fails_and_ends_with_its_pool(tmp_path):
    command = Command("mapper", "echo", (sys.executable, "-S", "-c", ECHO))

    async def serve(request, data=b"", timeout=None):
        said, output = [], bytearray()
        supervision = Supervision(
            folder=str(tmp_path), env={}, watchdog=watchdog, on_stderr=said.append, timeout=timeout
        )
        source = Flow.of(iter([memoryview(data)]), supervision.stop)
        turn = Turn(pool, lambda worker: request)
        await turn.output_of(command, source, supervision).into(Sink(output.extend))
        (((_, pid), count),) = supervision.counters.items()
        assert (output, said, count) == (data, [request + b"\n"], 1)
        return int(pid)

    with Watchdog("test-workers") as watchdog:
        async with WorkerPool() as pool:
            first = await serve(b"one", os.urandom(3_000_000))
            assert await serve(b"two", b"x") == first
            with pytest.raises(ProgramError, match="status 3") as failure:
                await serve(b"fail")
            assert failure.value.stderr_tail == "no luck"
            with pytest.raises(ProgramError, match="timed out"):
                await serve(b"hang", timeout=0.2)
            os.kill(second := await serve(b"three"), signal.SIGKILL)
            with suppress(psutil.NoSuchProcess):
                wait_until(lambda: psutil.Process(second).status() == psutil.STATUS_ZOMBIE)
            last = await serve(b"four")
    assert (tmp_path / "retired").exists()
    assert not any(map(psutil.pid_exists, (first, second, last)))

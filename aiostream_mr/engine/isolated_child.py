"""The child's side of an isolated job. It does not outlive its host."""

import asyncio
import os
import pickle
import threading
import traceback
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from aiostream_mr.engine import isolated_link as link
from aiostream_mr.engine.api import run_into
from aiostream_mr.engine.ordered_output import to_stdout
from aiostream_mr.engine.threads import offload
from aiostream_mr.errors import JobError, Stopped
from aiostream_mr.events import Result
from aiostream_mr.job import Job
from aiostream_mr.process.pipes import Writer


class _Host:
    def __init__(self, control: int, pid: int) -> None:
        self._control, self._pid = control, pid
        self._has_left = threading.Event()

    def serve(self) -> None:
        frames, requests = link.Frames(), list[bytes]()
        while not requests:
            if not (block := self._read(self._control, self._has_left)):
                return
            requests = frames.completed_by(block)
        try:
            self._tell(link.Outcome(asyncio.run(self._run(pickle.loads(requests[0])))))
        except asyncio.CancelledError:
            return
        except Exception as error:
            if not isinstance(error, JobError):  # Pickling drops the traceback.
                error.add_note(f"In the engine's process:\n{traceback.format_exc()}")
            self._tell(link.Outcome(error))

    async def _run(self, request: link.Request) -> Result:
        steps = [request.job] if isinstance(request.job, Job) else request.job
        for index, input_pipe in request.input_pipes.items():
            steps[index] = replace(steps[index], inputs=self._input(index, input_pipe))
        job = steps[0] if isinstance(request.job, Job) else steps
        pipe = request.output_pipe
        consumer = to_stdout if pipe is None else partial(_write_output, pipe)
        on_event = self._tell if request.wants_events else None
        running = asyncio.create_task(run_into(consumer, job, on_event, False))
        threading.Thread(target=self._cancel_on_leaving, args=[running], daemon=True).start()
        return await running

    def _cancel_on_leaving(self, running: asyncio.Task[Result]) -> None:
        """A thread does this, since the loop may be held up by a host that takes no events."""
        self._read(self._control, self._has_left)
        self._has_left.set()
        with suppress(RuntimeError):  # The loop has closed.
            running.get_loop().call_soon_threadsafe(running.cancel)

    async def _input(self, step: int, pipe: int) -> AsyncIterator[bytes]:
        self._tell(link.InputWanted(step))
        frames, stop = link.Frames(), threading.Event()
        while block := await offload(partial(self._read, pipe, stop), stop.set):
            for frame in frames.completed_by(block):
                if not frame:
                    return
                yield frame
        raise JobError("the host died before the end of its input")

    def _read(self, descriptor: int, stop: threading.Event) -> bytes:
        return link.read_some(descriptor, stop, lambda: os.getppid() != self._pid)

    def _tell(self, reply: object) -> None:
        with suppress(Stopped, ConnectionError):
            Writer(self._control, self._has_left).write(link.message(reply))


def _write_output(pipe: int, block: memoryview, stop: threading.Event) -> None:
    Writer(pipe, stop).write(block)


def main(control: int, host: int) -> None:
    _Host(control, host).serve()
    os._exit(0)  # The host is waiting, and nothing here is left to tidy.

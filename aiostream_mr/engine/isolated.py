"""The host's side of a job that runs in a child process, out of reach of the host's GIL."""

import asyncio
import os
import pickle
import re
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from aiostream_mr.engine import isolated_link as link
from aiostream_mr.engine.channel import Channel, SourceError, batched
from aiostream_mr.engine.ordered_output import Consumer, to_stdout
from aiostream_mr.engine.threads import offload, task_group, wind_up
from aiostream_mr.errors import MachineError, SettingsError
from aiostream_mr.events import Event, Result
from aiostream_mr.job import Job
from aiostream_mr.process import pipes
from aiostream_mr.process.child import open_pipe, start_failure

# The child must be this copy of aiomr, whatever the host's sys.path has become since.
_START = (
    "import sys; sys.path[:] = sys.argv[3:]; import aiostream_mr; del sys.path[0]; "
    "from aiostream_mr.engine.isolated_child import main; main(*map(int, sys.argv[1:3]))"
)
_OWN_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")


async def run_isolated(
    consumer: Consumer, job: Job | Sequence[Job], on_event: Callable[[Event], object] | None
) -> Result:
    child = _EngineProcess(job, consumer, on_event)
    # In a task of its own, the task group cannot disturb the caller's cancellation.
    running = asyncio.create_task(child.run())
    try:
        await asyncio.wait([running])
        return running.result()
    except SourceError as error:
        raise error.__cause__ or error from None
    finally:
        try:
            await wind_up(running)
        finally:
            await offload(child.close)


class _EngineProcess:
    """Call `close`, which blocks, however `run` ends."""

    def __init__(
        self,
        job: Job | Sequence[Job],
        consumer: Consumer,
        on_event: Callable[[Event], object] | None,
    ) -> None:
        self._consumer, self._on_event = consumer, on_event
        self._is_chain = not isinstance(job, Job)
        self._steps = [job] if isinstance(job, Job) else list(job)
        if not all(isinstance(step, Job) for step in self._steps):
            raise SettingsError("only a Job, or a list of them, can be run")
        self._inputs: dict[int, int] = {}
        self._cleanup = ExitStack()

    async def run(self) -> Result:
        await offload(self._start)
        replies = Channel()
        async with task_group() as group:
            group.create_task(_in_thread(partial(self._exchange, replies)))
            if self._consumer is not to_stdout:
                group.create_task(_in_thread(partial(self._relay, self._output, self._consumer)))
            outcome = await self._follow(replies, group)
        if outcome is None:
            status = await offload(self._process.wait)
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            raise MachineError(f"the engine's process {how} before the job ended")
        if isinstance(outcome.value, Exception):
            raise outcome.value
        return outcome.value

    def close(self) -> None:
        self._cleanup.close()

    def _start(self) -> None:
        try:
            with ExitStack() as theirs:
                inherited = self._input_descriptors()
                self._socket, their_socket = socket.socketpair()
                self._cleanup.enter_context(self._socket)
                control = theirs.enter_context(their_socket).fileno()
                size, their_inputs = link.TRANSFER_BYTES, {}
                for index, step in enumerate(self._steps):
                    if step.data is not None:
                        pipe = open_pipe(theirs, self._cleanup, size)
                        their_inputs[index], self._inputs[index] = pipe
                self._output, their_output = open_pipe(self._cleanup, theirs, size)
                ends = [control, their_output, *their_inputs.values()]
                for end in (self._socket.fileno(), self._output, *self._inputs.values(), *ends):
                    os.set_blocking(end, False)
                self._request = self._request_for(their_inputs, their_output)
                self._process = _spawn(control, ends + inherited)
        except OSError as error:
            raise start_failure("engine's process", error) from error
        self._cleanup.callback(self._end)

    def _end(self) -> None:
        # Unlike a close, this reaches the child even if a fork of the host holds the socket.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        self._process.wait()

    def _input_descriptors(self) -> list[int]:
        """An input such as /dev/fd/63 must be the same file in the child."""
        patterns = (pattern for step in self._steps for pattern in step.input_patterns)
        matches = filter(None, map(_OWN_DESCRIPTOR.fullmatch, patterns))
        return [int(match[1]) for match in matches if os.path.exists(match[0])]

    def _request_for(self, input_pipes: dict[int, int], output_pipe: int) -> memoryview:
        steps = [step if step.data is None else replace(step, inputs=b"") for step in self._steps]
        request = link.Request(
            job=steps if self._is_chain else steps[0],
            wants_events=self._on_event is not None,
            input_pipes=input_pipes,
            output_pipe=None if self._consumer is to_stdout else output_pipe,
        )
        try:
            return link.message(request)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise SettingsError(f"an isolated job's settings must be picklable: {error}") from None

    def _exchange(self, replies: Channel, stop: threading.Event) -> None:
        with suppress(ConnectionError):
            pipes.Writer(self._socket.fileno(), stop).write(self._request)
        self._relay(self._socket.fileno(), replies.put_from_thread, stop)
        replies.end()

    def _relay(self, descriptor: int, consumer: Consumer, stop: threading.Event) -> None:
        while block := link.read_some(descriptor, stop, lambda: self._process.poll() is not None):
            consumer(memoryview(block), stop)

    async def _follow(self, replies: Channel, group: asyncio.TaskGroup) -> link.Outcome | None:
        frames, feeding, outcome = link.Frames(), [], None
        while block := await replies.get():
            for reply in map(pickle.loads, frames.completed_by(block)):
                if isinstance(reply, link.Outcome):
                    outcome = reply
                elif isinstance(reply, link.InputWanted):
                    feeding.append(group.create_task(self._feed(reply.step)))
                elif self._on_event:
                    self._on_event(reply)
        for task in feeding:
            task.cancel()
        return outcome

    async def _feed(self, step: int) -> None:
        data, send = self._steps[step].data, partial(_send, self._inputs[step])
        assert data is not None
        with suppress(BrokenPipeError):  # The child's outcome will say why it stopped reading.
            if isinstance(data, AsyncIterable):
                channel = Channel()
                async with task_group() as group:
                    group.create_task(channel.fill_from(data))
                    group.create_task(_in_thread(partial(send, channel.blocks_in_thread)))
            else:
                await _in_thread(partial(send, partial(batched, data)))


def _send(
    pipe: int, blocks: Callable[[threading.Event], Iterable[bytes]], stop: threading.Event
) -> None:
    writer = pipes.Writer(pipe, stop)
    for block in blocks(stop):
        for start in range(0, len(block), link.TRANSFER_BYTES):
            writer.write(link.framed(memoryview(block)[start : start + link.TRANSFER_BYTES]))
    writer.write(link.framed(b""))


async def _in_thread(work: Callable[[threading.Event], None]) -> None:
    stop = threading.Event()
    await offload(partial(work, stop), stop.set)


def _spawn(control: int, descriptors: list[int]) -> subprocess.Popen[bytes]:
    python = [sys.executable, "-P", "-X", f"utf8={sys.flags.utf8_mode}", "-c", _START]
    search_path = [Path(__file__).parents[2], *sys.path]
    return subprocess.Popen(
        [*python, str(control), str(os.getpid()), *map(str, search_path)],
        pass_fds=descriptors,
        env=os.environ,
        start_new_session=True,  # Ctrl-C is for the host to act on.
    )

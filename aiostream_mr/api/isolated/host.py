"""The host's side of a job that runs in a child process."""

import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, aclosing
from dataclasses import replace
from itertools import chain

from aiostream_mr.api.isolated import link
from aiostream_mr.errors import MachineError, SettingsError
from aiostream_mr.events import Event, Result
from aiostream_mr.flow.descriptors import Descriptor, open_pipe, spawning
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.iterables import pieces_of
from aiostream_mr.flow.pipes import PipeReader, PipeWriter
from aiostream_mr.flow.steps import in_own_task, offload, task_group
from aiostream_mr.formats.lines import at_most
from aiostream_mr.job import Job
from aiostream_mr.process.child import exit_status, start_failure
from aiostream_mr.process.python import python_argv


async def run_isolated(
    job: Job | Sequence[Job], consumer: Sink | None, on_event: Callable[[Event], object] | None
) -> Result:
    with ExitStack() as cleanup:
        child = _EngineProcess(job, cleanup)
        try:
            await offload(lambda: child.start(on_event is not None, consumer is not None))
            outcome = await child.follow(consumer, on_event)
        finally:
            status = await in_own_task(child.end(), can_stop=False)
    if outcome is None:
        how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        raise MachineError(f"the engine's process {how} before the job ended")
    if isinstance(outcome.value, Exception):
        raise outcome.value
    return outcome.value


class _EngineProcess:
    def __init__(self, job: Job | Sequence[Job], cleanup: ExitStack) -> None:
        self._is_chain, self._cleanup = not isinstance(job, Job), cleanup
        self._steps = [job] if isinstance(job, Job) else list(job)
        self._inputs: dict[int, Descriptor] = {}
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, wants_events: bool, wants_output: bool) -> None:
        passed = self._inherited_inputs()
        with ExitStack() as theirs:

            def pipe(to_child: bool) -> tuple[Descriptor, int]:
                ends = open_pipe(link.TRANSFER_BYTES)
                our_end, their_end = reversed(ends) if to_child else ends
                passed.append(theirs.enter_context(their_end).number)
                return self._cleanup.enter_context(our_end), their_end.number

            try:
                self._requests, requests = pipe(to_child=True)
                self._replies, replies = pipe(to_child=False)
                self._output, output = pipe(to_child=False)
                inputs: dict[int, int] = {}
                for index, step in enumerate(self._steps):
                    if step.data is not None:
                        self._inputs[index], inputs[index] = pipe(to_child=True)
                self._request = self._pickled(
                    wants_events, inputs, output if wants_output else None
                )
                utf8 = f"utf8={sys.flags.utf8_mode}"
                python = python_argv("api.isolated.child", "-X", utf8, has_our_path=True)
                with spawning():
                    self._process = subprocess.Popen(
                        [*python, str(requests), str(replies)],
                        pass_fds=passed,
                        env=os.environ,
                        start_new_session=True,  # Ctrl-C is for the host to act on.
                    )
            except OSError as error:
                raise start_failure("engine's process", error) from error

    async def follow(
        self, consumer: Sink | None, on_event: Callable[[Event], object] | None
    ) -> link.Outcome | None:
        outcome, feeding = None, []
        async with task_group() as group, aclosing(link.frames_from(self._replies)) as replies:
            group.create_task(PipeWriter(self._requests).send(self._request))
            if consumer:
                group.create_task(PipeReader(self._output, link.TRANSFER_BYTES).into(consumer))
            async for frame in replies:
                reply = pickle.loads(frame)
                if isinstance(reply, link.Outcome):
                    outcome = reply
                elif isinstance(reply, link.InputWanted):
                    feeding.append(group.create_task(self._feed(reply.step)))
                elif on_event:
                    on_event(reply)
            for task in feeding:
                task.cancel()
        return outcome

    async def end(self) -> int:
        """Closing the pipes cancels the job, and the child exits once it has cleaned up."""
        self._cleanup.close()
        return await exit_status(self._process) if self._process else 0

    def _inherited_inputs(self) -> list[int]:
        """An input such as /dev/fd/63 must be the same file in the child."""
        patterns = (pattern for step in self._steps for pattern in step.input_patterns)
        matches = (re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", pattern) for pattern in patterns)
        return [int(match[1]) for match in matches if match and os.path.exists(match[0])]

    def _pickled(self, wants_events: bool, inputs: dict[int, int], output: int | None) -> bytes:
        steps = [step if step.data is None else replace(step, inputs=b"") for step in self._steps]
        try:
            return link.message(
                link.Request(steps if self._is_chain else steps[0], wants_events, inputs, output)
            )
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise SettingsError(f"an isolated job's settings must be picklable: {error}") from None

    async def _feed(self, step: int) -> None:
        data, stop = self._steps[step].data, threading.Event()
        assert data is not None
        async with pieces_of(data, stop) as pieces:
            contents = chain(map(bytes, at_most(link.TRANSFER_BYTES, filter(None, pieces))), [b""])
            frames = (memoryview(link.framed(content)) for content in contents)
            await Flow.of(frames, stop).into(PipeWriter(self._inputs[step]))

"""The child's side of an isolated job. It does not outlive its host."""

import asyncio
import os
import pickle
import traceback
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from aiostream_mr.api.isolated import link
from aiostream_mr.api.run import run_into
from aiostream_mr.errors import JobError
from aiostream_mr.flow.descriptors import Descriptor
from aiostream_mr.flow.pipes import PipeWriter
from aiostream_mr.job import Job


async def _serve(requests: Descriptor, replies: Descriptor) -> None:
    frames, writer = link.frames_from(requests), PipeWriter(replies)
    if not (request := await anext(frames, None)):
        return
    outbox: asyncio.Queue[object] = asyncio.Queue()  # So that the job never waits for the host.
    running = asyncio.create_task(_run(pickle.loads(request), outbox))
    leaving = asyncio.ensure_future(anext(frames, None))
    leaving.add_done_callback(lambda _: running.cancel())
    running.add_done_callback(lambda _: outbox.put_nowait(None))
    while reply := await outbox.get():
        await writer.send(link.message(reply))


async def _run(request: link.Request, outbox: asyncio.Queue[object]) -> None:
    async def host_input(step: int, pipe: int) -> AsyncIterator[bytes]:
        outbox.put_nowait(link.InputWanted(step))
        async with aclosing(link.frames_from(Descriptor(pipe))) as frames:
            async for frame in frames:
                if not frame:
                    return
                yield frame
        raise JobError("the host died before the end of its input")

    steps = [request.job] if isinstance(request.job, Job) else request.job
    for index, pipe in request.input_pipes.items():
        steps[index] = replace(steps[index], inputs=host_input(index, pipe))
    job = steps[0] if isinstance(request.job, Job) else steps
    consumer = None if request.output_pipe is None else PipeWriter(Descriptor(request.output_pipe))
    on_event = outbox.put_nowait if request.wants_events else None
    try:
        outbox.put_nowait(link.Outcome(await run_into(consumer, job, on_event, False)))
    except Exception as error:
        if not isinstance(error, JobError):  # Pickling drops the traceback.
            error.add_note(f"In the engine's process:\n{traceback.format_exc()}")
        outbox.put_nowait(link.Outcome(error))


def main(requests: str, replies: str) -> None:
    loop = asyncio.new_event_loop()
    loop.run_until_complete(_serve(Descriptor(int(requests)), Descriptor(int(replies))))
    os._exit(0)  # The host is waiting, and nothing here is left to tidy.

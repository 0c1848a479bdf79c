import os

import psutil

from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.process.program import output_of
from aiostream_mr.process.shell.command import prepare
from aiostream_mr.process.supervision import Supervision


def supervise(folder=".", watchdog=None, **settings):
    """Return a Supervision whose `shown` collects its stderr."""
    shown = bytearray()
    supervision = Supervision(
        folder=str(folder),
        env=dict(os.environ),
        watchdog=watchdog,
        on_stderr=shown.extend,
        **settings,
    )
    supervision.shown = shown
    return supervision


def start(task, command, source=(), **options):
    """Return the command's output. The source is a flow, or blocks."""
    prepared = prepare(command, "mapper", folder=task.folder, env=task.env, **options)
    flow = source if isinstance(source, Flow) else Flow.of(iter(source), task.stop)
    return output_of(prepared, flow, task)


async def collect(flow):
    output = bytearray()
    await flow.into(Sink(output.extend))
    return bytes(output)


async def run(task, command, data=b"a\nb\n", **options):
    return await collect(start(task, command, [memoryview(data)], **options))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

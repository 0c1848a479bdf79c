"""`aiomr run`."""

import os

from aiostream_mr.cli import flags
from aiostream_mr.cli.failure import explanation
from aiostream_mr.cli.launch import launch
from aiostream_mr.cli.main import EXAMPLES, FAILED
from aiostream_mr.cli.terminal import say
from aiostream_mr.engine.api import run
from aiostream_mr.errors import TaskFailed
from aiostream_mr.events import Event, Notice, TaskRetried, TaskStderr
from aiostream_mr.job import Job

# Every Hadoop command line has one of these.
HADOOP_FLAGS = {"-input", "-output", "-mapper", "-reducer", "-help", "-info"}


def show(event: Event) -> None:
    if isinstance(event, TaskStderr):
        say("\n".join(f"[{event.task}] {line}" for line in event.text.splitlines()))
    elif isinstance(event, TaskRetried):
        say(f"aiomr: retrying task {event.task}: the {event.reason}")
    elif isinstance(event, Notice):
        say(f"aiomr: {event.text}")


def job_for(words: list[str]) -> Job:
    """Read a job's flags, in either spelling."""
    if HADOOP_FLAGS.intersection(words):
        from aiostream_mr.cli import streaming

        return streaming.translated(words).job
    parser = flags.Parser("run", EXAMPLES)
    flags.add_job_flags(parser)
    return flags.job_from(flags.parse(parser, words))


def main(words: list[str]) -> int:
    if HADOOP_FLAGS.intersection(words):
        from aiostream_mr.cli import streaming

        return streaming.main(words)
    job = job_for(words)
    if job.inputs is None and os.isatty(0):
        say("aiomr: reading records from the terminal; end with Ctrl-D, or give --input")
    try:
        result = launch(run(job, on_event=show))
    except TaskFailed as error:
        say(f"aiomr: {explanation(error, job)}")
        return FAILED
    for group, counters in result.counters.items():
        for name, value in counters.items():
            say(f"counter {group}.{name}={value}")
    return 0

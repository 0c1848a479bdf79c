"""`aiomr run`."""

import os

from aiostream_mr.cli import flags
from aiostream_mr.cli.display import Display
from aiostream_mr.cli.failure import explanation
from aiostream_mr.cli.launch import launch
from aiostream_mr.cli.main import EXAMPLES, FAILED
from aiostream_mr.cli.terminal import say
from aiostream_mr.cli.watch import Watch
from aiostream_mr.engine.api import run
from aiostream_mr.errors import TaskFailed
from aiostream_mr.job import Job

# Every Hadoop command line has one of these.
HADOOP_FLAGS = {"-input", "-output", "-mapper", "-reducer", "-help", "-info"}


def parser() -> flags.Parser:
    parser = flags.Parser("run", EXAMPLES)
    flags.add_job_flags(parser)
    return parser


def job_for(words: list[str]) -> Job:
    """Read a job's flags, in either spelling."""
    if HADOOP_FLAGS.intersection(words):
        from aiostream_mr.cli import streaming

        return streaming.translated(words).job
    return flags.job_from(flags.parse(parser(), words))


def main(words: list[str]) -> int:
    if HADOOP_FLAGS.intersection(words):
        from aiostream_mr.cli import streaming

        return streaming.main(words)
    given = flags.parse(parser(), words)
    job = flags.job_from(given)
    watch = Watch([job], given)
    display = Display(watch)
    if job.inputs is None and os.isatty(0) and not watch.is_quiet:
        say("aiomr: reading records from the terminal; end with Ctrl-D, or give --input")
    try:
        result = launch(watch.follow(lambda show: run(job, on_event=show), display))
    except TaskFailed as error:
        say(f"aiomr: {explanation(error, job)}")
        return FAILED
    display.conclude(result.counters)
    return 0

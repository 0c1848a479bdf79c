"""`aiomr run`."""

import os
from typing import Any

from aiostream_mr.cli import flags
from aiostream_mr.cli.commands import EXAMPLES, FAILED
from aiostream_mr.cli.display.console import Display
from aiostream_mr.cli.failure import explanation
from aiostream_mr.cli.launch import launch
from aiostream_mr.cli.terminal import say
from aiostream_mr.cli.watch import Watch
from aiostream_mr.errors import TaskFailed
from aiostream_mr.job import Job

# Every Hadoop command line has one of these.
HADOOP_FLAGS = {"-input", "-output", "-mapper", "-reducer", "-help", "-info"}


def parser() -> flags.Parser:
    parser = flags.Parser("run", EXAMPLES)
    flags.add_job_flags(parser)
    parser.add_argument("--job", metavar="FILE", help="read a job, or a chain, from a TOML file")
    return parser


def jobs_for(words: list[str]) -> tuple[list[Job], dict[str, Any]]:
    """Return the steps to run, and the flags that hold for the whole run."""
    given = flags.parse(run_parser := parser(), words)
    if "job" not in given:
        return [flags.job_from(given)], given
    from aiostream_mr.cli.job_file import read_jobs

    return read_jobs(run_parser, given)


def warn_of_terminal(job: Job) -> None:
    if job.inputs is None and os.isatty(0):
        say("aiomr: reading records from the terminal; end with Ctrl-D, or give --input")


def main(words: list[str]) -> int:
    if HADOOP_FLAGS.intersection(words):
        from aiostream_mr.cli.commands import streaming

        return streaming.main(words)
    jobs, given = jobs_for(words)
    job, is_chain = jobs[0], len(jobs) > 1
    watch = Watch(jobs, given)
    display = Display(watch)
    if not watch.is_quiet:
        warn_of_terminal(job)
    try:
        result = launch(watch.follow(display))
    except TaskFailed as error:
        say(f"aiomr: {error if is_chain else explanation(error, job)}")
        return FAILED
    display.conclude(result.counters)
    return 0

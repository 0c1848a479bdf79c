"""`aiomr sh`."""

import os
from functools import partial
from typing import Any

from aiostream_mr.cli import flags
from aiostream_mr.cli.commands import TROUBLE
from aiostream_mr.cli.terminal import say
from aiostream_mr.errors import JobError, OutputClosed, OutputError
from aiostream_mr.job import Job
from aiostream_mr.pipeline.plan import Segment, plan_pipeline
from aiostream_mr.pipeline.processes import StageFailed, become_bash, run_segments, use_c_collation

EXAMPLES = """\
examples:
  aiomr sh "zcat logs/*.gz | cut -d' ' -f1 | sort | uniq -c | sort -rn | head"
  aiomr sh --linewise parse.py 'cat big.txt | ./parse.py | sort -u > words.txt'

It gives the bytes that bash gives with C collation.
"""


def parser() -> flags.Parser:
    parser = flags.Parser("sh", EXAMPLES)
    add = parser.add_argument
    add("pipeline", metavar="PIPELINE", help="one argument, in quotes")
    add("--explain", action="store_true", help="print the plan, and run nothing")
    add(
        "--linewise", metavar="NAME", action="append", help="vouch that NAME treats each line alone"
    )
    add("--cautious", action="store_true", help="run once whatever is exact only on usual input")
    flags.add_machine_flags(parser)
    return parser


def main(words: list[str]) -> int:
    given = flags.parse(parser(), words)
    Job(**flags.resources_in(given))  # Checks them.
    use_c_collation()
    segments = plan_pipeline(given["pipeline"], given.get("linewise", ()), "cautious" in given)
    if "explain" in given:
        print(explanation(segments))
        return 0
    try:
        return run_segments(segments, partial(_run, segments, given))
    except StageFailed as failure:
        segment, status = failure.args
        if not segment.steps:  # Otherwise it has told of its failure itself.
            say(f"aiomr: the stage `{segment.stages[0].text}` exited with status {status}")
    except OutputClosed:
        raise
    except JobError as error:
        say(f"aiomr: {error}")
    return TROUBLE


def explanation(segments: list[Segment]) -> str:
    rows = [row for each in segments for row in zip(each.stages, each.roles, strict=True)]
    width = min(50, max(len(stage.text) for stage, _ in rows))
    return "\n".join(f"{stage.text:<{width}}  {role}" for stage, role in rows)


def _run(segments: list[Segment], given: dict[str, Any], segment: Segment) -> int:
    if not segment.steps:
        become_bash(segment.stages[0].text)
    from aiostream_mr.cli.segment import run_segment

    if stdout := segment.stages[-1].stdout:
        _redirect(*stdout)
    return run_segment(segment, [each for each in segments if each.steps], given)


def _redirect(operator: str, path: str) -> None:
    mode = os.O_APPEND if operator == ">>" else os.O_TRUNC
    try:
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | mode, 0o666), 1)
    except OSError as error:
        raise OutputError(f"cannot write to {path}: {error.strerror}") from None

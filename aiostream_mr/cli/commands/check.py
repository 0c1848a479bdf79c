"""`aiomr check`."""

import io
import re
import sys

from aiostream_mr.check.checker import check
from aiostream_mr.check.lines import LineSubject
from aiostream_mr.check.sample import DEFAULT_RECORDS
from aiostream_mr.check.variation import Subject
from aiostream_mr.cli.commands import FAILED
from aiostream_mr.cli.commands.run import HADOOP_FLAGS, jobs_for, warn_of_terminal
from aiostream_mr.cli.display.verdicts import report
from aiostream_mr.cli.launch import launch
from aiostream_mr.cli.terminal import printable
from aiostream_mr.errors import SettingsError

HELP = f"""\
examples:
  aiomr check --input logs --mapper map.py --combiner sum.py --reducer sum.py
  aiomr check -input logs -mapper map.py -reducer sum.py -numReduceTasks 4

Runs a job on a sample with other splits, other value orders, one reducer or several, and the
combiner run zero, one or two times. Says which of these change the result, and whether
--reducers auto is safe. Exits with 1 on a finding. Writes no output.

It takes the flags of `aiomr run` or `aiomr streaming`, and:
  --sample N    how many records to read (default: {DEFAULT_RECORDS})"""


def _without_sample(words: list[str]) -> tuple[list[str], int]:
    others, size, waiting = [], DEFAULT_RECORDS, iter(words)
    for word in waiting:
        flag, equals, value = word.partition("=")
        if flag != "--sample":
            others.append(word)
            continue
        value = value if equals else next(waiting, "")
        if not re.fullmatch("[1-9][0-9]{0,17}", value):
            raise SettingsError(f"--sample must be a number of records above 0, not {value!r}")
        size = int(value)
    return others, size


def _subject_of(words: list[str]) -> Subject:
    if not HADOOP_FLAGS.intersection(words):
        jobs, _ = jobs_for(words)
        if len(jobs) > 1:
            raise SettingsError("this command takes one job, not a chain")
        return LineSubject(jobs[0])
    from aiostream_mr.check.pairs import PairSubject
    from aiostream_mr.cli.commands.streaming import translated

    translation = translated(["-output", "unused", *words[words[0] == "streamjob" :]])
    return PairSubject(translation.job, translation.settings)


def main(words: list[str]) -> int:
    if {"-h", "--help", "-help"}.intersection(words):
        print(HELP)
        return 0
    words, most_records = _without_sample(words)
    subject = _subject_of(words)
    warn_of_terminal(subject.job)
    verdicts = launch(check(subject, most_records))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print(printable("\n".join(report(subject, verdicts))))
    return FAILED if any(verdict.status == "found" for verdict in verdicts) else 0

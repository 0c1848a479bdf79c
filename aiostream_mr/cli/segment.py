"""Runs the jobs of one segment of `aiomr sh`, and starts again if they prove inexact."""

import os
from typing import Any, NoReturn

from aiostream_mr import machine
from aiostream_mr.blocks import FileBlock, data_of
from aiostream_mr.cli.display.console import Display
from aiostream_mr.cli.flags import resources_in
from aiostream_mr.cli.launch import launch
from aiostream_mr.cli.watch import Watch
from aiostream_mr.errors import InputError
from aiostream_mr.events import Event, Progress
from aiostream_mr.flow.flow import Sink
from aiostream_mr.job import MIN_MEMORY_BYTES, parse_size
from aiostream_mr.output.stdout import stdout_errors, write_stdout
from aiostream_mr.pipeline.files import file_on_stdin
from aiostream_mr.pipeline.plan import Segment
from aiostream_mr.pipeline.protocol import job_for
from aiostream_mr.pipeline.step import Inexact
from aiostream_mr.process.python import python_argv


class CountedStdout(Sink):
    """It writes whole blocks, so that the count is true even after a failure."""

    size = 0

    def write(self, block: memoryview | FileBlock) -> bool:
        with stdout_errors():
            write_stdout(data_of(block))
        self.size += len(data_of(block))
        return True


class WithoutProgress(Display):
    def show(self, event: Event) -> None:
        if not isinstance(event, Progress):
            super().show(event)


def run_segment(segment: Segment, all_ours: list[Segment], given: dict[str, Any]) -> int:
    """The pipeline's segments run at once, so they share the memory, and only one is shown."""
    settings = resources_in(given)
    if (sorting := sum(bool(each.steps[0].sorting) for each in all_ours)) > 1:
        memory = parse_size("--memory", given.get("memory", machine.usable_memory() // 2))
        settings["memory"] = max(MIN_MEMORY_BYTES, memory // sorting)
    first, *later = segment.steps
    jobs = [job_for(first, inputs=segment.files or None, **settings)]
    jobs += (job_for(step, **settings) for step in later)
    is_shown = segment is all_ours[0]
    watch = Watch(jobs, given if is_shown else {"quiet": "quiet" in given})
    display = Display(watch) if is_shown else WithoutProgress(watch)
    stdout = CountedStdout()
    try:
        result = launch(
            watch.follow(display, stdout if first.may_restart and not first.sorting else None)
        )
    except (Inexact, InputError) as error:
        # The real decoder may make more of a damaged file than we do.
        if isinstance(error, InputError) and not first.codec:
            raise
        _restart_with_caution(segment, given, stdout.size)
    if list(segment.files) == [file_on_stdin()]:
        os.lseek(0, 0, os.SEEK_END)
    if is_shown:
        display.conclude(result.counters)
    ends_in_grep = not first.sorting and first.mappers and 1 in first.mappers[-1].ok_statuses
    return int(bool(ends_in_grep) and not stdout.size)


def _restart_with_caution(segment: Segment, given: dict[str, Any], printed: int) -> NoReturn:
    texts = [stage.text_without_stdout for stage in segment.stages]
    texts += [f"tail -c +{printed + 1}"] if printed else []
    words = ["--cautious", *(f"--linewise={name}" for name in given.get("linewise", ()))]
    for name in given.keys() - {"linewise", "pipeline"}:
        flag = "--" + name.replace("_", "-")
        words.append(flag if given[name] is True else f"{flag}={given[name]}")
    argv = python_argv("cli.main", has_our_path=True)
    os.execv(argv[0], [*argv, "sh", *words, "--", " | ".join(texts)])

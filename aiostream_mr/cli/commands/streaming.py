"""`aiomr streaming`."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from aiostream_mr.cli.display.hadoop_log import STREAM_JOB, JobLog, log
from aiostream_mr.cli.failure import explanation
from aiostream_mr.cli.launch import launch
from aiostream_mr.cli.watch import Watch
from aiostream_mr.errors import (
    InputError,
    JobError,
    OutputClosed,
    OutputError,
    SettingsError,
    TaskFailed,
)
from aiostream_mr.hadoop import usage
from aiostream_mr.hadoop.options import Options
from aiostream_mr.hadoop.paths import Locate, find_input_files, local_path
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.settings import refuse_java
from aiostream_mr.hadoop.translate import Translation, translate
from aiostream_mr.urls import redacted

FAILED, REFUSED = 1, 5  # Hadoop's exit statuses.
REPORTED_OPTIONS = ("mapper", "combiner", "reducer", "partitioner", "inputformat", "outputformat")


def main(words: list[str], locate: Locate = local_path) -> int:
    is_tool = words[:1] in (["dumptb"], ["loadtb"])
    try:
        if is_tool:
            _run_tool(words[0], words[1:], locate)
            return 0
        options = Options(words)
        if options.has("help") or options.has("info"):
            print(usage.info() if options.has("info") else usage.HELP)
            return 0
        # Properties stay out of reports, since they may hold credentials.
        stages = {name: value for name in REPORTED_OPTIONS if (value := options.first(name))}
        return run_job(translated(words, locate), stages)
    except OutputClosed:
        raise
    except JobError as error:
        log("ERROR", STREAM_JOB, str(error))
        return REFUSED if isinstance(error, InputError) and not is_tool else FAILED


def translated(words: list[str], locate: Locate = local_path) -> Translation:
    return with_own_flags(translate(words, os.getcwd(), locate=locate))


def with_own_flags(translation: Translation) -> Translation:
    if not translation.own_words:
        return translation
    from aiostream_mr.cli.flags import job_fields

    job = replace(translation.job, **job_fields(_own_flags(translation)))
    if job.cluster is not None:
        refuse_java(translation.settings, "--cluster")
    return translation._replace(job=job)


def _own_flags(translation: Translation) -> dict[str, Any]:
    if not translation.own_words:
        return {}
    from aiostream_mr.cli import flags

    parser = flags.Parser("streaming", "")
    flags.add_job_flags(parser)
    return flags.parse(parser, translation.own_words)


def _run_tool(tool: str, paths: list[str], locate: Locate) -> None:
    from aiostream_mr.hadoop.streaming import typed_tools

    if tool == "dumptb" and paths:
        patterns = [locate(path, "input") for path in paths]
        typed_tools.dumptb(find_input_files(patterns, os.getcwd(), Properties()))
    elif len(paths) == 1:
        typed_tools.loadtb(locate(paths[0], "output"))
    else:
        raise SettingsError(f"usage: aiomr streaming {tool} PATH")


def run_job(translation: Translation, stages: dict[str, str]) -> int:
    job = translation.job
    watch = Watch([job], _own_flags(translation), stages)
    if not watch.is_quiet:
        log("WARN", STREAM_JOB, *translation.warnings)
    release_parent: Callable[[], None] | None = None
    if translation.background:
        from aiostream_mr.cli.background import detach

        release_parent = detach()
    if translation.verbose and not watch.is_quiet:
        properties = sorted(translation.settings.properties.items())
        log("INFO", STREAM_JOB, *(redacted(f"{name}={value}") for name, value in properties))
    job_log = JobLog(translation.verbose, watch.is_quiet, release_parent)
    try:
        result = launch(watch.follow(job_log))
    except JobError as error:
        job_log.failed(error, explanation(error, job))
        if isinstance(error, TaskFailed) and translation.debug_commands:
            from aiostream_mr.cli.debug_script import run_debug_script

            run_debug_script(translation, error)
        is_refusal = isinstance(error, InputError | OutputError) and not job_log.is_submitted
        return REFUSED if is_refusal else FAILED
    if not watch.is_quiet:
        job_log.succeeded(result, job.output)
    return 0

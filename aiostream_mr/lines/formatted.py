"""Reads an input format other than text within an attempt, which runs any worker that it needs."""

from collections.abc import Iterable

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.engine.task import Attempt
from aiostream_mr.flow.flow import Flow
from aiostream_mr.input.formats.base import Stretch
from aiostream_mr.input.formats.bson import Conversion
from aiostream_mr.input.formats.registry import input_format
from aiostream_mr.input.pieces import Split
from aiostream_mr.process.python import python_argv
from aiostream_mr.process.shell.command import Command


def read_formatted(attempt: Attempt, split: Split) -> Flow[Feed]:
    reader = input_format(split.options.input_format)
    stretches = (
        each._replace(records=attempt.count_in(each.records))
        for each in reader.stretches(split, attempt.stop)
    )
    if split.options.input_format == "bson":
        return bson_as_json(attempt, stretches)
    return attempt.flow(reader.as_lines(stretches))


def bson_as_json(attempt: Attempt, stretches: Iterable[Stretch]) -> Flow[Blocks]:
    """Converting holds the GIL, so each task has a process for it."""
    # It imports what this process would, whatever the job's variables and folder hold.
    argv = python_argv("formats.bson.converter", "-I", "-S", has_our_path=True)
    worker, conversion = Command("BSON reader", "aiomr's BSON reader", argv), Conversion(stretches)
    return attempt.pipe(worker, attempt.flow(conversion.documents())).through(conversion.judged)

"""Reading an input format other than text within an attempt, which runs any worker it needs."""

from functools import partial

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.input.formats.bson import BsonInput
from aiostream_mr.input.formats.lines import read_lines
from aiostream_mr.input.formats.pairs import InputFormat
from aiostream_mr.input.pieces import Split
from aiostream_mr.process.command import Command


def read_formatted(attempt: Attempt, split: Split) -> Feed:
    return read_lines(split, attempt.stop, attempt.count_in, partial(_run_worker, attempt))


def with_worker(reader: InputFormat, attempt: Attempt) -> InputFormat:
    return BsonInput(partial(_run_worker, attempt)) if isinstance(reader, BsonInput) else reader


def _run_worker(attempt: Attempt, argv: tuple[str, ...], feed: Feed) -> Blocks:
    return attempt.pipe(Command("BSON reader", "aiomr's BSON reader", argv), feed)

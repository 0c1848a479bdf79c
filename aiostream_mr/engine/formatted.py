"""Reading an input format other than text within an attempt, which runs any worker it needs."""

from functools import partial

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.engine.attempt import Attempt, Source
from aiostream_mr.input.chunks import Chunk
from aiostream_mr.input.formats.bson import BsonInput, Stretch
from aiostream_mr.input.formats.lines import line_format
from aiostream_mr.input.formats.pairs import InputFormat
from aiostream_mr.process.command import Command


def read_formatted(attempt: Attempt, source: Source, input_format: str) -> Feed:
    kind = line_format(input_format)
    if isinstance(source, Chunk):
        stretches = iter([Stretch(source.file, source.start, source.read(attempt.stop))])
    else:
        stretches = kind.stretches(source.pieces, attempt.stop)
    counted = (each._replace(records=attempt.count_in(each.records)) for each in stretches)
    return kind.as_lines(counted, partial(_run_worker, attempt))


def with_worker(reader: InputFormat, attempt: Attempt) -> InputFormat:
    return BsonInput(partial(_run_worker, attempt)) if isinstance(reader, BsonInput) else reader


def _run_worker(attempt: Attempt, argv: tuple[str, ...], feed: Feed) -> Blocks:
    return attempt.pipe(Command("BSON reader", "aiomr's BSON reader", argv), feed)

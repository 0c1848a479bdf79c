"""Reads and writes formats other than text within an attempt, which runs any worker they need."""

from collections.abc import Iterable

from aiostream_mr import frames, machine
from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.errors import MachineError, RecordError
from aiostream_mr.flow.flow import Flow
from aiostream_mr.input.formats.base import Stretch
from aiostream_mr.input.formats.bson import Conversion
from aiostream_mr.input.formats.registry import input_format
from aiostream_mr.input.pieces import Split
from aiostream_mr.process.python import python_argv
from aiostream_mr.process.shell.command import Command

MOST_WRITERS = 16  # For one part. Each is a Python process, outside the memory budget.


def read_formatted(attempt: Attempt, split: Split) -> Flow[Feed]:
    reader = input_format(split.options.input_format)
    stretches = (
        each._replace(records=attempt.count_in(each.records))
        for each in reader.stretches(split, attempt.stop)
    )
    if split.options.input_format == "bson":
        return bson_as_json(attempt, stretches, split.options.wraps_longs)
    return attempt.flow(reader.as_lines(stretches))


def bson_as_json(attempt: Attempt, stretches: Iterable[Stretch], wraps_longs: bool) -> Flow[Blocks]:
    """Converting holds the GIL, so each task has a process for it."""
    worker = _worker("BSON reader", "converter", "typed" if wraps_longs else "relaxed")
    conversion = Conversion(stretches)
    return attempt.pipe(worker, attempt.flow(conversion.documents())).through(conversion.judged)


def json_as_bson(attempt: Attempt, lines: Flow[Blocks]) -> Flow[Blocks]:
    """A reducer that has several tasks' memory has their cores too, so it uses more processes."""
    processes = min(attempt.spec.memory_shares, machine.usable_cores(), MOST_WRITERS)
    return attempt.pipe(_worker("BSON writer", "writer", str(processes)), lines).through(_documents)


def _documents(output: Blocks) -> Blocks:
    """Yield whole documents. The verdict comes in frames, since a job may accept any status."""
    content, has_ended = bytearray(), False
    for kind, piece, is_last in frames.pieces(output):
        content += piece
        if not kind:
            yield piece
        elif is_last:
            if kind == frames.LAST_WORDS:
                raise RecordError(content.decode())
            if content:
                yield memoryview(content)
            content, has_ended = bytearray(), kind == frames.END
    if not has_ended:
        raise MachineError("the process that writes BSON ended before it had finished")


def _worker(role: str, module: str, word: str) -> Command:
    # It imports what this process would, whatever the job's variables and folder hold.
    argv = python_argv(f"formats.bson.{module}", "-I", "-S", has_our_path=True)
    return Command(role, f"aiomr's {role}", (*argv, word))

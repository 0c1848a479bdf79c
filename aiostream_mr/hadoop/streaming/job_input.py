"""Which input format a job's settings mean, and the splits that they ask for."""

import os
import sys
from collections import deque

from aiostream_mr.blocks import MIB
from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.codecs.registry import codec_for
from aiostream_mr.formats.pairs import TEXTS, Types
from aiostream_mr.hadoop.classes import BSON_FORMAT, MONGO_FORMAT
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.settings import Settings
from aiostream_mr.input.formats.base import InputFormat
from aiostream_mr.input.formats.dumps import without_metadata
from aiostream_mr.input.formats.registry import input_format
from aiostream_mr.input.formats.text import cut_by_lines
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.input.planning import BadFiles, Planning
from aiostream_mr.input.sizes import (
    LAST_SPLIT_SLACK,
    Sizing,
    aim_at,
    auto_cuts,
    packed,
    steady_size,
)
from aiostream_mr.job import Job
from aiostream_mr.storage.files import InputFile

LOCAL_BLOCK_BYTES = 32 * MIB
_FORMATS = {  # The other classes read text, and differ only in their splits.
    "SequenceFileInputFormat": "sequence",
    "SequenceFileAsTextInputFormat": "sequence:text",
    "AutoInputFormat": "auto",
    BSON_FORMAT: "bson",
}


def format_of(settings: Settings) -> InputFormat:
    if (reader := settings.input_reader) is not None:
        from aiostream_mr.input.formats.xml import XmlRecords

        begin, end = (os.fsencode(reader.get(mark, "")) for mark in ("begin", "end"))
        return XmlRecords(begin, end, reader.get("slowmatch", "").lower() == "true")
    spec, properties = _FORMATS.get(settings.input_format, "text"), settings.properties
    if settings.input_format == "KeyValueTextInputFormat":
        separator = properties.get("mapreduce.input.keyvaluelinerecordreader.key.value.separator")
        spec = f"keyvalue:{(separator or '')[:1]}"
    delimiter = properties.bytes("textinputformat.record.delimiter") or None
    return input_format(spec, delimiter, wraps_longs=settings.output_format == MONGO_FORMAT)


def data_files(settings: Settings) -> list[InputFile]:
    files = settings.input_files
    return without_metadata(files) if settings.input_format == BSON_FORMAT else files


def common_types(settings: Settings, reader: InputFormat) -> Types:
    """Return the types of the input, which a built-in mapper needs to be the same in every file."""
    examples = {reader.types(file): file.name for file in settings.input_files}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise SettingsError(
            f"{first} and {second} hold different types of record, so they need a command as mapper"
        )
    return next(iter(examples), TEXTS)


def plan_splits(
    settings: Settings, reader: InputFormat, job: Job, planning: Planning
) -> list[Split | Stream]:
    def read_through(file: InputFile) -> None:
        deque(reader.read(Piece(file), planning.stop).blocks, maxlen=0)

    found = BadFiles(job.skip_bad_files, planning).sound(data_files(settings), read_through)
    properties, workers, steady = settings.properties, planning.workers, job.keeps_work
    if settings.input_format == "NLineInputFormat":
        return _nline_splits(found, properties)
    files = [file for file in found if file.size is not None]
    plan: list[Split | Stream] = [
        Split((piece,)) for piece in _pieces(files, properties, reader, workers, steady)
    ]
    # Like a compressed file, a pipe is one task's.
    plan += (Stream(file, ReadOptions("raw"), sys.maxsize) for file in found if file.size is None)
    if settings.input_format != "CombineTextInputFormat":
        return plan
    most = properties.int("mapreduce.input.fileinputformat.split.maxsize", 0)
    return packed(plan, Sizing(most, True, steady), list(map(_size, files)), workers)


def _nline_splits(files: list[InputFile], properties: Properties) -> list[Split | Stream]:
    lines = properties.int("mapreduce.input.lineinputformat.linespermap", 1)
    if lines < 1:
        raise SettingsError("mapreduce.input.lineinputformat.linespermap must be at least 1")
    for file in files:
        if codec_for(file.path) or file.size is None:
            raise InputError(
                file.name, "NLineInputFormat needs a plain file, since it cuts by lines"
            )
    return [Split((piece,)) for file in files for piece in cut_by_lines(file, lines)]


def _pieces(
    files: list[InputFile], properties: Properties, reader: InputFormat, workers: int, steady: bool
) -> list[Piece]:
    """Cut only the files that Hadoop would, but evenly for our workers unless given a size."""
    goal = sum(map(_size, files)) // max(1, properties.int("mapreduce.job.maps", 1))
    block = min(properties.int("fs.local.block.size", LOCAL_BLOCK_BYTES), goal)
    size = max(1, properties.int("mapreduce.input.fileinputformat.split.minsize", 0), block)

    def is_cut(file: InputFile) -> bool:
        return _size(file) > size * LAST_SPLIT_SLACK and not codec_for(file.path)

    cuts = auto_cuts(sum(_size(file) for file in files if is_cut(file)), workers)
    pieces, position = [], 0
    # Hadoop numbers the largest splits first. A file's own splits stay in order.
    for file in sorted(files, key=_size, reverse=True):
        if not is_cut(file):
            pieces.append(Piece(file))
        elif size == LOCAL_BLOCK_BYTES:
            fixed_size = steady_size(file) if steady else None
            pieces += reader.cut(file, aim_at(fixed_size, cuts, position, _size(file)))
            position += _size(file)
        else:
            pieces += reader.cut(file, aim_at(size, cuts, 0, _size(file)))
    return pieces


def _size(file: InputFile) -> int:
    return file.size or 0

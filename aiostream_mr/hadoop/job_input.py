"""Which input format a job's settings mean, and the splits that they ask for."""

import os

from aiostream_mr.blocks import MIB
from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.codecs import codec_for
from aiostream_mr.formats.pairs import TEXTS, Types
from aiostream_mr.hadoop.classes import BSON_FORMAT
from aiostream_mr.hadoop.settings import Settings
from aiostream_mr.input.formats.pairs import InputFormat, XmlInput, cut_by_lines, input_format
from aiostream_mr.input.marks import LAST_SPLIT_SLACK
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.input.splits import (
    STEADY_BYTES,
    aim_at,
    auto_cuts,
    pack_size,
    packed,
    steady_size,
)
from aiostream_mr.storage.files import InputFile

LOCAL_BLOCK_BYTES = 32 * MIB


def record_delimiter(settings: Settings) -> bytes | None:
    return settings.properties.bytes("textinputformat.record.delimiter") or None


def format_of(settings: Settings) -> InputFormat:
    if (reader := settings.input_reader) is not None:
        begin, end = (os.fsencode(reader.get(mark, "")) for mark in ("begin", "end"))
        return XmlInput(begin, end, reader.get("slowmatch", "").lower() == "true")
    separator = settings.properties.get(
        "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
    )
    first_character = os.fsencode((separator or "\t")[0])
    return input_format(settings.input_format, record_delimiter(settings), first_character)


def data_files(settings: Settings) -> list[InputFile]:
    if settings.input_format != BSON_FORMAT:
        return settings.input_files
    from aiostream_mr.input.formats.bson import without_metadata

    return without_metadata(settings.input_files)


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
    settings: Settings, reader: InputFormat, workers: int, steady: bool = False
) -> list[Split | Stream]:
    files, properties = data_files(settings), settings.properties
    for file in files:
        if file.size is None:
            raise InputError(file.name, "is not a regular file; `aiomr run` can read pipes")
    if settings.input_format == "NLineInputFormat":
        lines = properties.int("mapreduce.input.lineinputformat.linespermap", 1)
        if lines < 1:
            raise SettingsError("mapreduce.input.lineinputformat.linespermap must be at least 1")
        return [Split((piece,)) for file in files for piece in cut_by_lines(file, lines)]
    plan: list[Split | Stream] = [
        Split((piece,)) for piece in _pieces(settings, reader, workers, steady)
    ]
    if settings.input_format != "CombineTextInputFormat":
        return plan
    most = properties.int("mapreduce.input.fileinputformat.split.maxsize", 0)
    usual = STEADY_BYTES if steady else pack_size(sum(map(_size, files)), len(files), workers)
    return packed(plan, most or usual)


def _pieces(settings: Settings, reader: InputFormat, workers: int, steady: bool) -> list[Piece]:
    """Cut only the files that Hadoop would, but evenly for our workers unless given a size."""
    files, properties = data_files(settings), settings.properties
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
            pieces.append(Piece(file, 0, None))
        elif size == LOCAL_BLOCK_BYTES:
            fixed_size = steady_size(file) if steady else None
            pieces += reader.cut(file, aim_at(fixed_size, cuts, position, _size(file)))
            position += _size(file)
        else:
            pieces += reader.cut(file, aim_at(size, cuts, 0, _size(file)))
    return pieces


def _size(file: InputFile) -> int:
    return file.size or 0

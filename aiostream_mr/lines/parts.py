"""What a job's output is: a folder of parts, one file, or a folder for each value; text or BSON."""

import os
from collections.abc import Callable

from aiostream_mr.blocks import MIB
from aiostream_mr.engine.capacity import budget_for
from aiostream_mr.errors import SettingsError
from aiostream_mr.formats.codecs.registry import Codec, codec_for, codec_named, plain_name
from aiostream_mr.input.formats.dumps import require_pymongo
from aiostream_mr.job import Job
from aiostream_mr.output.base import MEMBER_BYTES, ByValue, OneFile, PartStyle
from aiostream_mr.shuffle.order.ordering import Fields
from aiostream_mr.urls import bare

FILE_SUFFIXES = (".txt", ".tsv", ".csv", ".json", ".jsonl", ".bson")
# These have no encoder, or their usual readers stop after the first member.
NOT_JOINED = (".deflate", ".lzma", ".sz")
MAX_BATCH_BYTES, MAX_LAST_BATCH_BYTES = 16 * MIB, 64 * MIB
COPIES_OF_BATCH = 4  # Itself, its index and keys, its lines in groups, and those compressed.


def part_style(
    job: Job, one_file: OneFile, fields: Callable[[], Fields], header: Callable[[], bytes]
) -> PartStyle:
    """The fields and the header are asked for only once a task has begun."""
    if one_file == "always":
        return PartStyle(one_file=one_file)
    _check_format(job)
    style = _layout(job, one_file, fields, header)
    if not job.writes_bson or job.replay:  # A replay is for a person to read.
        return style
    return style._replace(suffix=f".bson{style.suffix}", is_bson=True)


def _check_format(job: Job) -> None:
    if job.writes_bson:
        require_pymongo()
        if job.partition_by:
            raise SettingsError("--partition-by cuts lines into fields, so it cannot write BSON")
        if job.compress and job.writes_collection:
            raise SettingsError("--compress cannot be used with a MongoDB output")
    elif (name := _file_name(job)) and plain_name(name).endswith(".bson"):
        raise SettingsError(f"{name} names a BSON file; add --output-format bson")


def _layout(
    job: Job, one_file: OneFile, fields: Callable[[], Fields], header: Callable[[], bytes]
) -> PartStyle:
    codec = None if job.compress is None else codec_named(job.compress)
    style = PartStyle(codec.suffix, encoder_bytes=codec.encoder_bytes) if codec else PartStyle()
    if one_file == "by name" and (name := _file_name(job)):
        return _one_file(job, name, codec)
    is_sorted_input = not (codec or job.reducer or job.partition_by or job.writes_bson)
    if job.output is None and is_sorted_input and job.reducers != 0:
        return in_small_parts(job)
    if not job.partition_by:
        return style
    budget = budget_for(job)
    # With no sort, there are no runs to leave room for.
    share = budget.limit_bytes // budget.workers if job.reducers == 0 else budget.slot_bytes
    batch_bytes = min(max(share // 2 // COPIES_OF_BATCH, MIB), MAX_BATCH_BYTES)
    last_batch_bytes = min(budget.workers * batch_bytes, MAX_LAST_BATCH_BYTES)
    return style._replace(
        encoder_bytes=style.encoder_bytes + COPIES_OF_BATCH * batch_bytes,
        compress=codec.encode_whole if codec else None,
        by_value=ByValue(job.partition_by, fields, header, batch_bytes, last_batch_bytes),
    )


def in_small_parts(job: Job) -> PartStyle:
    """For a sort's own output, which can be cut anywhere. Each task may have two parts waiting."""
    held_bytes = min(budget_for(job).slot_bytes // 6, 12 * MIB)
    if held_bytes < 2 * MIB:
        return PartStyle()
    return PartStyle(encoder_bytes=2 * held_bytes, held_bytes=held_bytes)


def _file_name(job: Job) -> str | None:
    """A folder that is there already stays one, whatever its name."""
    if job.output is None or job.writes_collection:
        return None
    name = bare(os.fspath(job.output)) if job.has_remote_output else os.fspath(job.output)
    if not (name.lower().endswith(FILE_SUFFIXES) or codec_for(name)):
        return None
    return name if job.has_remote_output or not os.path.isdir(job.resolve(name)) else None


def _one_file(job: Job, name: str, asked: Codec | None) -> PartStyle:
    codec, as_folder = codec_for(name), f"or write {name}/ for a folder"
    if job.partition_by:
        raise SettingsError(
            f"--partition-by needs a folder, but {name} names one file; rename it, {as_folder}"
        )
    if asked and asked != codec:
        raise SettingsError(
            f"--compress {job.compress} contradicts the name {name}; "
            f"end that in {asked.suffix}, {as_folder}"
        )
    if not codec:
        return PartStyle(one_file="by name")
    if codec.suffix in NOT_JOINED:
        raise SettingsError(
            f"cannot write one {codec.suffix} file; "
            f"end {name} in .gz, .bz2, .xz, .zst or .lz4, {as_folder}"
        )
    budget, each = budget_for(job), codec.encoder_bytes + 3 * MEMBER_BYTES
    return PartStyle(
        encoder_bytes=each,
        one_file="by name",
        compress=_lz4_frame if codec.suffix == ".lz4" else codec.encode_whole,
        encoders=max(1, budget.workers * min(budget.slot_bytes // 2, each) // each),
    )


def _lz4_frame(data: memoryview) -> bytes:
    """This is what the lz4 program reads. Parts in a folder have Hadoop's format."""
    from lz4.frame import compress  # type: ignore[import-untyped]

    return bytes(compress(data, content_checksum=True))

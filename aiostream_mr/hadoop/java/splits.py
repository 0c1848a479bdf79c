"""Describes an input format's splits to the engine."""

import os
from contextlib import suppress

from aiostream_mr.errors import InputError
from aiostream_mr.hadoop.java.survey import JavaSplit
from aiostream_mr.hadoop.paths import find_input_files
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.property_names import RECURSIVE
from aiostream_mr.input.pieces import Piece, Split
from aiostream_mr.job import Job
from aiostream_mr.storage.files import InputFile, LocalTree


def planned(splits: list[JavaSplit], job: Job) -> list[Split]:
    plan = [Split((_piece(split, number),)) for number, split in enumerate(splits)]
    opaque = next((number for number, split in enumerate(plan) if is_opaque(split)), None)
    if job.overwrite and opaque is not None:
        # It may read any of the input, and only files that the plan names are kept safe.
        pieces, everywhere = list(plan[opaque].pieces), Properties({RECURSIVE: "true"})
        for pattern in job.input_patterns:
            with suppress(InputError):
                pieces += map(Piece, find_input_files([pattern], os.fspath(job.folder), everywhere))
        plan[opaque] = Split(tuple(pieces))
    return plan


def is_opaque(split: Split) -> bool:
    """Tell whether only the input format knows what it reads."""
    return split.pieces[0].file.snapshot is None


def _piece(split: JavaSplit, number: int) -> Piece:
    if os.path.isfile(split.path) and (file := LocalTree("/").describe(split.path)):
        return Piece(file, split.start, split.length)
    # Its path is new each time, so that --resume never takes it to be unchanged.
    name = split.path or f"split {number} of the input format"
    return Piece(InputFile(f"/{os.urandom(16).hex()}", name, split.length))

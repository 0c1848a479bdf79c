"""Cuts and reads a step's input. No byte is tidied."""

import sys
import threading
from codecs import BOM_UTF8
from collections.abc import Sequence

from aiostream_mr.blocks import KIB, Feed, data_of
from aiostream_mr.formats.codecs.registry import CODECS
from aiostream_mr.formats.record_ends_kernel import contains
from aiostream_mr.input.contents import decoded_bytes
from aiostream_mr.input.decoding import Whole, decoded
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.input.raw import read_bytes, read_raw
from aiostream_mr.input.sizes import MIN_SPLIT_BYTES, Sizing, WorkerLoads, aim_at, auto_cuts, packed
from aiostream_mr.pipeline.step import Inexact, Step
from aiostream_mr.storage.files import InputFile

GREP_BUFFER_BYTES = 100 * KIB


def plan_step(
    step: Step, files: Sequence[InputFile], workers: int, stop: threading.Event
) -> list[Split | Stream]:
    sorting, options = step.sorting, ReadOptions("raw", codec=step.codec)
    only_merges, delimiter = sorting and sorting.only_merges, line_end(step)
    files = [file._replace(packing=step.codec or "") for file in files]
    sizes = list(map(decoded_bytes, files))
    cuts, loads = auto_cuts(sum(sizes), workers), WorkerLoads(sum(sizes), workers)
    plan: list[Split | Stream] = []
    position = 0
    for file, size in zip(files, sizes, strict=True):
        if file.size is None:
            is_uncut = only_merges or delimiter != b"\n"
            plan.append(Stream(file, options, sys.maxsize if is_uncut else None))
        elif size <= MIN_SPLIT_BYTES or only_merges or (step.codec and loads.take(size)):
            plan.append(Split((Piece(file),), options))
        elif step.codec:
            from aiostream_mr.input.cutting.layout import Layout
            from aiostream_mr.input.cutting.members import cut_at_members

            pieces = cut_at_members(file, Layout(), aim_at(None, cuts, position, size), stop) or []
            plan += [Split((piece,), options) for piece in pieces] or [Stream(file, options)]
        else:
            from aiostream_mr.input.cutting.cuts import cut_at_delimiters, pieces_from

            starts = cut_at_delimiters(file, delimiter, aim_at(None, cuts, position, size))
            plan += (Split((piece,), options) for piece in pieces_from(file, starts))
        position += size
    return plan if only_merges else packed(plan, Sizing(), sizes, workers)


def line_end(step: Step) -> bytes:
    return b"\0" if step.sorting and step.sorting.ends_in_nul else b"\n"


def read_pieces(
    step: Step, split: Split, is_first: bool, holds_last_file: bool, stop: threading.Event
) -> Feed:
    end, codec = line_end(step), CODECS[step.codec] if step.codec else None
    for number, piece in enumerate(split.pieces, 1):
        feed = decoded(
            read_raw(piece, stop),
            piece.file.name,
            None if piece.spool or piece.overlaps else codec,
            stop,
            Whole(piece.file),
        )
        if any(tool.may_differ for tool in step.mappers):
            feed = _only_if_usual(feed, piece, is_first, not (step.sorting or codec or piece.spool))
        last = end
        for block in feed:
            last = bytes(data_of(block)[-1:])
            yield block
        if last != end and not step.joins_files:
            yield memoryview(end)
        elif last != end and not (holds_last_file and number == len(split.pieces)):
            raise Inexact  # Its last line goes on in the next file.


def _only_if_usual(feed: Feed, piece: Piece, is_first: bool, looks_ahead: bool) -> Feed:
    """Raise Inexact at a NUL, or at a BOM in a later split, which jq would wrongly accept.

    grep stops printing at the start of the buffer that holds a NUL. So where output cannot be
    taken back, that NUL must be seen a buffer early.
    """
    reached = piece.start
    for block in feed:
        data = data_of(block)
        is_marked = reached == piece.start and not is_first and bytes(data[:3]) == BOM_UTF8
        reached += len(data)
        ahead = read_bytes(piece.file, reached, reached + GREP_BUFFER_BYTES) if looks_ahead else b""
        if is_marked or contains(data, 0) or 0 in ahead:
            raise Inexact
        yield block

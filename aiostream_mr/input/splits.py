"""Decides what each map task reads."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from heapq import heapreplace
from itertools import accumulate
from typing import Literal, TypeAlias

from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.formats.codecs import codec_for, plain_name
from aiostream_mr.input.cuts import cut_file
from aiostream_mr.input.pieces import Piece, Split, Stream, TextOptions
from aiostream_mr.input.text import new_decoder
from aiostream_mr.storage.files import InputFile

SplitBytes: TypeAlias = int | Literal["auto"] | None

MIN_SPLIT_BYTES = 4 * MIB
MAX_SPLIT_BYTES = 256 * MIB
LAST_WAVE_BYTES = 24 * MIB  # A worker's last split is no larger than this.
# Steady splits depend on their own file alone, and are small enough that losing one costs little.
STEADY_SPLITS, MAX_STEADY_BYTES = 8, 128 * MIB
STEADY_BYTES = 16 * MIB  # For pipes and packs, which have no size to go by.
COMPRESSION_RATIO = 4  # A guess, which affects only balance.
OPENING_BYTES = 4 * KIB  # What opening a file costs, as bytes of input.
TOLERATED_OVERRUN = 1.15  # Past its fair share by this factor, a worker holds the others up.


def plan_splits(
    files: Sequence[InputFile],
    options: TextOptions,
    *,
    workers: int,
    split_bytes: SplitBytes,
    pack: bool,
    steady: bool = False,
) -> list[Split | Stream]:
    """Return the map phase's work, in input order."""
    if options.encoding:
        new_decoder(options.encoding)
    kind = None
    if options.input_format != "text":
        from aiostream_mr.input.formats.lines import line_format

        kind = line_format(options.input_format)
    total = sum(map(decoded_bytes, files))
    cuts = auto_cuts(total, workers)
    fixed_size = split_bytes if isinstance(split_bytes, int) else None
    pack_bytes = fixed_size or (STEADY_BYTES if steady else pack_size(total, len(files), workers))
    loads = _Loads(total, workers)
    plan: list[Split | Stream] = []
    position = 0
    for file in files:
        weight = decoded_bytes(file)
        uncut = split_bytes is None or _is_uncut_csv(file, options, split_bytes)
        small = weight <= (fixed_size or MIN_SPLIT_BYTES)
        size = fixed_size or (steady_size(file) if steady else None)
        if file.size is None:
            # Even uncut, a pipe goes through a chunk: a retry could not read it again.
            plan.append(Stream(file, sys.maxsize if uncut else size))
        elif uncut:
            plan.append(_whole(file))
        elif options.encoding or codec_for(file.path):
            whole = (pack and small) if fixed_size else (not steady and loads.take(weight)) or small
            plan.append(_whole(file) if whole else Stream(file, size))
        elif small:
            plan.append(_whole(file))
        else:
            aim = aim_at(size, cuts, position, file.size)
            pieces = kind.cut(file, aim) if kind else cut_file(file, options, aim)
            plan += (Split((piece,)) for piece in pieces) if pieces else [Stream(file, size)]
        position += weight
    if kind:
        plan = [changed for item in plan for changed in kind.replan(item)]
    return packed(plan, pack_bytes) if pack else plan


def kept_whole_as_csv(
    files: Sequence[InputFile], options: TextOptions, split_bytes: SplitBytes
) -> list[InputFile]:
    """Return the files that are large enough to cut, but stay whole because they are CSV."""
    large = (file for file in files if decoded_bytes(file) > MIN_SPLIT_BYTES)
    return [file for file in large if _is_uncut_csv(file, options, split_bytes)]


def steady_size(file: InputFile) -> int:
    if file.size is None:
        return STEADY_BYTES
    return max(MIN_SPLIT_BYTES, min(-(-decoded_bytes(file) // STEADY_SPLITS), MAX_STEADY_BYTES))


def auto_cuts(total: int, workers: int) -> list[int]:
    """Return where splits end, sharing total out in waves of one split per worker.

    Splits are few, since each starts a mapper. The last waves shrink, so that a worker that is
    ahead can take over from one that is behind.
    """
    workers = max(1, min(workers, -(-total // MIN_SPLIT_BYTES)))
    sizes: list[int] = []
    share = -(-total // workers)
    while share:
        leave_some = workers > 1 and share > LAST_WAVE_BYTES
        size = min(MAX_SPLIT_BYTES, share * 4 // 5 if leave_some else share)
        sizes += [size] * workers
        share -= size
    return list(accumulate(sizes))


def aim_at(
    fixed_size: int | None, cuts: list[int], position: int, size: int
) -> Callable[[int], int]:
    """Say where a file's splits should end. cuts and position count through all the inputs."""
    sliver = MIN_SPLIT_BYTES // 2

    def aim(start: int) -> int:
        if fixed_size:
            return start + fixed_size
        index = bisect_right(cuts, position + start + sliver)
        end = cuts[index] - position if index < len(cuts) else size
        return end if end + sliver <= size else size

    return aim


class _Loads:
    """Deals files that cannot be cut to imaginary workers, to see which would finish late."""

    def __init__(self, total: int, workers: int) -> None:
        self._loads = [0] * workers
        self._limit = total / workers * TOLERATED_OVERRUN

    def take(self, weight: int) -> bool:
        fits = self._loads[0] + weight <= self._limit
        if fits:
            heapreplace(self._loads, self._loads[0] + weight)
        return fits


def pack_size(total: int, file_count: int, workers: int) -> int:
    share = (total + file_count * OPENING_BYTES) // (2 * workers) + 1
    return max(MIB, min(share, MAX_SPLIT_BYTES))


def packed(plan: list[Split | Stream], pack_bytes: int) -> list[Split | Stream]:
    """Join neighbouring small files, until each pack has reached pack_bytes."""
    groups: list[list[Piece] | Stream] = []
    room = 0
    for item in plan:
        if isinstance(item, Stream):
            groups.append(item)
            continue
        (piece,) = item.pieces
        weight = decoded_bytes(piece.file)
        small = piece.length is None and weight < pack_bytes
        if small and room > 0 and isinstance(groups[-1], list):
            groups[-1].append(piece)
        else:
            groups.append([piece])
            room = pack_bytes if small else 0
        room -= weight + OPENING_BYTES
    return [Split(tuple(group)) if isinstance(group, list) else group for group in groups]


def _whole(file: InputFile) -> Split:
    return Split((Piece(file, 0, None),))


def decoded_bytes(file: InputFile) -> int:
    """Estimate how many bytes a mapper will get."""
    return (file.size or 0) * (COMPRESSION_RATIO if codec_for(file.path) else 1)


def _is_uncut_csv(file: InputFile, options: TextOptions, split_bytes: SplitBytes) -> bool:
    is_csv = plain_name(file.path).endswith(".csv")
    return is_csv and split_bytes == "auto" and not options.header

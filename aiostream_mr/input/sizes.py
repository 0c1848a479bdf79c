"""How large splits should be."""

from bisect import bisect_right
from heapq import heapreplace
from itertools import accumulate, groupby
from typing import Literal, NamedTuple, TypeAlias

from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.input.contents import decoded_bytes
from aiostream_mr.input.pieces import Aim, Piece, Split, Stream
from aiostream_mr.storage.files import InputFile

SplitBytes: TypeAlias = int | Literal["auto"] | None

MIN_SPLIT_BYTES = 4 * MIB
MAX_SPLIT_BYTES = 256 * MIB
LAST_WAVE_BYTES = 24 * MIB  # A worker's last split is no larger than this.
# Steady splits, for --resume, depend on their own file alone, and are small enough to redo cheaply.
STEADY_SPLITS, MAX_STEADY_BYTES = 8, 128 * MIB
STEADY_BYTES = 16 * MIB  # For pipes and packs, which have no size to go by.
OPENING_BYTES = 4 * KIB  # What opening a file costs, as bytes of input.
TOLERATED_OVERRUN = 1.15  # Past its fair share by this factor, a worker holds the others up.
COSTLY_BYTES = 8 * MIB  # Keeping more than this whole is worth a notice.
LAST_SPLIT_SLACK = 1.1  # As in Hadoop.


class Sizing(NamedTuple):
    split_bytes: SplitBytes = "auto"
    packs: bool = False
    is_steady: bool = False
    is_one_wave: bool = False  # Each worker gets one task, since tasks are slow to start.

    @property
    def fixed_bytes(self) -> int | None:
        return self.split_bytes if isinstance(self.split_bytes, int) else None


def steady_size(file: InputFile) -> int:
    if file.size is None:
        return STEADY_BYTES
    return max(MIN_SPLIT_BYTES, min(-(-decoded_bytes(file) // STEADY_SPLITS), MAX_STEADY_BYTES))


def auto_cuts(total: int, workers: int, is_one_wave: bool = False) -> list[int]:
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
        size = share if is_one_wave else size
        sizes += [size] * workers
        share -= size
    return list(accumulate(sizes))


def aim_at(fixed_size: int | None, cuts: list[int], position: int, size: int) -> Aim:
    """Say where a file's splits should end. cuts and position count through all the inputs."""
    sliver = MIN_SPLIT_BYTES // 2

    def aim(start: int) -> int:
        if fixed_size:
            return start + fixed_size
        index = bisect_right(cuts, position + start + sliver)
        end = cuts[index] - position if index < len(cuts) else size
        return end if end + sliver <= size else size

    return aim


class WorkerLoads:
    """Assigns files that cannot be cut to imaginary workers, to see which would finish late."""

    def __init__(self, total: int, workers: int) -> None:
        self._loads = [0] * workers
        self._limit = total / workers * TOLERATED_OVERRUN

    def take(self, weight: int) -> bool:
        fits = self._loads[0] + weight <= self._limit
        if fits:
            heapreplace(self._loads, self._loads[0] + weight)
        return fits


def packed(
    plan: list[Split | Stream], sizing: Sizing, sizes: list[int], workers: int
) -> list[Split | Stream]:
    """Join neighbouring small files that are read alike. sizes are those of all the files."""
    share = (sum(sizes) + len(sizes) * OPENING_BYTES) // (2 * workers) + 1
    usual = STEADY_BYTES if sizing.is_steady else max(MIB, min(share, MAX_SPLIT_BYTES))
    pack_bytes = sizing.fixed_bytes or usual
    groups: list[tuple[Split | Stream, list[Piece]]] = []
    room = 0
    for item in plan:
        if isinstance(item, Stream):
            groups.append((item, []))
            room = 0
            continue
        (piece,) = item.pieces
        weight = decoded_bytes(piece.file)
        small = piece.length is None and weight < pack_bytes
        if small and room > 0 and groups[-1][0].options == item.options:
            groups[-1][1].append(piece)
        else:
            groups.append((item, [piece]))
            room = pack_bytes if small else 0
        room -= weight + OPENING_BYTES
    return [Split(tuple(pieces), item.options) if pieces else item for item, pieces in groups]


def one_for_each_worker(plan: list[Split | Stream], workers: int) -> list[Split | Stream]:
    """Join the neighbouring splits whose middles lie in one worker's share of the input."""

    def weight(item: Split | Stream) -> int:
        pieces = item.pieces if isinstance(item, Split) else ()
        return sum(decoded_bytes(piece.file, piece.length) + OPENING_BYTES for piece in pieces)

    total, joined = sum(map(weight, plan)), list[Split | Stream]()
    shares = (
        (end - weight(item) // 2) * workers // total if isinstance(item, Split) else None
        for item, end in zip(plan, accumulate(map(weight, plan)), strict=True)
    )
    for (share, options), group in groupby(plan, lambda item: (next(shares), item.options)):
        items = list(group)
        pieces = tuple(piece for item in items if isinstance(item, Split) for piece in item.pieces)
        joined += items if share is None else [Split(pieces, options)]
    return joined

"""The ordering that does the work of a `sort`, and of a `uniq` and a `head` after it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from aiostream_mr.blocks import Blocks
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.pipeline.lines_kernel import Neighbours, RunningMaximum, Unshifting
from aiostream_mr.pipeline.step import Sorting, Step
from aiostream_mr.shuffle.distinct import Distinct
from aiostream_mr.shuffle.limit import Limited
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.order.keys_kernel import FieldKeyEncoder
from aiostream_mr.shuffle.order.ordering import FieldOrdering, Fields, Ordering, line_ordering
from aiostream_mr.shuffle.order.sort_keys import WHOLE_LINE, Order
from aiostream_mr.shuffle.runs import Slice

if TYPE_CHECKING:
    from aiostream_mr.shuffle.inline.encoder import KeyEncoder

# Records that end in NUL pass through the engine as lines. Their other bytes keep their order.
NUL_TO_LF = bytes([10, *range(10), *range(11, 256)])
LF_TO_NUL = bytes.maketrans(NUL_TO_LF, bytes(range(256)))


def translated(table: bytes, blocks: Blocks) -> Blocks:
    for block in blocks:
        yield memoryview(bytes(block).translate(table))


def ordering_of(step: Step, sorting: Sorting) -> Ordering:
    order, fields = sorting.order, Fields(sorting.separator)
    ordering: Ordering
    if sorting.only_merges:
        return Merging(sorting)
    if sorting.ends_in_nul and order.keys != [WHOLE_LINE]:
        ordering = ByAllKeys(sorting, order)
    else:
        ordering = line_ordering(order, fields, len(order.keys))
    if order.is_unique or step.drops_repeats:
        ordering = Distinct(ordering, step.shows_counts)
    return Limited(ordering, step.limit) if step.limit else ordering


def comparing(sorting: Sorting) -> "KeyEncoder":
    """Return an encoder whose keys are equal only for records that sort takes for equal."""
    order = sorting.order
    keys = (
        order.keys if order.is_stable or order.keys == [WHOLE_LINE] else [*order.keys, WHOLE_LINE]
    )
    encoder = FieldKeyEncoder(keys, sorting.separator, False, order.seed)
    return Unshifting(encoder) if sorting.ends_in_nul else encoder


class ByAllKeys(FieldOrdering):
    def __init__(self, sorting: Sorting, order: Order) -> None:
        super().__init__(order, Fields(sorting.separator), len(order.keys))
        self._sorting = sorting

    def key_encoder(self) -> "KeyEncoder":
        return comparing(self._sorting)


class Merging(ByAllKeys):
    """Gives what `sort -m` does, even if a file is not sorted. Each file must be one split."""

    def __init__(self, sorting: Sorting) -> None:
        super().__init__(sorting, sorting.order._replace(is_stable=True, is_unique=False))

    def key_encoder(self) -> "KeyEncoder":
        return RunningMaximum(super().key_encoder())

    def fixed_cuts(self) -> list[bytes] | None:
        return [] if self._sorting.order.is_unique else None

    def read(self, merge: Merge, slices: Sequence[Slice]) -> Blocks:
        lines = super().read(merge, slices)
        if not self._sorting.order.is_unique:
            return lines
        neighbours = Neighbours(comparing(self._sorting))
        return filter(None, map(neighbours.without_repeats, whole_lines(lines, lambda: None)))

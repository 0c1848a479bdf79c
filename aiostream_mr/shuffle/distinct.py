"""Does the work of `sort -u`, `uniq` and `uniq -c` while merging."""

from collections.abc import Sequence

from aiostream_mr.blocks import Blocks, converted
from aiostream_mr.shuffle.distinct_kernel import Repeats
from aiostream_mr.shuffle.merge import Merge
from aiostream_mr.shuffle.order.ordering import Ordering, Wrapped
from aiostream_mr.shuffle.runs import Slice


class Distinct(Wrapped):
    """Keeps the first of equal lines, or of lines that tie if the order is stable."""

    def __init__(self, inner: Ordering, shows_counts: bool = False) -> None:
        super().__init__(inner)
        self._shows_counts = shows_counts

    def read(self, merge: Merge, slices: Sequence[Slice]) -> Blocks:
        repeats = Repeats(self.position_bytes, self._shows_counts)
        yield from converted(merge.whole_entries(slices), repeats.step)
        if last := repeats.last_line():
            yield last

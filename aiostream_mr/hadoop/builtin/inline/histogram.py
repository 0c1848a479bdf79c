"""`ValueHistogram`: statistics over the total weight of each item."""

from collections import Counter
from math import sqrt

import cython

from aiostream_mr.aggregate.inline.aggregator import Aggregator, sum_fits
from aiostream_mr.aggregate.inline.parsing import parse_long
from aiostream_mr.errors import shown
from aiostream_mr.formats.java_numbers import double_text
from aiostream_mr.inline.kept import Kept
from aiostream_mr.inline.pairs import PAIR_OVERHEAD
from aiostream_mr.inline.primitives import I64, Bytes, I64s, Size, i64s_at
from aiostream_mr.inline.words import TAB


@cython.final
@cython.cclass
class Histogram(Aggregator):
    """Sorted values that start with an item are adjacent, though not all need be that item's.

    So an item stays open for as long as values start with it. The open items are all prefixes of
    the kept value, and each is known by its length.
    """

    open_items: Kept  # A length and a total for each, shortest first.
    closed_totals: Kept
    items_by_total: Counter[int]

    def __init__(self) -> None:
        Aggregator.__init__(self)
        self.open_items, self.closed_totals, self.items_by_total = Kept(), Kept(), Counter()

    def reserve(self, block_bytes: Size) -> None:
        self.tally()
        self.kept.reserve(block_bytes)
        most_items: Size = self.open_items.length // 16 + block_bytes // PAIR_OVERHEAD + 1
        self.open_items.reserve(16 * most_items)
        self.closed_totals.reserve(8 * most_items)

    def tally(self) -> None:
        self.items_by_total.update(self.closed_totals.memory[: self.closed_totals.length].cast("q"))
        self.closed_totals.length = 0

    @cython.cfunc
    @cython.nogil
    def close_longer_than(self, length: Size) -> cython.void:
        while self.open_items.length:
            top: Size = self.open_items.length - 16
            if i64s_at(self.open_items.data, top, 1)[0] <= length:
                break
            self.closed_totals.append(self.open_items.data, top + 8, top + 16)
            self.open_items.length = top

    @cython.cfunc
    @cython.nogil
    def total_of(self, length: Size) -> I64s:
        """Return where an item's total is held, opening the item if it is new."""
        top: Size = self.open_items.length // 8
        items: I64s = i64s_at(self.open_items.data, 0, top + 2)
        at: Size = top
        while at and items[at - 2] >= length:
            at -= 2
        if at == top or items[at] != length:
            while top > at:
                top -= 1
                items[top + 2] = items[top]
            items[at], items[at + 1] = length, 0
            self.open_items.length += 16
        return i64s_at(self.open_items.data, 8 * at + 8, 1)

    @cython.cfunc
    @cython.nogil
    def add(self, data: Bytes, start: Size, end: Size) -> cython.bint:
        valid: cython.bint = True
        weight: I64 = 1
        item_end: Size = end - 1
        while item_end >= start and data[item_end] != TAB:
            item_end -= 1
        if item_end < start:
            item_end = end
        else:
            valid, weight = parse_long(data, item_end + 1, end)
        self.close_longer_than(self.kept.shared_with(data, start, end))
        self.kept.keep(data, start, end)
        total: I64s = self.total_of(item_end - start)
        if not (valid and sum_fits(total[0], weight)):
            return False
        total[0] += weight
        return True

    def add_slowly(self, value: bytes) -> None:
        raise ValueError(
            f"in the value {shown(value)}, the weight after the last tab must be an integer"
            " that keeps the item's total within 64 bits"
        )

    @cython.cfunc
    @cython.nogil
    def put_result(self, out: Bytes, to: Size) -> Size:
        return -1

    def result_slowly(self) -> bytes:
        self.close_longer_than(-1)
        self.tally()
        totals, count = sorted(self.items_by_total.items()), self.items_by_total.total()
        self.items_by_total.clear()
        mean = float(sum([total * items for total, items in totals])) / count
        squares: cython.double = 0.0
        passed = median = 0
        for total, items in totals:
            if passed <= count // 2:
                median = total
            passed += items
            squares = add_repeatedly(squares, (total - mean) * (total - mean), items)
        whole_numbers = b"%d\t%d\t%d\t%d" % (count, min(totals)[0], median, max(totals)[0])
        return b"\t".join([whole_numbers, double_text(mean), double_text(sqrt(squares / count))])


def add_repeatedly(total: cython.double, term: cython.double, times: Size) -> float:
    """A product would round differently from Hadoop's sum."""
    while times:
        total += term
        times -= 1
    return total

"""Letting only some of a split's records through, to find the ones that a mapper fails on."""

import sys
from collections.abc import Callable, Sequence

from aiostream_mr.blocks import Blocks
from aiostream_mr.input.selection_kernel import pass_records

END = sys.maxsize


class Selection:
    """Keeps the records whose numbers, from 0, are in the ranges. It serves one pass."""

    def __init__(self, kept: Sequence[range], set_aside: Callable[[bytes], None] | None = None):
        self._kept, self._set_aside = kept, set_aside
        self.records = 0  # How many have been met.

    def of(
        self, blocks: Blocks, headers: int = 0, as_lines: Callable[[Blocks], Blocks] | None = None
    ) -> Blocks:
        """Filter lines, or pairs if as_lines is there to render those that are set aside."""
        edges = [edge for kept in self._kept for edge in (kept.start, kept.stop)]
        edges = [-headers, 0, *edges, END]
        number, side = -headers, 1  # Records before an odd side are kept.
        for block in blocks:
            at = 0
            if not block:
                yield block
            while at < len(block):
                while edges[side] <= number:
                    side += 1
                start, most = at, min(edges[side] - number, END)
                at, passed = pass_records(block, at, most, as_lines is not None)
                number += passed
                self.records = max(0, number)
                if side % 2:
                    yield block[start:at]
                elif self._set_aside:
                    for piece in (as_lines or iter)(iter([block[start:at]])):
                        self._set_aside(bytes(piece))

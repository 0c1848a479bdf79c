"""One job's worth of a pipeline, in the terms of the tools that it stands for."""

from typing import TYPE_CHECKING, NamedTuple

from aiostream_mr.shuffle.order.sort_keys import Order

if TYPE_CHECKING:
    from aiostream_mr.pipeline.tools import Linewise


class Sorting(NamedTuple):
    order: Order
    separator: bytes = b""  # Empty for blanks.
    ends_in_nul: bool = False
    only_merges: bool = False


class Step(NamedTuple):
    """Its fields are in the order that lines pass through them."""

    codec: str | None = None  # Of every input.
    joins_files: bool = True  # As `cat` does, where `sort` ends each file's last line.
    mappers: tuple["Linewise", ...] = ()
    sorting: Sorting | None = None
    drops_repeats: bool = False
    shows_counts: bool = False
    limit: int | None = None
    reducers: tuple["Linewise", ...] = ()
    writes_file: bool = False  # As `sort -o` does. Otherwise an output is for the next step.
    may_restart: bool = False  # Whether the pipeline can be run again if this raises Inexact.


class Inexact(Exception):
    """The input is of a kind that would give other bytes when it is cut up."""

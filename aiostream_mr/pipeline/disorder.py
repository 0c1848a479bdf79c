"""`sort -c`."""

import threading

from aiostream_mr.blocks import in_memory
from aiostream_mr.formats.lines import whole_lines
from aiostream_mr.pipeline.lines_kernel import Neighbours
from aiostream_mr.pipeline.orders import LF_TO_NUL, NUL_TO_LF, comparing, translated
from aiostream_mr.pipeline.step import Sorting
from aiostream_mr.storage.files import InputFile
from aiostream_mr.storage.reading import read_file


def first_disorder(file: InputFile, sorting: Sorting) -> tuple[int, bytes] | None:
    """Return the number of the first record that is out of order, and that record with its end."""
    blocks = in_memory(read_file(file, 0, None, threading.Event()))
    if sorting.ends_in_nul:
        blocks = translated(NUL_TO_LF, blocks)
    neighbours = Neighbours(comparing(sorting))
    for block in whole_lines(blocks, lambda: None):
        if (at := neighbours.first_disorder(block, sorting.order.is_unique)) < len(block):
            line = bytes(block[at:]).partition(b"\n")[0] + b"\n"
            return neighbours.count, line.translate(LF_TO_NUL if sorting.ends_in_nul else None)
    return None

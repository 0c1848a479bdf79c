"""The reducers of Hadoop's `aggregate` and `LongSumReducer`."""

from collections.abc import Callable

from aiostream_mr.aggregate.inline.aggregator import Aggregator, LongSum
from aiostream_mr.aggregate.inline.groups import GroupReducer
from aiostream_mr.errors import shown
from aiostream_mr.hadoop.builtin.inline.aggregators import DoubleSum, LongExtreme, StringExtreme
from aiostream_mr.hadoop.builtin.inline.histogram import Histogram

_FUNCTIONS: dict[str, Callable[[], Aggregator]] = {
    "LongValueSum": lambda: LongSum(0),
    "LongValueMax": lambda: LongExtreme(largest=True),
    "LongValueMin": lambda: LongExtreme(largest=False),
    "DoubleValueSum": lambda: DoubleSum(),
    "StringValueMax": lambda: StringExtreme(largest=True),
    "StringValueMin": lambda: StringExtreme(largest=False),
    "UniqValueCount": lambda: Aggregator(),
    "ValueHistogram": lambda: Histogram(),
}


def pair_reducer(name: str, sum_width: int | None) -> GroupReducer:
    """Sum values of that width (0 for text), or with None do what each key asks for."""
    return GroupReducer(name, LongSum(sum_width or 0), function_of if sum_width is None else None)


def function_of(key: bytes) -> tuple[Aggregator, int]:
    wanted, colon, _ = key.partition(b":")
    if not colon:
        raise ValueError("a key must be Function:id, such as LongValueSum:apple")
    for name, make in _FUNCTIONS.items():
        if name.lower().encode() == wanted.lower():
            return make(), len(wanted) + 1
    raise ValueError(f"unknown function {shown(wanted)}; use one of {', '.join(_FUNCTIONS)}")

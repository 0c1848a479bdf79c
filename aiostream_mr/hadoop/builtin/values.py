"""The rare values that kernels leave to Python."""

import math
import re

from aiostream_mr.errors import shown

_SPACES = bytes(range(33))
_DOUBLE = re.compile(
    rb"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)[fFdD]?"
    rb"|([+-]?0[xX](?:[\da-fA-F]+(?:\.[\da-fA-F]*)?|\.[\da-fA-F]+)[pP][+-]?\d+)[fFdD]?"
    rb"|[+-]?(?:NaN|Infinity)"
)


def parse_double(value: bytes) -> float:
    """Accept what Java's Double.parseDouble does."""
    match = _DOUBLE.fullmatch(value.strip(_SPACES))
    if match is None:
        raise ValueError(f"the value {shown(value)} is not a number")
    if match[2] is None:
        return float(match[1] or match[0])
    try:
        return float.fromhex(match[2].decode())
    except OverflowError:
        return -math.inf if match[2].startswith(b"-") else math.inf

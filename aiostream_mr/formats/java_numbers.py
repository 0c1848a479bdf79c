"""Floating-point numbers as Java prints them: the fewest digits that identify the number."""

import math
from array import array
from collections.abc import Callable


def double_text(value: float) -> bytes:
    if 1e-3 <= abs(value) < 1e7:
        return repr(value).encode()
    return _java_text(value, _double_digits)


def float_text(value: float) -> bytes:
    """Print the 32-bit number that is nearest to value."""
    return _java_text(_nearest_float(value), _float_digits)


def _java_text(value: float, digits_of: Callable[[float], str]) -> bytes:
    if math.isnan(value):
        return b"NaN"
    sign = "-" if math.copysign(1, value) < 0 else ""
    if math.isinf(value):
        return f"{sign}Infinity".encode()
    scientific = digits_of(abs(value))
    digits, _, power = scientific.partition("e")
    if -3 <= int(power) < 7:
        return f"{sign}{float(scientific)!r}".encode()
    return f"{sign}{digits}E{int(power)}".encode()


def _double_digits(value: float) -> str:
    """Write a number as `1.25e+07`. Java always shows two digits, so 5e-324 is 4.9e-324."""
    digits = repr(value).partition("e")[0].replace(".", "").strip("0")
    if len(digits) <= 2:
        return f"{value:.1e}"
    power = f"{value:.16e}".partition("e")[2]
    return f"{digits[0]}.{digits[1:]}e{power}"


def _float_digits(value: float) -> str:
    for places in range(1, 8):
        scientific = f"{value:.{places}e}"
        if _nearest_float(float(scientific)) == value:
            return scientific
    return f"{value:.8e}"


def _nearest_float(value: float) -> float:
    return array("f", [value])[0]

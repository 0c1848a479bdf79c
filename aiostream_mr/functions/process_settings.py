"""Settings that the standard library keeps for a whole process, and that change results.

A script makes them at its top level, which a worker does not run.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any


def setting_calls() -> Iterator[tuple[Callable[..., object], tuple[Any, ...]]]:
    """Yield the calls that give a new process our settings. An unimported module has none."""
    yield sys.setrecursionlimit, (sys.getrecursionlimit(),)
    yield sys.set_int_max_str_digits, (sys.get_int_max_str_digits(),)
    if decimal := sys.modules.get("decimal"):
        context = decimal.getcontext().copy()
        context.clear_flags()  # They only record what has happened so far.
        traps = [decimal.DivisionByZero, decimal.InvalidOperation, decimal.Overflow]
        usual = decimal.Context(28, decimal.ROUND_HALF_EVEN, -999_999, 999_999, 1, 0, [], traps)
        if repr(context) != repr(usual):
            yield decimal.setcontext, (context,)
    if (locale := sys.modules.get("locale")) and _has_set_locale(locale):
        yield locale.setlocale, (locale.LC_ALL, locale.setlocale(locale.LC_ALL))
    if (csv := sys.modules.get("csv")) and csv.field_size_limit() != 131_072:
        yield csv.field_size_limit, (csv.field_size_limit(),)


def _has_set_locale(locale: Any) -> bool:
    """Python itself sets only LC_CTYPE."""
    kinds = locale.LC_COLLATE, locale.LC_MONETARY, locale.LC_NUMERIC, locale.LC_TIME
    return any(locale.setlocale(kind) != "C" for kind in kinds)

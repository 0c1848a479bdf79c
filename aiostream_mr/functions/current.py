"""What a function can ask of the task that it serves, and tell it."""

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    C = TypeVar("C", bound=Callable[..., Any])

BATCH_ATTRIBUTE = "aiomr_batch_lines"


class CurrentTask:
    """Outside a job it knows no file or header, so a function can be tested by calling it."""

    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()
        self._counts: dict[tuple[str, str], float] = {}
        self._begin(None, None)

    @property
    def input_file(self) -> str | None:
        """The mapper's file or URL. None in a reducer, and for packed files."""
        self._was_asked = True
        return self._input_file

    @property
    def header(self) -> str | None:
        """The input's header under --header, without its last newline."""
        self._was_asked = True
        return self._header

    def count(self, group: str, name: str, amount: float = 1) -> None:
        """Add to a counter. Only a task's accepted attempt counts."""
        if type(amount) is not int:
            amount = int(amount) if hasattr(amount, "__index__") else float(amount + 0)
            if amount - amount:
                raise ValueError(f"the counter {name!r} cannot take {amount}")
        with self._lock:
            self._counts[group, name] = self._counts.get((group, name), 0) + amount

    def status(self, text: str) -> None:
        """Show what the task is doing. Under --timeout, this is also a sign of life."""
        sys.stderr.write(f"reporter:status:{' '.join(str(text).splitlines())}\n")

    def _begin(self, input_file: str | None, header: str | None) -> None:
        self._input_file, self._header, self._was_asked = input_file, header, False

    def _take_counts(self) -> dict[tuple[str, str], float]:
        with self._lock:
            counts, self._counts = self._counts, {}
        return counts

    def __reduce__(self) -> str:
        return "task"  # A pickled function gets its worker's own.


task = CurrentTask()


def batched(lines: int) -> "Callable[[C], C]":
    """Have a mapper called with lists of this many lines. A task's last list may be shorter."""
    if type(lines) is not int or lines < 1:
        raise ValueError(f"batched takes a number of lines, as in @batched(64), not {lines!r}")

    def mark(mapper: "Any") -> "Any":
        from functools import partial

        if not isinstance(mapper, type | type(mark)):  # A bound method takes no attributes.
            mapper = partial(mapper)
        setattr(mapper, BATCH_ATTRIBUTE, lines)
        return mapper

    return mark

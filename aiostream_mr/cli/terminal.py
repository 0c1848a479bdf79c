"""Writing to stderr, where what users' files and programs contain must stay text."""

import sys
from contextlib import suppress

_CONTROLS = [*range(9), *range(11, 32), *range(127, 160)]
_ESCAPES = {code: f"\\x{code:02x}" for code in _CONTROLS}


def printable(text: str) -> str:
    """Show control characters, other than tab and newline, as escapes."""
    return text.translate(_ESCAPES)


def say(text: str) -> None:
    with suppress(OSError):  # A job does not fail because nobody is reading its messages.
        if sys.stderr:
            print(printable(text), file=sys.stderr, flush=True)


def size_text(size: float) -> str:
    unit = min(max(0, int(size).bit_length() - 1) // 10, 4)
    return f"{size / 1024**unit:.1f} {'KMGT'[unit - 1]}iB" if unit else f"{size:.0f} B"


def duration_text(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02d}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02d}m"


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

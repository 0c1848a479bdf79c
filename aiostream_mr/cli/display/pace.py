"""A phase's progress in words, for the live display and for plain lines."""

from aiostream_mr.cli.display.history import PhaseHistory
from aiostream_mr.cli.terminal import duration_text, size_text


def fraction_of(phase: PhaseHistory) -> float | None:
    return phase.progress.fraction if phase.progress else 0.0


def percent_text(fraction: float | None) -> str:
    return "" if fraction is None else f"{int(fraction * 100)}%"


def tasks_text(phase: PhaseHistory) -> str:
    return f"{phase.tasks_done}{'' if phase.tasks is None else f'/{phase.tasks}'} tasks"


def bytes_read(phase: PhaseHistory) -> int:
    return phase.progress.bytes_in if phase.progress else 0


def rate_text(phase: PhaseHistory) -> str:
    return f"{size_text(bytes_read(phase) / max(phase.seconds, 0.001))}/s"


def time_left_text(phase: PhaseHistory) -> str:
    fraction = fraction_of(phase)
    if not fraction or fraction >= 1:
        return ""
    left = phase.seconds * (1 - fraction) / fraction
    return f"{duration_text(left) if left >= 59 else f'{int(left) + 1} s'} left"


def plain_line(phase: PhaseHistory) -> str:
    facts = [
        f"{phase.name} {percent_text(fraction_of(phase))}".rstrip(),
        tasks_text(phase),
        f"{size_text(bytes_read(phase))} at {rate_text(phase)}",
        time_left_text(phase),
    ]
    return ", ".join(filter(None, facts))

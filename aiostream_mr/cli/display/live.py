"""The block of progress at the foot of a terminal."""

import os
import signal
import sys
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from aiostream_mr.cli.display import pace
from aiostream_mr.cli.display.history import History, PhaseHistory
from aiostream_mr.cli.display.usage import Sample
from aiostream_mr.cli.terminal import duration_text, printable, size_text
from aiostream_mr.events import RunningTask

MOST_TASK_ROWS = 8
ROOMY = 60  # With fewer columns, a task's status matters more than its size.
LEAST_BAR, MOST_BAR = 10, 40
COLOURS = {"map": "cyan", "reduce": "magenta"}


class LiveDisplay:
    """It never hides the cursor or changes a mode, so even SIGKILL leaves a usable terminal."""

    def __init__(self) -> None:
        self._console = Console(
            stderr=True,
            force_terminal=True,
            color_system=None if os.environ.get("NO_COLOR") else "standard",
        )
        self._frame = ""
        self._widths: list[int] = []  # Of the lines on the screen.
        # After Ctrl-Z and `fg`, the lines above the cursor are the shell's.
        signal.signal(signal.SIGCONT, lambda *_: self._widths.clear())

    def draw(self, history: History, sample: Sample | None) -> None:
        columns, rows = _terminal_size()
        # The last column stays free, since terminals differ in when they wrap.
        lines = frame(history, sample, columns - 1, rows - 1, self._console.encoding == "utf-8")
        with self._console.capture() as capture:
            self._console.print(Text("\n").join(lines), soft_wrap=True)
        erasure, self._frame = self._erasure(), capture.get()
        self._widths = [line.cell_len for line in lines]
        _write(erasure + self._frame)

    def say(self, text: str) -> None:
        """Put lines above the block."""
        block = self._frame if self._widths else ""
        _write(f"{self._erasure()}{printable(text)}\n{block}")

    def erase(self) -> None:
        _write(self._erasure())
        self._frame, self._widths = "", []

    def _erasure(self) -> str:
        columns = _terminal_size()[0]  # A terminal that has been narrowed wraps our lines.
        rows = sum(max(1, -(-width // columns)) for width in self._widths)
        return f"\r\x1b[{rows}A\x1b[J" if rows else ""


def frame(
    history: History, sample: Sample | None, width: int, height: int, is_unicode: bool
) -> list[Text]:
    phases = list(history.steps[-1].phases.values())
    glyphs = "━─" if is_unicode else "#-"
    lines = [_phase_line(phase, phase is not phases[-1], width, glyphs) for phase in phases]
    lines.append(_machine_line(history, sample, width))
    running = phases[-1].progress.running if phases[-1].progress else []
    room = max(1, min(MOST_TASK_ROWS, height // 2 - len(lines)))
    # The oldest are the ones that may hold the job up.
    shown = running if len(running) <= room else running[: room - 1]
    lines += (_task_line(history, task, width) for task in shown)
    if len(shown) < len(running):
        lines.append(Text(f"  and {len(running) - len(shown)} more running", "dim"))
    for line in lines:
        line.rstrip()
        line.truncate(max(1, width), overflow="ellipsis" if is_unicode else "crop")
    return lines[: max(1, height)]


def _phase_line(phase: PhaseHistory, is_over: bool, width: int, glyphs: str) -> Text:
    fraction = 1.0 if is_over else pace.fraction_of(phase)
    time = f"in {duration_text(phase.seconds)}" if is_over else pace.time_left_text(phase)
    amount = pace.percent_text(fraction) or size_text(pace.bytes_read(phase))
    facts = [f"{amount:>4}", f"{time:<12}", f"{pace.rate_text(phase):>12}"]
    facts.append(f"{pace.tasks_text(phase):>15}")
    while len(facts) > 1 and len("  ".join(facts)) + 8 + LEAST_BAR > width:
        facts.pop()
    text = "  ".join(facts)
    length = max(0, min(MOST_BAR, width - 8 - len(text)))
    if fraction is None:  # A short stretch sweeps the bar.
        before = int(phase.seconds * 8) % max(1, length)
        filled = min(4, length - before)
    else:
        before, filled = 0, int(fraction * length)
    return Text.assemble(
        (f"{phase.name:<7}", "bold"),
        (glyphs[1] * before, "dim"),
        (glyphs[0] * filled, "green" if is_over else COLOURS[phase.name]),
        (glyphs[1] * (length - before - filled), "dim"),
        f" {text}",
    )


def _machine_line(history: History, sample: Sample | None, width: int) -> Text:
    facts = {"step": history.step_text} if history.step_text else {}
    if sample:
        facts |= {"cpu": f"{sample.cores:.0%}", "memory": size_text(sample.memory_bytes)}
    facts["spilled"] = size_text(history.steps[-1].spilled_bytes)
    facts["elapsed"] = duration_text(history.now)
    line = Text()
    for name, value in facts.items():
        if len(line) + len(name) + 1 + len(value) <= width:
            line.append(f"{name} ", "dim").append(f"{value}   ")
    return line


def _task_line(history: History, running: RunningTask, width: int) -> Text:
    span = history.latest_in(running.task)
    age = duration_text(history.now - span.start) if span else ""
    line = Text.assemble(
        (f"  {running.task!s:<12}", COLOURS[running.task.phase]),
        f" {age:>7} {size_text(running.bytes_in):>10}  " if width >= ROOMY else f" {age} ",
    )
    if running.worker:
        line.append(f"{printable(running.worker)}  ", "dim")
    if running.attempt:
        line.append(f"attempt {running.attempt + 1}  ", "yellow")
    words = (running.status or (span.source if span else ""))[:500]
    # Names that are not UTF-8 get their escapes here, where the width can still be counted.
    words = words.encode(sys.stderr.encoding, "backslashreplace").decode(sys.stderr.encoding)
    return line.append(" ".join(printable(words).split()), "" if running.status else "dim")


def _terminal_size() -> tuple[int, int]:
    try:
        columns, rows = os.get_terminal_size(2)
    except OSError:
        columns = rows = 0
    return columns or 80, rows or 24


def _write(text: str) -> None:
    with suppress(OSError):
        sys.stderr.write(text)
        sys.stderr.flush()

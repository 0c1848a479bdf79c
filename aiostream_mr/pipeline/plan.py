"""Divides a pipeline into segments: runs of stages that the engine does, and stages for bash."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from aiostream_mr.errors import InputError
from aiostream_mr.pipeline.files import described, file_on_stdin
from aiostream_mr.pipeline.sort_options import SortCommand, read_sort
from aiostream_mr.pipeline.stages import Stage, read_stages
from aiostream_mr.pipeline.step import Step
from aiostream_mr.pipeline.tools import TOOL_NAMES, Linewise, linewise
from aiostream_mr.storage.files import is_special

# For each codec, the commands that print a file's contents.
_DECODERS = {
    "gzip": "zcat|gzcat|(gunzip|unpigz) -d?c|(gzip|pigz) -(dc|cd|d -c|c -d)",
    "bzip2": "bzcat|bunzip2 -d?c|[lp]?bzip2 -(dc|cd|d -c|c -d)",
    "xz": "xzcat|unxz -d?c|xz -(dc|cd|d -c|c -d)",
    "zstd": "zstdcat|unzstd -d?c|zstd -(dc|cd|d -c|c -d)",
    "LZ4 frame": "lz4cat",
}
_DECODER_NAMES = (
    "zcat gzcat gunzip unpigz gzip pigz bzcat bunzip2 bzip2 lbzip2 pbzip2 xzcat unxz xz "
    "zstdcat unzstd zstd lz4cat"
)
_KNOWN = {*TOOL_NAMES, *_DECODER_NAMES.split(), "sort", "uniq", "head"}


class Segment(NamedTuple):
    stages: list[Stage]
    roles: list[str]  # What becomes of each stage, for --explain.
    steps: Sequence[Step] = ()  # With none, bash runs the stage.
    files: Sequence[str] = ()  # With none, it reads stdin.


def plan_pipeline(text: str, vouched: Collection[str], is_cautious: bool) -> list[Segment]:
    """A cautious plan leaves to bash whatever could raise Inexact."""
    stages = read_stages(text, _KNOWN, vouched) or [Stage(text)]
    segments: list[Segment] = []
    while stages:
        segment = _Builder(vouched, not segments, is_cautious).longest_segment(stages)
        segments.append(segment or Segment(stages[:1], ["runs once, in bash"]))
        stages = stages[len(segments[-1].stages) :]
    return segments


class _Builder:
    def __init__(self, vouched: Collection[str], is_first: bool, is_cautious: bool) -> None:
        self._vouched, self._is_first, self._is_cautious = vouched, is_first, is_cautious
        self._files: list[str] = []
        self._roles: list[str] = []
        self._steps = [Step()]

    def longest_segment(self, stages: list[Stage]) -> Segment | None:
        for stage in stages:
            if not (stage.words and self._may_write(stage, stage is stages[-1])):
                break
            if not (role := self._take(stage)):
                break
            self._roles.append(role)
        *steps, last = self._steps
        if last.sorting or not steps:
            steps.append(last)
        else:  # What follows the last sort can be fed by its merge.
            tools = list(last.mappers)
            while any(tool.may_differ or tool.squeezes_newlines for tool in tools):
                del tools[-1], self._roles[-1]
            steps[-1] = steps[-1]._replace(reducers=tuple(tools))
        if not (steps[0].sorting or steps[0].mappers or steps[0].codec):
            return None
        steps = [step._replace(may_restart=self._may_restart) for step in steps]
        return Segment(stages[: len(self._roles)], self._roles, steps, self._files)

    @property
    def _may_restart(self) -> bool:
        return bool(self._files) and not self._is_cautious

    def _may_write(self, stage: Stage, is_last: bool) -> bool:
        """Only the last stage may name a file, and not one that the pipeline reads."""
        if not stage.stdout:
            return True
        path, inputs = stage.stdout[1], [*self._files, *stage.words[1:], stage.stdin or ""]
        if not is_last or (is_special(path) and path != os.devnull):
            return False
        existing = filter(os.path.exists, inputs) if os.path.exists(path) else ()
        return not any(os.path.samefile(path, name) for name in existing)

    def _take(self, stage: Stage) -> str | None:
        """Add a stage if it can be added, and return its role."""
        arguments, step = list(stage.words[1:]), self._steps[-1]
        if stage.words[0] in self._vouched or stage.name in self._vouched:
            return self._take_linewise(stage, Linewise(list(stage.words), [], is_vouched=True))
        if stage.name == "sort":
            with suppress(ValueError):
                return self._take_sort(stage, read_sort(arguments))
            return None
        if stage.name in ("uniq", "head"):
            is_next = step.sorting and not step.limit and not stage.stdin
            return self._take_filter(stage.name, " ".join(arguments), step) if is_next else None
        options = [word for word in arguments if word.startswith("-")]
        call = " ".join([stage.name, *options])
        codec = next((name for name, calls in _DECODERS.items() if re.fullmatch(calls, call)), None)
        if (codec or call == "cat") and not self._roles:
            files = [word for word in arguments if word not in options]
            if not self._open(stage, files, codec, joins_files=True):
                return None
            return "is the input"
        tool = linewise([stage.name, *arguments])
        return tool and self._take_linewise(
            stage, tool._replace(words=[stage.words[0], *tool.words[1:]])
        )

    def _open(self, stage: Stage, names: list[str], codec: str | None, joins_files: bool) -> bool:
        """Take the files that a stage reads, if it is the first and they are as it expects."""
        names = names or ([] if stage.stdin is None else [stage.stdin])
        if self._roles or not self._is_first:
            return not (names or codec)
        if stage.stdin is not None and (stage.stdin == "-" or stage.stdin not in names):
            return False
        names = names or list(filter(None, [file_on_stdin()]))
        try:
            files = list(map(described, names))
        except InputError:
            return False
        if any(file.size is None or (codec and file.packing != codec) for file in files):
            return False
        if self._is_cautious and (codec or (joins_files and names[1:])):
            return False
        self._files, self._steps = names, [Step(codec, joins_files)]
        return bool(names or not codec)

    def _take_linewise(self, stage: Stage, tool: Linewise) -> str | None:
        if not self._open(stage, tool.files, None, joins_files=True):
            return None
        step = Step() if self._steps[-1].sorting else self._steps[-1]
        # `tr -s` raises Inexact if the first split gives it no bytes.
        needs_restart = tool.may_differ or (
            tool.squeezes_newlines and (step.mappers or self._files)
        )
        if needs_restart and not self._may_restart:
            return None
        tool = tool._replace(variables=stage.variables)
        if self._steps[-1].sorting:
            self._steps.append(step)
        self._steps[-1] = step._replace(mappers=(*step.mappers, tool))
        return "runs in parallel"

    def _take_sort(self, stage: Stage, command: SortCommand) -> str | None:
        unfit = {"c", "C", "m", "o", "z", "files0-from", "seed", "help", "version"}
        if unfit & command.options.keys() or "POSIXLY_CORRECT" in os.environ:
            return None
        files = [] if command.files == ["-"] else command.files
        if not self._open(stage, files, None, joins_files=False):
            return None
        if self._steps[-1].sorting:
            self._steps.append(Step())
        self._steps[-1] = self._steps[-1]._replace(sorting=command.sorting)
        return f"is the sort of job {len(self._steps)}"

    def _take_filter(self, name: str, options: str, step: Step) -> str | None:
        """Take a `uniq` or a `head` that follows a sort."""
        if name == "head":
            if not (count := re.fullmatch(r"(?:(?:-|-n ?|--lines[= ])([1-9]\d{0,17}))?", options)):
                return None
            self._steps[-1] = step._replace(limit=int(count[1] or 10))
            return "is done while sorting"
        # Equal lines need not be neighbours in a stable order. BSD pads counts to another width.
        counts = ("-c", "--count") if os.uname().sysname == "Linux" else ()
        order = step.sorting.order if step.sorting else None
        if not order or order.is_stable or order.is_unique or step.drops_repeats:
            return None
        if options not in ("", *counts):
            return None
        self._steps[-1] = step._replace(drops_repeats=True, shows_counts=bool(options))
        return "is done while sorting"

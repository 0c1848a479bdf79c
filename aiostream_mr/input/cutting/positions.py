"""Tells whether a mapper plainly depends on line positions, so that cutting its input would show.

A wrong "yes" only costs speed, so doubt about a tool that we know counts as yes. Of other programs,
only shell and Python scripts are looked into, and not for state that they keep in variables.
"""

import math
import os
import re
import shlex
from collections.abc import Sequence
from typing import Literal

from aiostream_mr.input.cutting.position_rules import ANY_LINE, Positions, read_call
from aiostream_mr.input.cutting.python_rules import python_uses
from aiostream_mr.process.shell.syntax import Compound, Pipeline, Simple, Word, parse
from aiostream_mr.storage.files import read_script


def positions_in(command: str | Sequence[str], folder: str) -> Positions | None:
    """Return how a bash command, or an argv, depends on positions. None if it plainly does not."""
    walk = _Walk(folder)
    try:
        walk.script(command if isinstance(command, str) else shlex.join(command), "intact")
    except RecursionError:
        return Positions("a deeply nested command")
    uses = [use for use in walk.uses if use.reach > 0 or use.period > 1]
    if not uses:
        return None
    period = math.lcm(*(use.period for use in uses))
    furthest = max(uses, key=lambda use: use.reach)
    return furthest if furthest.reach == ANY_LINE else furthest._replace(period=period)


# What flows into a stage: the input line for line, something made from it, the lines that a
# `while read` loop has yet to read, or something else.
_Origin = Literal["intact", "derived", "looped", "other"]


# Programs that run the rest of their arguments, and their options that take a value.
_WRAPPERS = {
    "env": "-u -C --unset --chdir",
    "timeout": "-s -k --signal --kill-after",
    "nice": "-n --adjustment",
    "stdbuf": "-i -o -e --input --output --error",
    "time": "-f -o --format --output",
    "exec": "-a",
    **dict.fromkeys(["command", "builtin", "busybox", "nohup"], ""),
}
_SHELLS = "sh", "bash", "dash", "ksh", "zsh"
_NO_INPUT = (
    "basename date dirname echo expr find hostname id ls mktemp nproc printf pwd readlink realpath "
    "seq stat uname uuidgen which whoami yes"
)


def _unwrapped(words: list[Word]) -> list[Word]:
    while words and (name := os.path.basename(words[0].text)) in _WRAPPERS:
        words = words[1:]
        while words and re.match(r"-|\w+=", words[0].text):
            if name == "command" and words[0].text in ("-v", "-V"):
                return []
            if name == "env" and words[0].text == "-S":
                return [words[0]._replace(text="eval"), *words[1:]]
            words = words[1 + (words[0].text in _WRAPPERS[name].split()) :]
        words = words[name == "timeout" :]
    return words


def _may_be_input(file: str) -> bool:
    return bool(re.fullmatch(r"-|/dev/stdin|.*/fd/0|\$\{?[@*]\}?|\$\{\w+:?-.*", file))


class _Walk:
    """Follows the input through a command. Each method returns what flows out of its part."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.uses: list[Positions] = []
        self.open_scripts: list[str] = []
        self.lines_read = 0  # By `read`, so that later programs count from further on.
        self.is_saved = False  # A file or variable may now hold the input.

    def note(self, uses: list[Positions], feed: _Origin) -> None:
        for use in uses:
            if feed == "intact":
                self.uses.append(use._replace(reach=min(use.reach + self.lines_read, ANY_LINE)))
            elif feed != "other" and (use.reach > 0 or use.period > 1):
                self.uses.append(Positions(use.program))

    def script(self, text: str, feed: _Origin) -> _Origin:
        if (pipelines := parse(text)) is not None:
            return self.commands(pipelines, feed)
        words = re.findall(r"\b(?:g?(?:head|tail|sed|tac)|F?NR|nl|paste|getline)\b|\$\.", text)
        self.note([Positions(word) for word in words], feed)
        return "derived"

    def text_of(self, name: str) -> str:
        """Return nothing for a file that is no script, or is being followed already."""
        text = "" if name in self.open_scripts else read_script(os.path.join(self.folder, name))
        return "" if "\0" in text else text

    def script_file(self, name: str, text: str, feed: _Origin) -> _Origin:
        interpreter = text[2:].partition("\n")[0] if text.startswith("#!") else "sh"
        if not any(os.path.basename(word) in _SHELLS for word in interpreter.split()):
            text = f"{interpreter} {shlex.quote(name)}"
        self.open_scripts.append(name)
        output = self.script(text, feed)
        self.open_scripts.pop()
        return output

    def commands(self, pipelines: list[Pipeline], feed: _Origin) -> _Origin:
        outputs = set()
        for pipeline in pipelines:
            flow = feed
            for stage in pipeline.stages:
                flow = self.stage(stage, flow)
            outputs.add(flow)
        return "other" if outputs <= {"other"} else "derived"

    def stage(self, stage: Simple | Compound, feed: _Origin) -> _Origin:
        words = stage.words + [target for _, target in stage.redirections]
        for word in words + (stage.assignments if isinstance(stage, Simple) else []):
            for inner in word.substitutions:
                output = self.commands(inner, "derived" if word.source[:2] == ">(" else feed)
                self.is_saved |= output != "other"
        own: _Origin = "derived" if self.is_saved and feed != "looped" else "other"
        for operator, target in stage.redirections:
            if re.match("0?<", operator) and target.text != "0" and not _may_be_input(target.text):
                feed = own
        if isinstance(stage, Simple):
            output = self.simple(_unwrapped(stage.words), feed, own)
        else:
            output = self.compound(stage, feed)
        if any(operator in (">", ">>", ">|", "1>") for operator, _ in stage.redirections):
            self.is_saved |= output != "other"
        return output

    def compound(self, stage: Compound, feed: _Origin) -> _Origin:
        pipelines = [pipeline for part in stage.parts for pipeline in part]
        if stage.keyword == "while" and feed != "other":
            first = pipelines[0].stages[0]
            texts = [word.text for word in first.words]
            if texts[:1] == ["read"] and "-u" not in texts and not first.redirections:
                self.commands(pipelines[1:], "looped")
                return "derived"
        if stage.keyword in ("while", "until", "for", "function") and feed == "intact":
            feed = "derived"  # Each round or call starts where the last one stopped.
        return self.commands(pipelines, feed)

    def simple(self, words: list[Word], feed: _Origin, own: _Origin) -> _Origin:
        """`own` is what flows from a file or variable that the command reads instead of `feed`."""
        name = os.path.basename(words[0].text) if words else ""
        arguments = " ".join(word.text for word in words[1:])
        if not name or name in _NO_INPUT.split() or (name == "read" and "-u" in arguments):
            return own
        if name == "read":
            is_line = not re.search(r"(?:^| )-[rs]*[nNd]", arguments)
            self.note([Positions("read", 1 if is_line else ANY_LINE)], feed)
            self.lines_read += feed == "intact"
            return "other"
        if name == "eval":
            return self.script(arguments, feed)
        if name in _SHELLS:
            for before, word in enumerate(words[1:]):
                if re.fullmatch("-[a-z]*c[a-z]*", words[before].text):
                    return self.script(word.text, feed)
        for word in words[1:] if name in _SHELLS else words[:1]:
            if text := self.text_of(word.text):
                return self.script_file(word.text, text, feed)
        self.is_saved |= name in ("tee", "mapfile", "readarray") and feed in ("intact", "derived")
        self.note(python_uses([word.text for word in words], self.folder), feed)
        if call := read_call([word.text for word in words], self.folder):
            files = [file for file in call.files if not re.match(r"\w+=", file)]
            # As in `head $OPTIONS`, what looks like a file may not be one.
            if files and not any(map(_may_be_input, files)) and words[1].source[0] != "$":
                feed = own
            if call.is_awk and any(
                word.text == call.script and re.match(r'"?(?:\$[{(A-Za-z_]|`)', word.source)
                for word in words
            ):
                self.note([Positions("an awk program in a variable")], feed)
            self.note(call.judge(call), feed)
            drops_lines = call.options.keys() & {"s", "z", "only-delimited", "zero-terminated"}
            if name in ("cat", "cut") and not drops_lines and files in ([], ["-"]):
                return feed
        return "other" if feed in ("other", "looped") else "derived"

"""The table of commands that treat each line alone. What it does not understand runs once.

For any input X+Y where X ends in a newline, such a command gives tool(X) + tool(Y), where tool(X)
is empty or ends in a newline. It gives nothing for no input, and has no side effects.
"""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from aiostream_mr.pipeline import awk, jq, sed, tr
from aiostream_mr.process.shell.arguments import JQ_PAIRS, split_arguments
from aiostream_mr.storage.files import is_special


class Linewise(NamedTuple):
    words: list[str]  # The command without its file operands, to read stdin.
    files: list[str]  # If each ends in a newline, they may be joined on stdin.
    # Linewise only if the input has no NUL and the tool does not complain.
    may_differ: bool = False
    squeezes_newlines: bool = False  # A split's output may start with one newline too many.
    ok_statuses: tuple[int, ...] = (0,)
    is_vouched: bool = False  # It is the user's own program.
    variables: Sequence[str] = ()  # Assignments that go before the words.


def linewise(words: list[str]) -> Linewise | None:
    """Judge a command that bash has expanded. None means that it must see all its input."""
    tool = _TOOLS.get(re.sub(r"^(?:/usr)?/bin/", "", words[0])) if words else None
    if tool is None:
        return None
    valued = [option.lstrip("-") for option in tool.valued.split()]
    options, operands = split_arguments(
        words, valued, pairs=tool.pairs, options_first=tool.options_first
    )
    known = f"{tool.flags} {tool.valued}".split()
    if any(option not in known for option, _ in options):
        return None
    found = tool.judge(_Call(options, list(operands.values())))
    if found is None or (found.files != ["-"] and any(map(_is_per_process, found.files))):
        return None
    file_indexes = list(operands)[len(operands) - len(found.files) :]
    return found._replace(
        words=[word for index, word in enumerate(words) if index not in file_indexes],
        files=[file for file in found.files if file != "-"],
    )


def _is_per_process(file: str) -> bool:
    return file in ("", "-") or is_special(file)


class _Call(NamedTuple):
    options: list[tuple[str, str]]
    operands: list[str]

    def values(self, names: str) -> list[str]:
        return [value for option, value in self.options if option in names.split()]


# Each judge returns the last operands as `files`, and leaves `words` for `linewise` to fill.


def _plain(call: _Call) -> Linewise | None:
    return Linewise([], call.operands)


def _rev(call: _Call) -> Linewise | None:
    # It stops at bytes that are no text in the locale, and loses its place at a NUL.
    return Linewise([], call.operands, may_differ=True)


def _cut(call: _Call) -> Linewise | None:
    return None if "\n" in call.values("-d --delimiter") else _plain(call)


def _tr(call: _Call) -> Linewise | None:
    flags = {option.lstrip("-")[0].lower() for option, _ in call.options}
    squeezes = tr.squeezes_newlines(flags, call.operands)
    return None if squeezes is None else Linewise([], [], squeezes_newlines=squeezes)


def _grep(call: _Call) -> Linewise | None:
    lists = call.values("-f --file")
    files = call.operands if lists or call.values("-e --regexp") else call.operands[1:]
    # Every task reads the lists of patterns.
    if (
        any(_is_per_process(file) or not os.path.isfile(file) for file in lists)
        or (len(files) > 1 and not call.values("-h --no-filename"))
        or set(call.values("--color --colour")) - {"never", "always"}
    ):
        return None
    return Linewise([], files, may_differ=True, ok_statuses=(0, 1))


def _sed(call: _Call) -> Linewise | None:
    scripts, files = call.values("-e --expression"), call.operands
    if not scripts:
        scripts, files = files[:1], files[1:]
    return Linewise([], files) if scripts and sed.is_stateless("\n".join(scripts)) else None


def _awk(call: _Call) -> Linewise | None:
    program, *files = call.operands or [""]
    assignments = call.values("-v")
    is_assignment = re.compile(r"[A-Za-z_][\w:]*=").match
    while files and is_assignment(files[0]):
        assignments.append(files.pop(0))
    names = [assignment.partition("=")[0] for assignment in assignments]
    if not all(map(awk.is_variable, names)) or any(map(is_assignment, files)):
        return None
    found = awk.stateless(program)
    return None if found is None else Linewise([], files, may_differ=found.may_fail)


def _jq(call: _Call) -> Linewise | None:
    program, *files = call.operands or ["."]
    return Linewise([], files, may_differ=True) if jq.is_stateless(program) else None


class _Tool(NamedTuple):
    judge: Callable[[_Call], Linewise | None]
    flags: str = ""  # The allowed options that take no value.
    valued: str = ""  # And those that take one.
    options_first: bool = False
    pairs: tuple[str, ...] = ()


_GREP = _Tool(
    _grep,
    "-E -F -G -P -a -h -i -o -s -v -w -x --extended-regexp --fixed-strings --basic-regexp "
    "--perl-regexp --text --no-filename --ignore-case --only-matching --no-messages --invert-match "
    "--word-regexp --line-regexp --line-buffered --color --colour",
    "-e -f --regexp --file",
)
_TOOLS = {
    **dict.fromkeys(["grep", "egrep", "fgrep"], _GREP),
    **dict.fromkeys(["awk", "gawk", "mawk", "nawk"], _Tool(_awk, "", "-F -v", options_first=True)),
    "cat": _Tool(_plain, "-A -E -T -e -t -u -v --show-all --show-ends --show-tabs"),
    "cut": _Tool(
        _cut,
        "-n -s --complement --only-delimited",
        "-b -c -d -f --bytes --characters --delimiter --fields --output-delimiter",
    ),
    "expand": _Tool(_plain, "-i --initial", "-t --tabs"),
    "fold": _Tool(_plain, "-b -s --bytes --spaces -0 -1 -2 -3 -4 -5 -6 -7 -8 -9", "-w --width"),
    "jq": _Tool(
        _jq,
        "-M -R -S -a -c -r --monochrome-output --raw-input --sort-keys --ascii-output "
        "--compact-output --raw-output --tab --unbuffered",
        "--arg --argjson --indent",
        pairs=JQ_PAIRS,
    ),
    "rev": _Tool(_rev),
    "sed": _Tool(_sed, "-E -n -r -u --regexp-extended --quiet --silent", "-e --expression"),
    "tr": _Tool(_tr, "-C -c -d -s --complement --delete --squeeze-repeats", options_first=True),
}
TOOL_NAMES = _TOOLS.keys()

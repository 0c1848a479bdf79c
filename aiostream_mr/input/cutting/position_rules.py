"""How each tool that we know depends on the positions of the lines that it reads."""

import os
import re
import sys
from collections.abc import Callable
from typing import NamedTuple

from aiostream_mr.process.shell.arguments import JQ_PAIRS, split_arguments
from aiostream_mr.process.shell.tokens import awk_tokens, is_awk_literal, sed_commands
from aiostream_mr.storage.files import read_script

ANY_LINE = sys.maxsize


class Positions(NamedTuple):
    program: str  # What shows it, for a message.
    reach: int = ANY_LINE  # The last line singled out by number: 0 if none, sys.maxsize if unknown.
    period: int = 1  # It repeats every so many lines.


class Call(NamedTuple):
    name: str
    options: dict[str, str]  # Without their dashes.
    script: str  # What an interpreter was given to run.
    files: list[str]
    judge: Callable[["Call"], list[Positions]]

    @property
    def is_awk(self) -> bool:
        return self.judge is _awk


def _always(call: Call) -> list[Positions]:
    return [Positions(call.name)]


def _with(options: str) -> Callable[[Call], list[Positions]]:
    return lambda call: [
        Positions(f"{call.name} {'-' * min(len(option), 2)}{option}")
        for option in call.options
        if option in options.split()
    ]


def _tail(call: Call) -> list[Positions]:
    first = re.fullmatch(r"(?:n|lines)\+(\d{1,18})", "".join(map("".join, call.options.items())))
    return [Positions(call.name, int(first[1]) - 1 if first and len(call.files) < 2 else ANY_LINE)]


def _paste(call: Call) -> list[Positions]:
    if call.options.keys() - {"d", "delimiters"} or set(call.files) - {"-"}:
        return _always(call)
    return [Positions(call.name, 0, len(call.files) or 1)]


def _jq(call: Call) -> list[Positions]:
    return [Positions("jq's input_line_number")] * ("input_line_number" in call.script)


def _counter(code: str, counter: str, label: str) -> list[Positions]:
    """Judge each use of a line counter. Only a whole comparison or remainder is understood."""
    before = r"(?:^|[({}\[;\n?:=]|&&|\|\||\b(?:if|unless|and|or)\b) *"
    after = r"(?= *(?:$|[){};\n?]|&&|\|\||(?:and|or)\b))"
    compared = re.findall(rf"{before}{counter} *([<>]=?|[=!]=) *(\d{{1,18}}){after}", code)
    shifted = rf"(?:{counter}|\( *{counter} *(?:\+ *\d+|- *1) *\))"
    divisors = re.findall(rf"{before}{shifted} *% *([1-9]\d{{0,17}})(?! *[\d.eE^*])", code)
    if len(compared) + len(divisors) < len(re.findall(counter, code)):
        return [Positions(label)]
    uses = [Positions(label, int(number) - (sign in ("<", ">="))) for sign, number in compared]
    return uses + [Positions(label, 0, int(divisor)) for divisor in divisors]


def _perl(call: Call) -> list[Positions]:
    if re.search(r"\b(?:eof|exit|last)\b|\b(?:if|unless)[ (]*(?:\d+|/.*/) *\.\.", call.script):
        return _always(call)
    uses = _counter(call.script, r"\$\.", f"{call.name}'s $.")
    reads_lines = not re.search(r"\$/|<(?:STDIN)?>|\bgets\b", call.script)
    return uses if reads_lines and "0" not in call.options else [Positions(u.program) for u in uses]


def _awk(call: Call) -> list[Positions]:
    text = re.sub(r'"(?:-|/dev/stdin)"', "STDIN", call.script)
    code = "".join('""' if is_awk_literal(token) else token for token in awk_tokens(text))
    code = re.sub(r"\b(?:NR *(?:[=!]=|>) *FNR|FNR *(?:[=!]=|<) *NR)\b(?! *[-+*/%])", "1", code)
    code = re.sub(r"(?<!\|)\|&? *getline\b", "", code)
    if re.search(r"\bgetline\b(?! *(?:[\w$]+ *(?:\[.*?\] *)?)?<(?! *STDIN))", code):
        return [Positions("awk's getline")]
    depth, rule = 0, ""
    for token in re.findall(r"\w+|\S", code):
        depth += (token in "([{") - (token in ")]}")
        if depth == 0:
            rule = token
        if token == "," and depth == 0:
            return [Positions("a range in awk")]
        if token in ("exit", "nextfile") and rule not in ("BEGIN", "END"):
            return [Positions(f"awk's {token}")]
    uses = _counter(code, r"\bF?NR\b", "awk's NR")
    reads_lines = not re.search(r"\bRS\b", " ".join([code, *call.options.values(), *call.files]))
    return uses if reads_lines else [Positions(use.program) for use in uses]


def _sed(call: Call) -> list[Positions]:
    label, uses = "a line address in sed", []
    for match in sed_commands(call.script):
        first, last, action = match["first"] or "", match["last"], match["action"][0]
        stops_at_line = action in "qQ" and first.isdigit() and not (last or match["negated"])
        # The hold space carries text between lines, unless every line starts by replacing it.
        holds_own_line = action in "hHx" and call.script.startswith("h")
        if action not in "{}#:abcdgGilpPrstTwWyz" and not stops_at_line and not holds_own_line:
            return [Positions(f"sed's {action}")]
        if first.isdigit() and last == "$" and action != "c":
            uses.append(Positions(label, int(first) - 1))
        elif first.isdigit() and (last or first).isdigit():
            uses.append(Positions(label, max(int(first), int(last or first))))
        elif last or first == "$":
            return [Positions(label)]
        elif first[:1].isdigit():
            start, step = map(int, first.split("~"))
            uses.append(Positions(label, max(start - step, 0), step or 1))
    return [Positions(label)] if uses and call.options.keys() & {"z", "null-data"} else uses


class _Tool(NamedTuple):
    judge: Callable[[Call], list[Positions]] = lambda call: []
    valued: str = ""  # Options that take a value.
    inline: str = ""  # Those that give a script. With none of them, the first operand does.
    from_file: str = ""  # Those that name a file with a script.
    attached: str = ""  # Letters whose value, if any, is the rest of their word.
    pairs: tuple[str, ...] = ()  # Options that take two values.


_GREP_POSITIONS = (
    "n b m A B C 1 2 3 4 5 6 7 8 9 line-number byte-offset max-count after-context before-context "
    "context"
)
_GREP_VALUED = "m A B C d D max-count after-context before-context context include exclude label"
_TOOLS = {
    "head ghead": _Tool(_always, "n c lines bytes"),
    "tail gtail": _Tool(_tail, "n c b s lines bytes pid sleep-interval"),
    "nl gnl": _Tool(_always, "b d f h i l n s v w"),
    "tac gtac": _Tool(_always, "s separator"),
    "cat gcat": _Tool(_with("n b number number-nonblank")),
    "cut gcut": _Tool(valued="b c d f bytes characters delimiter fields output-delimiter"),
    "sort gsort": _Tool(valued="k t o S T key field-separator output buffer-size parallel"),
    "wc md5sum sha1sum sha256sum zcat": _Tool(),
    "paste gpaste": _Tool(_paste, "d delimiters"),
    "grep egrep fgrep ggrep zgrep": _Tool(_with(_GREP_POSITIONS), _GREP_VALUED, "e regexp f file"),
    "awk gawk mawk nawk": _Tool(
        _awk, "F v W i l assign field-separator include load", "e source", "f E file exec"
    ),
    "sed gsed": _Tool(_sed, "l line-length", "e expression", "f file", attached="i"),
    "perl": _Tool(_perl, "I", "e E", attached="CFMdimx"),
    "ruby": _Tool(_perl, "C E I r", "e", attached="FWix"),
    "jq": _Tool(_jq, "L indent arg argjson rawfile slurpfile", "", "f from-file", pairs=JQ_PAIRS),
}


def read_call(words: list[str], folder: str) -> Call | None:
    """Return what a command asks of its tool, or None if we have no rule for that tool."""
    name = os.path.basename(words[0])
    tool = next((tool for names, tool in _TOOLS.items() if name in names.split()), None)
    if tool is None:
        return None
    valued = f"{tool.valued} {tool.inline} {tool.from_file}".split()
    found = split_arguments(words, valued, attached=tool.attached, pairs=tool.pairs)
    options = [(option.lstrip("-"), value) for option, value in found.options]
    files = list(found.operands.values())
    if tool.judge is _tail:
        options += [("n", file) for file in files if file.startswith("+")]
        files = [file for file in files if not file.startswith("+")]
    scripts = [
        value if option in tool.inline.split() else read_script(os.path.join(folder, value))
        for option, value in options
        if option in f"{tool.inline} {tool.from_file}".split()
    ]
    if (tool.inline or tool.from_file) and not scripts and tool.judge is not _perl:
        scripts, files = files[:1], files[1:]
    elif tool.judge is _perl and not scripts:
        files = []  # They are a script file and its arguments.
    merged = {option: " ".join(v for o, v in options if o == option) for option, _ in options}
    return Call(name, merged, "\n".join(scripts), files, tool.judge)

"""Tells whether a mapper plainly depends on line positions, so that cutting its input would show.

A wrong "yes" only costs speed, so doubt about a tool that we know counts as yes. Other programs,
and state that a program keeps in its own variables, are not looked into.
"""

import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from aiostream_mr.process.shell.syntax import Compound, Pipeline, Simple, Word, parse

_ANY = sys.maxsize


class Positions(NamedTuple):
    program: str  # What shows it, for a message.
    reach: int = _ANY  # The last line singled out by number: 0 if none, sys.maxsize if unknown.
    period: int = 1  # It repeats every so many lines.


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
    period = 1
    for use in uses:
        divisor, rest = period, use.period
        while rest:
            divisor, rest = rest, divisor % rest
        period *= use.period // divisor
    furthest = max(uses, key=lambda use: use.reach)
    return furthest if furthest.reach == _ANY else furthest._replace(period=period)


# What flows into a stage: the input line for line, something made from it, the lines that a
# `while read` loop has yet to read, or something else.
_Feed = Literal["intact", "derived", "looped", "other"]


class _Call(NamedTuple):
    name: str
    options: dict[str, str]  # Without their dashes.
    script: str  # What an interpreter was given to run.
    files: list[str]


def _always(call: _Call) -> list[Positions]:
    return [Positions(call.name)]


def _with(options: str) -> Callable[[_Call], list[Positions]]:
    return lambda call: [
        Positions(f"{call.name} {'-' * min(len(option), 2)}{option}")
        for option in call.options
        if option in options.split()
    ]


def _tail(call: _Call) -> list[Positions]:
    first = re.fullmatch(r"(?:n|lines)\+(\d{1,18})", "".join(map("".join, call.options.items())))
    return [Positions(call.name, int(first[1]) - 1 if first and len(call.files) < 2 else _ANY)]


def _paste(call: _Call) -> list[Positions]:
    if call.options.keys() - {"d", "delimiters"} or set(call.files) - {"-"}:
        return _always(call)
    return [Positions(call.name, 0, len(call.files) or 1)]


def _jq(call: _Call) -> list[Positions]:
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


def _perl(call: _Call) -> list[Positions]:
    if re.search(r"\b(?:eof|exit|last)\b|\b(?:if|unless)[ (]*(?:\d+|/.*/) *\.\.", call.script):
        return _always(call)
    uses = _counter(call.script, r"\$\.", f"{call.name}'s $.")
    reads_lines = not re.search(r"\$/|<(?:STDIN)?>|\bgets\b", call.script)
    return uses if reads_lines and "0" not in call.options else [Positions(u.program) for u in uses]


def _awk(call: _Call) -> list[Positions]:
    # A slash starts a regex only where no value comes before it.
    regex = r"(^|[^\w\s)\]\"+-]|\n|\bprint)[ \t]*/(?:\\.|\[\^?\]?[^]\n]*\]|[^/\\\n])*+/"
    text = re.sub(r'"(?:-|/dev/stdin)"', "STDIN", call.script.replace("\\\n", " "))
    code = re.sub(rf'"(?:\\.|[^"\\])*"|#.*|{regex}', _blank_out, text).replace("\t", " ")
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


def _blank_out(match: re.Match[str]) -> str:
    return "" if match[0][0] == "#" else (match[1] or "") + '""'


def _sed(call: _Call) -> list[Positions]:
    address = r"\d{1,18}(?:~\d{1,18})?|\$|(?:/(?:\\.|[^/\\])*/|\\[^\w\s].*?[^\w\s\\])[IM]*"
    part = r"(?:\\.|(?!(?P=mark))[^\\])*(?P=mark)"
    pattern = r"(?:\\.|(?!(?P=mark))(?:\[\^?\]?[^]\n]*\]|[^\\]))*+(?P=mark)"
    command = (
        rf"(?s)[\s;]*(?P<first>{address})?(?: *, *(?P<last>{address}))? *(?P<negated>!?) *"
        rf"(?P<action>[sy](?P<mark>[^\\\n]){pattern}{part}[gpiImMe\d]*(?:w[^\n]*)?"
        r"|[aicrwW](?:\\.|[^\n])*|#[^\n]*|[:btT][^;\n]*|[lqQ] *\d*|.)"
    )
    label, uses = "a line address in sed", []
    for match in re.finditer(command, call.script.rstrip("; \t\n")):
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
    judge: Callable[[_Call], list[Positions]] = lambda call: []
    valued: str = ""  # Options that take a value.
    inline: str = ""  # Those that give a script. With none of them, the first operand does.
    from_file: str = ""  # Those that name a file with a script.
    attached: str = ""  # Letters whose value, if any, is the rest of their word.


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
    "jq": _Tool(_jq, "L indent arg argjson rawfile slurpfile", "", "f from-file"),
}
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


def _call(name: str, tool: _Tool, words: list[Word], folder: str) -> _Call:
    valued = f"{tool.valued} {tool.inline} {tool.from_file}".split()
    options: list[tuple[str, str]] = []
    files: list[str] = []
    rest = (word.text for word in words)
    for text in rest:
        if text == "--":
            files += rest
        elif text.startswith("--"):
            option, equals, value = text[2:].partition("=")
            if name == "jq" and option in valued and option not in ("indent", "from-file"):
                next(rest, "")  # The name of a variable comes before its value.
            options.append((option, next(rest, "") if option in valued and not equals else value))
        elif text.startswith("+") and tool.judge is _tail:
            options.append(("n", text))
        elif text.startswith("-") and text != "-":
            for after, letter in enumerate(text[1:], 2):
                if letter in valued or letter in tool.attached:
                    is_apart = letter in valued and after == len(text)
                    options.append((letter, next(rest, "") if is_apart else text[after:]))
                    break
                options.append((letter, ""))
        else:
            files.append(text)
    scripts = [
        value if option in tool.inline.split() else _read(os.path.join(folder, value))
        for option, value in options
        if option in f"{tool.inline} {tool.from_file}".split()
    ]
    if (tool.inline or tool.from_file) and not scripts and tool.judge is not _perl:
        scripts, files = files[:1], files[1:]
    elif tool.judge is _perl and not scripts:
        files = []  # They are a script file and its arguments.
    merged = {option: " ".join(v for o, v in options if o == option) for option, _ in options}
    return _Call(name, merged, "\n".join(scripts), files)


def _read(path: str) -> str:
    # Reading a pipe or a device could block, or take the job's input.
    if path.startswith(("/dev/std", "/dev/fd/")) or not os.path.isfile(path):
        return ""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _may_be_input(file: str) -> bool:
    return bool(re.fullmatch(r"-|/dev/stdin|.*/fd/0|\$\{?[@*]\}?|\$\{\w+:?-.*", file))


class _Walk:
    """Follows the input through a command. Each method returns what flows out of its part."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.uses: list[Positions] = []
        self.lines_read = 0  # By `read`, so that later programs count from further on.
        self.is_saved = False  # A file or variable may now hold the input.

    def note(self, uses: list[Positions], feed: _Feed) -> None:
        for use in uses:
            if feed == "intact":
                self.uses.append(use._replace(reach=min(use.reach + self.lines_read, _ANY)))
            elif feed != "other" and (use.reach > 0 or use.period > 1):
                self.uses.append(Positions(use.program))

    def script(self, text: str, feed: _Feed) -> _Feed:
        if (pipelines := parse(text)) is not None:
            return self.commands(pipelines, feed)
        words = re.findall(r"\b(?:g?(?:head|tail|sed|tac)|F?NR|nl|paste|getline)\b|\$\.", text)
        self.note([Positions(word) for word in words], feed)
        return "derived"

    def commands(self, pipelines: list[Pipeline], feed: _Feed) -> _Feed:
        outputs = set()
        for pipeline in pipelines:
            flow = feed
            for stage in pipeline.stages:
                flow = self.stage(stage, flow)
            outputs.add(flow)
        return "other" if outputs <= {"other"} else "derived"

    def stage(self, stage: Simple | Compound, feed: _Feed) -> _Feed:
        words = stage.words + [target for _, target in stage.redirections]
        for word in words + (stage.assignments if isinstance(stage, Simple) else []):
            for inner in word.substitutions:
                output = self.commands(inner, "derived" if word.source[:2] == ">(" else feed)
                self.is_saved |= output != "other"
        own: _Feed = "derived" if self.is_saved and feed != "looped" else "other"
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

    def compound(self, stage: Compound, feed: _Feed) -> _Feed:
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

    def simple(self, words: list[Word], feed: _Feed, own: _Feed) -> _Feed:
        """`own` is what flows from a file or variable that the command reads instead of `feed`."""
        name = os.path.basename(words[0].text) if words else ""
        arguments = " ".join(word.text for word in words[1:])
        if not name or name in _NO_INPUT.split() or (name == "read" and "-u" in arguments):
            return own
        if name == "read":
            is_line = not re.search(r"(?:^| )-[rs]*[nNd]", arguments)
            self.note([Positions("read", 1 if is_line else _ANY)], feed)
            self.lines_read += feed == "intact"
            return "other"
        if name == "eval":
            return self.script(arguments, feed)
        if name in ("sh", "bash", "dash", "ksh", "zsh"):
            for before, word in enumerate(words[1:]):
                if re.fullmatch("-[a-z]*c[a-z]*", words[before].text):
                    return self.script(word.text, feed)
        self.is_saved |= name in ("tee", "mapfile", "readarray") and feed in ("intact", "derived")
        if tool := next((tool for names, tool in _TOOLS.items() if name in names.split()), None):
            call = _call(name, tool, words[1:], self.folder)
            files = [file for file in call.files if not re.match(r"\w+=", file)]
            # As in `head $OPTIONS`, what looks like a file may not be one.
            if files and not any(map(_may_be_input, files)) and words[1].source[0] != "$":
                feed = own
            if tool.judge is _awk and any(
                word.text == call.script and re.match(r'"?(?:\$[{(A-Za-z_]|`)', word.source)
                for word in words
            ):
                self.note([Positions("an awk program in a variable")], feed)
            self.note(tool.judge(call), feed)
            drops_lines = call.options.keys() & {"s", "z", "only-delimited", "zero-terminated"}
            if name in ("cat", "cut") and not drops_lines and files in ([], ["-"]):
                return feed
        return "other" if feed in ("other", "looped") else "derived"

"""Reads a pipeline's stages, and has bash expand the words of those that we may know."""

import os
import re
import subprocess
from collections.abc import Collection, Sequence
from typing import NamedTuple

from aiostream_mr.process.shell.syntax import Compound, Simple, Word, parse

BASH = "bash", "--norc", "-c", "--"
# These change nothing in how we sort.
_C_LOCALE = r"(LC_ALL|LC_COLLATE|LANG)=(C|POSIX)"


class Stage(NamedTuple):
    text: str
    name: str = ""  # Of the program, if that is plain to see.
    # The rest is only for a stage that we may know.
    words: Sequence[str] = ()  # The first is the program's path.
    variables: Sequence[str] = ()
    stdin: str | None = None
    stdout: tuple[str, str] | None = None  # The operator and the file.
    text_without_stdout: str = ""


def read_stages(text: str, known: Collection[str], vouched: Collection[str]) -> list[Stage] | None:
    """Return None unless the text is one plain pipeline."""
    pipelines = parse(text) or []
    if len(pipelines) != 1:
        return None
    ((stages, start, _, _, operator),) = pipelines
    if start != stages[0].start or operator == "&":
        return None
    return [_stage_of(stage, text, known, vouched) for stage in stages]


def _stage_of(
    call: Simple | Compound, text: str, known: Collection[str], vouched: Collection[str]
) -> Stage:
    joins_stderr = re.match(r"[\s\\]*\|&", text[call.end :])
    stage = Stage(text[call.start : call.end] + (" 2>&1" if joins_stderr else ""))
    if not (isinstance(call, Simple) and call.words and call.words[0].is_literal):
        return stage
    program = call.words[0].text
    stage = stage._replace(name=os.path.basename(program))
    path = program if program in vouched or stage.name in vouched else None
    path = path or (_standard_tool(program) if stage.name in known else None)
    operators = [redirection.operator for redirection in call.redirections]
    is_plain = sorted(operators) in ([], ["<"], [">"], [">>"], ["<", ">"], ["<", ">>"])
    variables = [word.text for word in call.assignments]
    if not (path and is_plain and all(re.fullmatch(_C_LOCALE, each) for each in variables)):
        return stage
    words = _expanded(call.words[1:])
    targets = {each.operator: _expanded([each.target]) or [] for each in call.redirections}
    if words is None or any(len(names) != 1 for names in targets.values()):
        return stage
    reads = [f"< {each.target.source}" for each in call.redirections if each.operator == "<"]
    return stage._replace(
        words=[path, *words],
        variables=variables,
        stdin=targets.pop("<", [None])[0],
        stdout=next(((operator, names[0]) for operator, names in targets.items()), None),
        text_without_stdout=" ".join([*variables, *(word.source for word in call.words), *reads]),
    )


def _standard_tool(program: str) -> str | None:
    """Return its path, unless a function or a script of the user's may stand in its place."""
    if any(name == "BASH_ENV" or f"FUNC_{program}%" in name for name in os.environ):
        return None
    for folder in [""] if "/" in program else os.get_exec_path():
        if os.access(path := os.path.join(folder, program), os.X_OK) and os.path.isfile(path):
            if os.path.dirname(path) in ("/bin", "/usr/bin"):
                return path
            with open(path, "rb") as file:
                is_compiled = file.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe")
            return path if is_compiled and os.path.isabs(folder) else None
    return None


def _expanded(words: Sequence[Word]) -> list[str] | None:
    """Return None if that would run a command, which must not be done twice, or if it fails."""
    if all(word.is_literal for word in words):
        return [word.text for word in words]
    if any(word.substitutions for word in words):
        return None
    script = "printf '%s\\0' - " + " ".join(word.source for word in words)
    done = subprocess.run([*BASH, script, "bash"], stdin=subprocess.DEVNULL, capture_output=True)
    return None if done.returncode or done.stderr else os.fsdecode(done.stdout).split("\0")[1:-1]

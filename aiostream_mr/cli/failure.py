"""Adds to a task's failure the command that replays it."""

import os
import re
import shlex
import sys
from itertools import pairwise

from aiostream_mr.errors import JobError, TaskFailed
from aiostream_mr.job import Job
from aiostream_mr.urls import bare, is_remote, redacted

_VARIABLE_FLAG = r"--?(?:cmd)?env"
# Hadoop's properties for one variable, such as mapreduce.map.env.A=1, and for a list: A=1,B=2.
_ONE_PROPERTY = r"(?:^|=)\s*[\w.-]+\.env\.([^=]+)="
_LIST_PROPERTY = r"(?:^|=)\s*[\w.-]+\.(?:env|addenvironment)\s*="


def quoted(word: str) -> str:
    """Quote for bash or zsh, on one line."""
    if word.isprintable():
        return shlex.quote(word)
    plain = {*range(32, 127)} - {*b"'\\!"}
    return "$'" + "".join(chr(b) if b in plain else f"\\x{b:02x}" for b in os.fsencode(word)) + "'"


def _without_values(before: str, word: str) -> str | None:
    """If the word sets variables for tasks, quote it with a reference in place of each value."""

    def reference(name: str) -> str:
        is_plain = name.isascii() and name.isidentifier()
        return f'"${name}"' if is_plain else f'"$(printenv {quoted(name)})"'

    parts = re.split(r",(?=\w+\.[\w.-]+=)", word)
    if before == "-jobconf" and parts[1:] and "pipes" in sys.argv:  # There it takes a list.
        if not any(hidden := [_without_values(before, part) for part in parts]):
            return None
        return ",".join(h or quoted(redacted(p)) for h, p in zip(hidden, parts, strict=True))
    found = re.match(_VARIABLE_FLAG + "=([^=]+)=", word)
    if re.fullmatch(_VARIABLE_FLAG, before):
        found = re.match("([^=]+)=", word)
    elif re.match(r"--?(?:D|jobconf)", word) or re.fullmatch(r"--?(?:D|jobconf)", before):
        found = re.search(f"{_ONE_PROPERTY}|{_LIST_PROPERTY}", word)
    if not found:
        return None
    start = quoted(redacted(word[: found.end()]))
    if found[1]:
        return start + reference(found[1].strip())
    names = re.findall(r"(?:^|,)\s*(\w+)=", word[found.end() :])
    return start + ",".join(f"{name}={reference(name)}" for name in names)


def explanation(error: JobError, job: Job) -> str:
    if not isinstance(error, TaskFailed) or job.replay:
        return str(error)
    is_module = sys.argv[0].endswith("__main__.py")
    program = [sys.executable, "-m", "aiostream_mr"] if is_module else sys.argv[:1]
    words = [*program, *sys.argv[1:]]
    end = words.index("--") if "--" in words and not job.protocol else len(words)
    words[end:end] = "--replay", error.replay
    # A replay must not overwrite the report of the failure.
    words = [
        word
        for before, word in pairwise(["", *words])
        if word != "-background" and "--report" not in (before, word.partition("=")[0])
    ]
    needs, shown = ["given the same stdin"] if job.inputs is None else [], []
    for before, word in pairwise(["", *words]):
        clean = bare(word) if is_remote(word) and "," not in word else redacted(word)
        if hidden := _without_values(before, word):
            needs.append("with its variables set in your shell (their values are not shown)")
        elif clean != word:
            needs.append("with the credentials put back")
        shown.append(hidden or quoted(clean))
    heading = ", ".join(["to replay this task alone", *dict.fromkeys(needs)])
    return f"{error}\n  {heading}:\n    cd {quoted(os.getcwd())} && {' '.join(shown)}"

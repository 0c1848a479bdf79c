"""Turns the command that a user gave into one that can be spawned, once per job."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from aiostream_mr.errors import SettingsError
from aiostream_mr.process.shell.scripts import Finder
from aiostream_mr.process.shell.stages import has_fallback, instrumented, is_grep
from aiostream_mr.process.shell.syntax import Pipeline, Simple, parse

_KEYWORDS_AND_BUILTINS = (
    "! [[ ]] { } case coproc do done elif else esac fi for function if in select then time until "
    "while . : [ alias bg bind break builtin caller cd command compgen complete compopt continue "
    "declare dirs disown echo enable eval exec exit export false fc fg getopts hash help history "
    "jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return set "
    "shift shopt source suspend test times trap true type typeset ulimit umask unalias unset wait "
)
_BASH_WORDS = frozenset(_KEYWORDS_AND_BUILTINS.split())


class Command(NamedTuple):
    role: str
    text: str  # For messages. It can be pasted into a shell.
    argv: tuple[str, ...]
    is_grep: bool = False  # Run with no shell, so status 1 only means that nothing matched.
    under_bash: bool = False  # Bash stays around, and reports a signal as 128 plus its number.
    hint: str = ""  # Worth saying only if the program fails.


def prepare(
    command: str | Sequence[str],
    role: str,
    *,
    folder: str,
    env: Mapping[str, str],
    shipped: Collection[str] = (),
) -> Command:
    """Prepare a string for bash, or a sequence to run with no shell.

    Raises SettingsError if the command is sure not to start.
    """
    text = command if isinstance(command, str) else shlex.join(command)
    if not text.strip():
        raise SettingsError(f"{role}: the command is empty")
    if "\0" in text:
        raise SettingsError(f"{role}: the command holds a NUL byte")
    finder = Finder(role, os.path.abspath(folder), env.get("PATH", os.defpath), shipped)
    if isinstance(command, str):
        return _for_bash(text, finder, env)
    return _without_shell(text, command, finder)


def _for_bash(text: str, finder: Finder, env: Mapping[str, str]) -> Command:
    bash = finder.on_path("bash") or finder.on_path("/bin/bash")
    if bash is None:
        raise SettingsError(f"{finder.role}: commands run under bash, which was not found")
    pipelines = parse(text, skips_documents=True) or []
    programs = [word for word in _first_programs(pipelines) if _must_be_a_file(word, finder, env)]
    hint = " ".join(filter(None, (finder.launch(word).hint for word in dict.fromkeys(programs))))
    if programs and "BASH_ENV" not in env and (words := _plain_words(pipelines)):
        # Bash would only cut these words apart, and starting it doubles a tiny task's cost.
        return _without_shell(text, words, finder)
    script = instrumented(text, pipelines, _script_functions(text, finder))
    # Without --norc, bash reads ~/.bashrc when it believes that sshd started it.
    argv = (bash, "--norc", "-c", "--", script, "bash")
    return Command(finder.role, text, argv, under_bash=True, hint=hint)


def _without_shell(text: str, words: Sequence[str], finder: Finder) -> Command:
    launch = finder.launch(words[0])
    argv = (*launch.argv, *words[1:])
    return Command(finder.role, text, argv, is_grep(words[0]), hint=launch.hint)


def _first_programs(pipelines: list[Pipeline]) -> Iterator[str]:
    """Yield those that bash is sure to look for on our PATH, and that the command needs."""
    if not pipelines or has_fallback(pipelines):
        return
    for stage in pipelines[0].stages:
        if isinstance(stage, Simple) and stage.words and stage.words[0].is_literal:
            sets_path = any(re.match(r"PATH\+?=", word.text) for word in stage.assignments)
            if not sets_path:
                yield stage.words[0].text


def _plain_words(pipelines: list[Pipeline]) -> list[str] | None:
    """Return the words, if the command is one call with nothing for a shell to do."""
    match pipelines:
        case [Pipeline(stages=[Simple(assignments=[], redirections=[]) as call]) as pipeline]:
            is_bare = pipeline.start == call.start and pipeline.operator != "&"
            if is_bare and all(word.is_literal for word in call.words):
                return [word.text for word in call.words]
    return None


def _script_functions(text: str, finder: Finder) -> Iterator[str]:
    """Let each script in the folder run by its name, even from inside quotes."""
    for word in dict.fromkeys(re.findall(r"[\w./+@%:,-]+", text)):
        if word in _BASH_WORDS or word.isdigit() or not finder.in_folder(word):
            continue
        with suppress(SettingsError):  # The word may be only an argument, as in `python3 map.py`.
            if (argv := finder.launch(word).argv) != (word,):
                function = f'function {word} {{ command {shlex.join(argv)} "$@"; }}'
                yield f"declare -F -- {word} &>/dev/null || {function}"


def _must_be_a_file(word: str, finder: Finder, env: Mapping[str, str]) -> bool:
    as_function = (f"BASH_FUNC_{word}%%", f"BASH_FUNC_{word}()", f"__BASH_FUNC<{word}>()")
    if word in _BASH_WORDS or any(name in env for name in as_function):
        return False
    # The file that BASH_ENV names may define a function or extend PATH.
    return "BASH_ENV" not in env or bool(finder.in_folder(word) or finder.on_path(word))

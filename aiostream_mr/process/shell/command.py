"""Turns the command that a user gave into one that can be spawned, once per job."""

import os
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from aiostream_mr.errors import SettingsError
from aiostream_mr.process.shell import prelude as shell
from aiostream_mr.process.shell.scripts import Finder


class Command(NamedTuple):
    role: str
    text: str  # For messages. It can be pasted into a shell.
    argv: tuple[str, ...]
    no_match_status: int | None = None  # The status that only means that grep found nothing.
    under_bash: bool = False  # Bash stays around, and reports a signal as 128 plus its number.
    hint: str = ""  # Worth saying only if the program fails.


def prepare(
    command: str | Sequence[str],
    role: str,
    *,
    folder: str,
    path: str,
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
    finder = Finder(role, os.path.abspath(folder), path, shipped)
    if isinstance(command, str):
        return _for_bash(text, finder)
    launch = finder.launch(command[0])
    no_match = 1 if shell.is_grep(command[0]) else None
    return Command(role, text, (*launch.argv, *command[1:]), no_match, hint=launch.hint)


def _for_bash(text: str, finder: Finder) -> Command:
    bash = finder.on_path("bash") or finder.on_path("/bin/bash")
    if bash is None:
        raise SettingsError(f"{finder.role}: commands run under bash, which was not found")

    def argv(script: str) -> tuple[str, ...]:
        # Without --norc, bash reads ~/.bashrc when it believes that sshd started it.
        return (bash, "--norc", "-c", "--", script, "bash")

    programs, arguments = shell.outline(text)
    launches = {word: finder.launch(word) for word in programs if _must_be_a_file(word, finder)}
    hint = " ".join(launch.hint for launch in launches.values() if launch.hint)
    if launches and arguments is not None:
        program = launches[programs[0]].argv
        no_match = 1 if shell.is_grep(programs[0]) else None
        if shell.is_plain_words(arguments) and "BASH_ENV" not in os.environ:
            # Bash would only cut these words apart, and starting it doubles a tiny task's cost.
            return Command(finder.role, text, (*program, *arguments.split()), no_match, hint=hint)
        script = f"exec {shlex.join(program)}{arguments}"
        return Command(finder.role, text, argv(script), no_match, hint=hint)

    prelude, no_match = [], None
    for word in shell.possible_programs(text):
        if _is_exported_function(word):
            continue
        if shell.is_grep(word) and not shell.reads_statuses(text) and not _is_script(word, finder):
            prelude.append(shell.grep_function(word))
            no_match = shell.NO_MATCH_STATUS
        elif finder.in_folder(word):
            prelude.extend(_script_functions(word, finder))
    if shell.has_pipeline(text):
        prelude.append(shell.WATCH_STAGES)
    return Command(finder.role, text, argv(shell.with_prelude(prelude, text)), no_match, True, hint)


def _script_functions(word: str, finder: Finder) -> list[str]:
    try:
        launch = finder.launch(word)
    except SettingsError:  # The word may be only an argument, as in `python3 map.py`.
        return []
    return [] if launch.argv == (word,) else [shell.script_function(word, launch.argv)]


def _is_script(word: str, finder: Finder) -> bool:
    return bool(finder.in_folder(word) and _script_functions(word, finder))


def _must_be_a_file(word: str, finder: Finder) -> bool:
    if word in shell.BASH_WORDS or _is_exported_function(word):
        return False
    # The file that BASH_ENV names may define a function or extend PATH.
    return "BASH_ENV" not in os.environ or bool(finder.in_folder(word) or finder.on_path(word))


def _is_exported_function(word: str) -> bool:
    names = (f"BASH_FUNC_{word}%%", f"BASH_FUNC_{word}()", f"__BASH_FUNC<{word}>()")
    return any(name in os.environ for name in names)

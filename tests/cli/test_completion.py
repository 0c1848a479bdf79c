"""Completion scripts, in the shells that they are for."""

import shutil
import subprocess

import pytest
from support import aiomr, write

# Each prints the candidates for the words in $LINE. zsh completes only on a terminal.
ZSH = r"""
zmodload zsh/zpty; zpty shell zsh -f
zpty -w shell 'autoload compinit; compinit -uD; eval "$(<script)"'
zpty -w shell 'compadd() { local -a found; builtin compadd -O found "$@"; print -l -- $found >>found; builtin compadd "$@" }'
zpty -w shell ": >found; finish() { zle complete-word; exit }; zle -N finish; bindkey '^I' finish"
zpty -wn shell "$LINE"$'\t'; zpty -r shell >/dev/null; sort -u found
"""  # noqa: E501
DRIVERS = {
    "bash": "source ./script; COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"
    "_shtab_aiomr; printf '%s\\n' ${COMPREPLY[@]}",
    "zsh": ZSH,
    "fish": "source script; complete -C $LINE | cut -f1",
}


@pytest.mark.parametrize("shell", DRIVERS)
def test_commands_and_flags_complete(here, monkeypatch, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    write("script", aiomr("completion", shell).stdout)
    for line, expected in {
        "aiomr stre": ["streaming"],
        "aiomr run --reduce": ["--reducer", "--reducers"],
        "aiomr streaming -numR": ["-numReduceTasks"],
        "aiomr streaming --repo": ["--report"],
        "aiomr run --input a b --mappe": ["--mapper"],
        "aiomr run --input a scri": ["script"],
        "aiomr streaming -input scri": ["script"],
        "aiomr pipes -program scri": ["script"],
        "aiomr run --input a b c scri": ["script"],
        "aiomr streaming -cmdenv a=b -cmde": ["-cmdenv"],
        "aiomr completion z": ["zsh"],
    }.items():
        monkeypatch.setenv("LINE", line)
        done = subprocess.run(
            [shell, "-c", DRIVERS[shell]], capture_output=True, text=True, timeout=30
        )
        assert done.stdout.split() == expected, done.stderr


def test_an_unknown_shell_is_refused():
    assert "bash, zsh or fish" in aiomr("completion", "csh", status=2).stderr


@pytest.mark.parametrize("command", ["", "run", "streaming", "check", "completion"])
def test_help_opens_with_examples(command):
    assert aiomr(*command.split(), "--help").stdout.startswith(b"examples:\n")

"""Completion scripts, in the shells that they are for."""

import shutil
import subprocess

import pytest
from support import aiomr, write

# Each prints the candidates for the words in $LINE. Stand-ins record what zsh would be offered.
DRIVERS = {
    "bash": "source ./script; COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _aiomr;"
    "printf '%s\\n' ${COMPREPLY[@]}",
    "zsh": "compdef() {}; _describe() { print -l -- ${(M)${choices%%:*}:#$PREFIX*} };"
    "source ./script; words=(${=LINE}); CURRENT=$#words; PREFIX=$words[-1]; _aiomr",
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
        "aiomr completion z": ["zsh"],
    }.items():
        monkeypatch.setenv("LINE", line)
        done = subprocess.run([shell, "-c", DRIVERS[shell]], capture_output=True, text=True)
        assert done.stdout.split() == expected, done.stderr


def test_an_unknown_shell_is_refused():
    assert "bash, zsh or fish" in aiomr("completion", "csh", status=2).stderr


@pytest.mark.parametrize("command", ["", "run", "streaming", "check", "completion"])
def test_help_opens_with_examples(command):
    assert aiomr(*command.split(), "--help").stdout.startswith(b"examples:\n")

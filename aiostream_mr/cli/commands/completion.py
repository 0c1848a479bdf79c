"""`aiomr completion`."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from aiostream_mr.cli.commands import COMMANDS, run
from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.options import spellings

HELP = """\
examples:
  eval "$(aiomr completion bash)"     # in ~/.bashrc
  eval "$(aiomr completion zsh)"      # in ~/.zshrc, after compinit
  aiomr completion fish > ~/.config/fish/completions/aiomr.fish

usage: aiomr completion bash|zsh|fish"""


class Flag(NamedTuple):
    name: str
    takes_value: bool
    help: str = ""


def flags_by_command() -> dict[str, list[Flag]]:
    own = {
        name: Flag(name, action.nargs != 0, action.help or "")
        for action in run.parser()._actions
        for name in action.option_strings
        if name.startswith("--")
    }
    hadoop = [own.get(name, Flag(name, takes_value)) for name, takes_value in spellings().items()]
    sample = Flag("--sample", True, "how many records to read")
    return {"run": [*own.values()], "streaming": hadoop, "check": [*own.values(), sample]}


def bash() -> Iterator[str]:
    yield '_aiomr() {\n  local word=${COMP_WORDS[COMP_CWORD]} choices=""'
    yield '  case "$COMP_CWORD:${COMP_WORDS[1]}:$word" in'
    yield f"    1:*) choices='{' '.join(COMMANDS)} --help --version' ;;"
    yield f"    2:completion:*) choices='{' '.join(SHELLS)}' ;;"
    for command, flags in flags_by_command().items():
        yield f"    *:{command}:-*) choices='{' '.join(flag.name for flag in flags)}' ;;"
    yield '  esac\n  COMPREPLY=($(compgen -W "$choices" -- "$word"))\n}'
    yield "complete -o default -F _aiomr aiomr"


def zsh() -> Iterator[str]:
    def choices(pairs: list[tuple[str, str]]) -> str:
        entries = (f"{name}:{text}".rstrip(":").replace("\\", "\\\\") for name, text in pairs)
        return f"choices=({shlex.join(entries)})"

    yield "_aiomr() {\n  local -a choices"
    yield '  case "$CURRENT:$words[2]:$PREFIX" in'
    yield f"    2:*) {choices(list(COMMANDS.items()))} ;;"
    yield f"    3:completion:*) choices=({' '.join(SHELLS)}) ;;"
    for command, flags in flags_by_command().items():
        yield f"    *:{command}:-*) {choices([(flag.name, flag.help) for flag in flags])} ;;"
    yield "    *) _files; return ;;\n  esac\n  _describe aiomr choices\n}"
    yield "compdef _aiomr aiomr"


def fish() -> Iterator[str]:
    def quoted(text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    for name, text in COMMANDS.items():
        yield f"complete -c aiomr -f -n __fish_use_subcommand -a {name} -d {quoted(text)}"
    after = "complete -c aiomr -n '__fish_seen_subcommand_from {}'".format
    yield f"{after('completion')} -f -a '{' '.join(SHELLS)}'"
    for command, flags in flags_by_command().items():
        for flag in flags:
            option = f"{'-l' if flag.name.startswith('--') else '-o'} {flag.name.lstrip('-')}"
            yield f"{after(command)} {option}{' -r' * flag.takes_value} -d {quoted(flag.help)}"


SHELLS = {"bash": bash, "zsh": zsh, "fish": fish}


def main(words: list[str]) -> int:
    if words in (["-h"], ["--help"]):
        print(HELP)
    elif len(words) == 1 and words[0] in SHELLS:
        print("\n".join(SHELLS[words[0]]()))
    else:
        raise SettingsError(f"name one shell: bash, zsh or fish\n\n{HELP}")
    return 0

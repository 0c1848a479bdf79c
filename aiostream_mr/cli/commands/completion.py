"""`aiomr completion`."""

import argparse

import shtab

from aiostream_mr.cli.commands import COMMANDS, run, sh
from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.options import MOST_VALUES

SHELLS = ("bash", "zsh", "fish")
HELP = """\
examples:
  eval "$(aiomr completion bash)"     # in ~/.bashrc
  eval "$(aiomr completion zsh)"      # in ~/.zshrc, after compinit
  aiomr completion fish > ~/.config/fish/completions/aiomr.fish

usage: aiomr completion bash|zsh|fish"""


def _parser() -> argparse.ArgumentParser:
    """Describe the commands to shtab. Any value may be a file's name."""
    own = {action.option_strings[-1]: action for action in run.parser()._actions}
    run_flags = {flag: action.nargs != 0 for flag, action in own.items()}
    hadoop = {name if name in own else f"-{name}": most > 0 for name, most in MOST_VALUES.items()}
    flags = {"run": run_flags, "streaming": hadoop, "check": {**run_flags, "--sample": True}}
    flags["sh"] = {
        a.option_strings[-1]: a.nargs != 0 for a in sh.parser()._actions if a.option_strings
    }
    parser = argparse.ArgumentParser("aiomr")
    parser.add_argument("--version", action="store_true")
    commands = parser.add_subparsers()
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, add_help=False)
        for flag, takes_value in flags.get(name, {}).items():
            text = own[flag].help if flag in own else None
            option = command.add_argument(
                flag, action="append" if takes_value else "count", help=text
            )
            if takes_value:
                vars(option)["complete"] = shtab.FILE
        if name == "completion":
            command.add_argument("shell", choices=SHELLS)
        else:
            vars(command.add_argument("paths", nargs="*"))["complete"] = shtab.FILE
    return parser


def main(words: list[str]) -> int:
    if words in (["-h"], ["--help"]):
        print(HELP)
    elif len(words) == 1 and words[0] in SHELLS:
        script = shtab.complete(_parser(), words[0])
        if words[0] == "fish":  # It would read `-s input` as five short options.
            script = script.replace(" -s ", " -o ")
        print(script.replace('"(*)::paths', '"*:paths'))  # zsh would complete only the first.
    else:
        raise SettingsError(f"name one shell: bash, zsh or fish\n\n{HELP}")
    return 0

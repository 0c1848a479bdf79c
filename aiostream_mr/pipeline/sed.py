"""Tells whether a sed script treats each line alone."""

import re

from aiostream_mr.process.shell.tokens import sed_commands

# An empty regex stands for the last one used, which an earlier line may have chosen.
_ADDRESS = r"(?s)(?:/[^/]|\\(.)(?!\1)).*"
_ACTION = r"(?s)s(.)(?!\1).+|y.+|[{}dpP]|#.*|[:btT] *\w* *"


def is_stateless(script: str) -> bool:
    return all(
        not command["last"]
        and (not command["first"] or re.fullmatch(_ADDRESS, command["first"]))
        and not command["effect"]
        and re.fullmatch(_ACTION, command["action"])
        for command in sed_commands(script)
    )

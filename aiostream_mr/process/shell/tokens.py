"""Cuts awk and sed programs into pieces. What is not understood comes a character at a time."""

import re
from collections.abc import Iterator

# A delimiter in a bracket expression does not end the regex. Only awk has escapes there.
_AWK_BRACKETS = r"\[\^?+\]?+(?:\\.|\[:\w+:\]|(?!\[[:.=])[^]\\\n])*+\]"
_SED_BRACKETS = r"\[\^?+\]?+(?:\[:\w+:\]|(?!\[[:.=])[^]\n])*+\]"

_AWK_REGEX = rf"/(?:\\.|{_AWK_BRACKETS}|[^[/\\\n])*+/"
_AWK_TOKEN = (
    r'"(?:\\.|[^"\\\n])*+"|#[^\n]*|\\\n|[\d.]+(?:[eE][-+]\d)?\w*|\w+'
    r"|\+\+|--|&&|\|\||>>|!~|\*\*=?|[-+*/%^<>=!]=|."
)


def awk_tokens(program: str) -> Iterator[str]:
    """Yield the tokens and blanks. A comment or a continued line is one blank."""
    after_value = re.compile(_AWK_TOKEN, re.DOTALL | re.ASCII)
    elsewhere = re.compile(f"{_AWK_REGEX}|{_AWK_TOKEN}", re.DOTALL | re.ASCII)
    at, pattern = 0, elsewhere
    while match := pattern.match(program, at):
        at, token = match.end(), match[0]
        if token in (" ", "\t", "\\\n") or token[0] == "#":
            yield " "
            continue
        yield token
        # A slash divides if a value comes before it, and otherwise starts a regex.
        is_value = is_awk_literal(token) or re.match(r"[\w.)\]]|\+\+|--", token)
        is_keyword = token in ("print", "printf", "else", "do", "return", "case")
        pattern = after_value if is_value and not is_keyword else elsewhere


def is_awk_literal(token: str) -> bool:
    """Tell whether a token is a string or a regex."""
    return len(token) > 1 and token[0] == token[-1] and token[0] in '"/'


def sed_commands(script: str) -> Iterator[re.Match[str]]:
    """Yield each command, with the groups `first` and `last` (addresses), `negated` and `action`.

    The group `effect` holds the flags of an `s` that runs a command or writes a file.
    """

    def regex(mark: str) -> str:
        inside = rf"(?:\\.|(?!(?P={mark}))(?:{_SED_BRACKETS}|[^[\\]))*+"
        return rf"(?P<{mark}>[^\\\n]){inside}(?P={mark})"

    def text(mark: str) -> str:
        return rf"(?:\\.|(?!(?P={mark}))[^\\])*+(?P={mark})"

    def address(mark: str) -> str:
        return rf"\d{{1,18}}(?:~\d{{1,18}})?|\$|(?:\\|(?=/)){regex(mark)}[IM]*"

    command = (
        rf"(?s)[\s;]*(?P<first>{address('a')})?(?: *, *(?P<last>{address('b')}))?"
        rf" *(?P<negated>!?) *(?P<action>s{regex('s')}{text('s')}[gpiImM\d]*"
        r"(?P<effect>e[gpiImMe\d]*(?:w[^\n]*)?|w[^\n]*)?"
        rf"|y(?P<y>[^\\\n]){text('y')}{text('y')}"
        r"|[aicrwW](?:\\.|[^\n])*|#[^\n]*|[:btT][^;\n]*|[lqQ] *\d*|.)"
    )
    return re.finditer(command, script.rstrip("; \t\n"))

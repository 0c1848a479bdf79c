"""What we read in a bash command, and what we put around it. All of it suits bash 3.2."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# What a wrapped grep returns for "no match": still false, but no other program's failure.
NO_MATCH_STATUS = 213
# Starts the stderr line that lists a pipeline's statuses.
STAGES_MARK = b"\x1eaiomr-stages "

_KEYWORDS = (
    "! [[ ]] { } case coproc do done elif else esac fi for function if in select then time until "
    "while"
)
_BUILTINS = (
    ". : [ alias bg bind break builtin caller cd command compgen complete compopt continue declare "
    "dirs disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill "
    "let local logout mapfile popd printf pushd pwd read readarray readonly return set shift shopt "
    "source suspend test times trap true type typeset ulimit umask unalias unset wait"
)
KEYWORDS = frozenset(_KEYWORDS.split())
BASH_WORDS = KEYWORDS | frozenset(_BUILTINS.split())

_TOKEN = r"""(?xs) \#[^\n]* | \\\n | \d*(?:<<|[<>]&|&>|>\||[<>]) | \|[|&]? | && | [;&()`\n]
    | (?: '[^']*' | "(?:\\.|[^"\\])*" | \\. | [^\s'"\\|&;()<>`] )+ | \S"""
_LITERAL = r"""(?:[\w./+@%:,-]|'[^']*'|"[^"$`\\]*"|\\.)+"""

# Descriptor 87 still reaches us where the command redirects its stderr. Subshells inherit the
# DEBUG trap but not the EXIT trap, so each sets its own at its first command. Unlike a test,
# `case` leaves PIPESTATUS as it is.
WATCH_STAGES = r"""exec 87>&2; __aiomr_level= __aiomr_told=
__aiomr_note() {
  if [[ $__aiomr_level != "$BASH_SUBSHELL" ]]; then
    __aiomr_level=$BASH_SUBSHELL; trap '__aiomr_note "${PIPESTATUS[@]}"' EXIT
  fi
  local IFS=' '
  if [[ "$*" == *[1-9]*' '* && "$*" != "$__aiomr_told" ]]; then
    __aiomr_told="$*"; builtin printf '\036aiomr-stages %s\n' "$*" >&87
  fi
  return 0
}
set -T
trap 'case ${PIPESTATUS[1]+x}$BASH_SUBSHELL in "$__aiomr_level") ;;
  *) __aiomr_note "${PIPESTATUS[@]}" ;; esac' DEBUG RETURN"""


class Outline(NamedTuple):
    """The little that can be known of a command without running it."""

    programs: list[str]  # Those of the first pipeline, which bash is sure to look for.
    arguments: str | None  # The rest of the text, if all of it is one call of programs[0].


def outline(text: str) -> Outline:
    programs: list[str] = []
    arguments, plain, expects_program = None, True, True
    for match in re.finditer(_TOKEN, text.rstrip()):
        token = match[0]
        if token in ("(", "`", "||", "'", '"') or token.endswith("<<") or token.startswith("PATH="):
            return Outline([], None)
        if token in (";", "&", "&&", "\n", ")"):
            return Outline(programs, None)
        if token in ("|", "|&"):
            plain, expects_program = False, True
        elif token == "\\\n" or token.startswith("#") or not expects_program:
            continue
        elif re.match(r"\w+=", token):
            plain = False
        elif token in KEYWORDS or not re.fullmatch(_LITERAL, token):
            return Outline(programs, None)
        else:
            programs.append(shlex.split(token)[0])
            arguments, expects_program = text[match.end() :], False
    return Outline(programs, arguments if plain else None)


def is_plain_words(text: str) -> bool:
    return bool(re.fullmatch(r"(?: +[\w./+@%:,=-]+)* *", text))


def possible_programs(text: str) -> list[str]:
    """Return every word that might be run, even from inside quotes, and can name a function."""
    words = dict.fromkeys(re.findall(r"[\w./+@%:,-]+", text))
    return [word for word in words if word not in BASH_WORDS and not word.isdigit()]


def has_pipeline(text: str) -> bool:
    # Double quotes may hold a command substitution; single ones are data unless evaluated.
    if "eval" not in text:
        text = "".join(token for token in re.findall(_TOKEN, text) if not _is_quoted(token))
    return "|" in text.replace("||", "")


def _is_quoted(token: str) -> bool:
    return token[0] in "'\"" and "$(" not in token and "`" not in token


def is_grep(program: str) -> bool:
    """Tell whether status 1 from this program only means that nothing matched."""
    name = program.rpartition("/")[2]
    return bool(re.fullmatch(r"rg|(g|u|z|bz|xz|lz|zstd|pcre2?)?[ef]?grep", name))


def reads_statuses(text: str) -> bool:
    """Tell whether the command may test for grep's own status, as `|| [ $? = 1 ]` does."""
    return any(name in text for name in ("$?", "${?}", "PIPESTATUS"))


def script_function(word: str, argv: Sequence[str]) -> str:
    return f'function {word} {{ command {shlex.join(argv)} "$@"; }}'


def grep_function(word: str) -> str:
    on_failure = f"return $(($? == 1 ? {NO_MATCH_STATUS} : $?))"
    return f'function {word} {{ command {word} "$@" || {on_failure}; }}'


def with_prelude(prelude: Iterable[str], text: str) -> str:
    """Put the prelude on the text's first line, so bash's messages give the user's line numbers."""
    lines = "\n".join(prelude)
    if not lines:
        return text
    escaped = lines.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
    return f"eval $'{escaped}'; {text}"

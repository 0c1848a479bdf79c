"""Makes the stages of a command's pipelines tell us how they ended. All of it suits bash 3.2.

A watched stage runs in a subshell that waits for it and writes a note if it failed. That subshell
still holds the stage's stdout, so a next stage that has let go of the pipe did not read to its end.
"""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aiostream_mr.process.shell.syntax import Compound, Pipeline, Simple

# What a note is about: one of these, or a stage, numbered by where it ends in the text.
NO_STAGE, WHOLE_COMMAND = 0, 1
NOTE = rb"\x1eaiomr-note((?: \d{1,9}){6})\n"

# A pipe with no reader counts as readable at its writing end. Bash 3 lacks `read -t 0`.
_PROBE = "import select, sys; sys.exit(not select.select([1], [], [], 0)[0])"
# Descriptor 87 still reaches us where the command redirects its stderr. The trap reports when
# `set -e` ends the subshell; `stage || report` would turn `set -e` off inside the stage.
_FUNCTIONS = rf"""exec 87>&2
__aiomr_note() {{ builtin printf '\036aiomr-note %s\n' "$1" >&87; }}
__aiomr_is_cut_off() {{
  [[ -p /dev/fd/1 ]] && case $BASH_VERSION in
    3.*) {shlex.join([sys.executable, "-I", "-S", "-c", _PROBE])} ;;
    *) builtin read -t 0 <&1 ;;
  esac
}}
__aiomr_watch() {{
  set -- "$?" "$1"; __aiomr_stage=$2; trap '{{ __aiomr_report; }} 2>/dev/null' EXIT; return "$1"
}}
__aiomr_report() {{
  set -- "$?" 0; trap - EXIT
  if [[ $1 == 0 ]]; then return 0; elif __aiomr_is_cut_off; then set -- "$1" 1; fi
  __aiomr_note "$1 $2 $__aiomr_stage"; return "$1"
}}
__aiomr_grep() {{
  local __aiomr_status_of=$1; shift; "$@" && return; set -- "$?"
  if [[ $1 == 1 ]]; then __aiomr_note "1 1 $__aiomr_status_of 0 0 0"; fi; return "$1"
}}"""

_Insertion = tuple[int, str]


class Note(NamedTuple):
    status: int
    is_excused: int  # Nothing read its output any more, or it is a grep that found nothing.
    status_of: int  # The enclosing stage or command whose status this one becomes.
    subject: int
    place: int  # From 1.
    length: int  # Of its pipeline.


def is_grep(program: str) -> bool:
    """Tell whether status 1 from this program only means that nothing matched."""
    name = program.rpartition("/")[2]
    return bool(re.fullmatch(r"rg|(g|u|z|bz|xz|lz|zstd|pcre2?)?[ef]?grep", name))


def has_fallback(pipelines: list[Pipeline]) -> bool:
    """Tell whether a failure of the first leads to an `||`."""
    return next(each.operator for each in pipelines if each.operator != "&&") == "||"


def instrumented(text: str, pipelines: list[Pipeline], definitions: Iterable[str]) -> str:
    """Add no line to the text, so that bash's messages give the user's line numbers."""
    insertions = list(_in_block(text, pipelines, WHOLE_COMMAND))
    for at, addition in reversed(insertions):
        text = text[:at] + addition + text[at:]
    prelude = "\n".join([*definitions, _FUNCTIONS] if insertions else definitions)
    escaped = prelude.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
    return f"eval $'{escaped}'; {text}" if prelude else text


def _in_block(text: str, pipelines: list[Pipeline], status_of: int) -> Iterator[_Insertion]:
    """Yield what to insert in a list of pipelines, whose status becomes that of `status_of`.

    Every stage but a pipeline's last is watched, unless the command handles the failure itself.
    The last is watched only if its status would otherwise be lost, as in `a | b; c`.
    """
    for index, pipeline in enumerate(pipelines):
        rest = pipelines[index:]
        following = text[rest[1].start : rest[1].end] if rest[1:] else ""
        in_background = next(p.operator for p in rest if p.operator not in ("&&", "||")) == "&"
        is_handled = (
            pipeline.is_negated
            or has_fallback(rest)
            or "PIPESTATUS" in text[pipeline.start : pipeline.end] + following
            or (in_background and re.search(r"\$!|\bkill\b", text))
        )
        if is_handled:
            continue
        is_result = not in_background and all(p.operator == "&&" for p in rest[:-1])
        # With pipefail, the status of a forgiven stage becomes the pipeline's.
        shares_status = is_result and not following and "pipefail" in text
        is_status_used = (
            is_result
            or pipeline.operator == "&&"
            or re.search(r"\$\{?\?", following)
            or (not in_background and re.search(r"\bset +-\w*e|errexit", text))
        )
        watches_last = (shares_status or not is_status_used) and "lastpipe" not in text
        length = len(pipeline.stages)
        for place, stage in enumerate(pipeline.stages, 1):
            if place < length or (watches_last and length > 1):
                passes_on = shares_status and watches_last
                yield from _watched(
                    text, stage, status_of if passes_on else NO_STAGE, place, length
                )
            else:
                yield from _in_stage(text, stage, status_of if is_result else NO_STAGE)


def _watched(
    text: str, stage: Simple | Compound, status_of: int, place: int, length: int
) -> Iterator[_Insertion]:
    if isinstance(stage, Simple) and stage.words and stage.words[0].text in ("jobs", "trap"):
        return  # In a subshell they would have nothing to list.
    subject = WHOLE_COMMAND + stage.end
    # The stage sees $? and $_ as they were, and `set -x` does not show this. Parentheses in place
    # of the outer braces would make bash 5.2 lose count of lines.
    watch = f"""{{ __aiomr_watch '{status_of} {subject} {place} {length}' "$_" && : "$_"; }}"""
    yield stage.start, f"{{ {watch} 2>/dev/null; ( "
    yield from _in_stage(text, stage, subject)
    joins_stderr = re.match(r"[\s\\]*\|&", text[stage.end :])
    yield stage.end, (" 2>&1" if joins_stderr else "") + " ); { __aiomr_report; } 2>/dev/null; }"


def _in_stage(text: str, stage: Simple | Compound, status_of: int) -> Iterator[_Insertion]:
    if isinstance(stage, Simple):
        # The function is not called if a redirection fails, which also gives status 1.
        if status_of and stage.words and is_grep(stage.words[0].text):
            yield stage.words[0].start, f"__aiomr_grep {status_of} "
    elif stage.keyword in ("(", "{", "case", "if"):
        for index, part in enumerate(stage.parts):
            is_condition = stage.keyword == "if" and index % 2 == 0 and index + 1 < len(stage.parts)
            if not is_condition:
                yield from _in_block(text, part, status_of)

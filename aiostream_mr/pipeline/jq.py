"""Tells whether a jq filter looks only at the value that it is given."""

import re

_PURE = (
    "abs add all and any arrays as ascii_downcase ascii_upcase booleans capture catch ceil "
    "contains del delpaths elif else empty end endswith explode fabs false first flatten floor "
    "foreach from_entries fromdate fromdateiso8601 fromjson getpath gmtime group_by gsub has if "
    "implode in IN index indices inside join keys keys_unsorted last leaf_paths length limit log "
    "ltrimstr map map_values match max max_by min min_by mktime not nth null nulls numbers objects "
    "or path paths pick pow range recurse reduce reverse rindex round rtrimstr scalars scan select "
    "setpath sort sort_by split splits sqrt startswith strftime strings strptime sub test then "
    "to_entries todate todateiso8601 tojson tonumber tostring transpose trim true try type unique "
    "unique_by utf8bytelength values walk with_entries"
)
_TOKEN = r"\s*(\d[\d.]*(?:[eE][-+]?\d+)?|[.$@]?[A-Za-z_]\w*|\S)"
_STRING_PART = r'(?:[^"\\]|\\[^(])*+(?:"|(\\\())'


def is_stateless(program: str) -> bool:
    opened: list[str] = []  # Brackets, and a quote for each \( in a string.
    at, previous, pure = 0, "", _PURE.split()
    while match := re.compile(_TOKEN).match(program, at):
        at, token = match.end(), match[1]
        if token in "([{":
            opened.append(token)
        elif token in ")]}" and not opened:
            return False
        elif token == '"' or (token in ")]}" and opened.pop() == '"'):
            if not (part := re.compile(_STRING_PART).match(program, at)):
                return False
            at = part.end()
            opened += ['"'] if part[1] else []
        elif token in ("#", "$", "$ENV"):  # A task's environment is not the shell's.
            return False
        elif token.isidentifier() and token not in pure:
            is_key = opened[-1:] == ["{"] and previous in ("{", ",")
            if not is_key:
                return False
        previous = token
    return not opened

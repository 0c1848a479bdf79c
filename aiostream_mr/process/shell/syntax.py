"""Reads the text of a bash command into pipelines, without running or expanding any of it.

It gives up rather than guess: on extended globs, coproc, select, escapes inside backticks, and
syntax errors. Offsets always index the text that was given to `parse`.
"""

import re
from typing import NamedTuple

_END = r"(?=[ \t\n|&;()<>]|\Z)"
_BLANKS = r"(?:[ \t]|\\\n)*(?:#[^\n]*)?"
_CLOSER = r"\Z|\)|;[;&]|(?:then|elif|else|fi|do|done|esac|\})" + _END
_OPENER = r"\(\(?|(?:if|while|until|for|case|function|select|coproc|in|!|\{|\[\[|\]\])" + _END
_REDIRECTION = r"&>>?|(?:\d*|\{\w+\})(?:<<[<-]?|[<>]&|>[>|]|<>|[<>](?!\())"
_ANSI_QUOTED = r"\$'(?:[^'\\]|\\.)*'"
_ESCAPES = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))


class Word(NamedTuple):
    text: str  # Without quotes. Expansions stay as they were written.
    is_literal: bool  # The program gets exactly `text`.
    source: str  # As it was written.
    substitutions: list[list["Pipeline"]]  # The commands of each $( ), ` `, <( ) and >( ).
    start: int = 0


class Redirection(NamedTuple):
    operator: str  # With its descriptor, if one was written: "<", "2>&".
    target: Word


class Simple(NamedTuple):
    assignments: list[Word]
    words: list[Word]
    redirections: list[Redirection]
    start: int
    end: int


class Compound(NamedTuple):
    keyword: str  # ( { if while until for case function [[ ((
    words: list[Word]  # A loop's variable and values, a case's subject and patterns, and so on.
    parts: list[list["Pipeline"]]  # Each condition, branch or body, in the order written.
    redirections: list[Redirection]
    start: int
    end: int


class Pipeline(NamedTuple):
    stages: list[Simple | Compound]  # One that `|&` follows has the redirection 2>&1.
    start: int  # Before any `!` or `time`.
    end: int
    is_negated: bool
    operator: str  # What follows: ";", "\n", "&&", "||", "&", or "" for nothing.


def parse(text: str, skips_documents: bool = False) -> list[Pipeline] | None:
    """Return the top-level pipelines, or None if the text was not surely understood.

    A here-document may hold commands, so it gives None unless its text may be skipped.
    """
    try:
        return _Reader(text, 0, skips_documents).commands(r"\Z", may_be_empty=True)[0]
    except (_Unsure, RecursionError):
        return None


class _Unsure(Exception):
    pass


class _Reader:
    def __init__(self, text: str, at: int, skips_documents: bool) -> None:
        self.text, self.at, self.skips_documents = text, at, skips_documents
        self.documents: list[str] = []  # Patterns for those that start after the next newline.
        self.end = at  # Of the last thing taken, before the blanks and comment after it.

    def sees(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, re.DOTALL | re.ASCII).match(self.text, self.at)

    def take(self, pattern: str) -> str:
        if not (match := self.sees(pattern)):
            return ""
        self.at = self.end = match.end()
        return match[0]

    def need(self, pattern: str) -> str:
        if not self.sees(pattern):
            raise _Unsure
        return self.take(pattern)

    def skip(self, newlines: bool = False) -> None:
        end = self.end
        self.take(_BLANKS)
        while newlines and self.token("\n"):
            self.take(_BLANKS)
        self.end = end

    def token(self, pattern: str, newlines: bool = False) -> str:
        self.skip(newlines)
        found = self.take(pattern)
        while found == "\n" and self.documents:
            if re.search(r"\\\n.*\n?\Z", self.need(self.documents.pop(0))):
                raise _Unsure  # Its last line may only continue the one before.
        return found

    def commands(self, closer: str, may_be_empty: bool = False) -> tuple[list[Pipeline], str]:
        """Read up to the closer and past it. Return the pipelines, and the closer as found."""
        found: list[Pipeline] = []
        self.skip(newlines=True)
        while not self.sees(_CLOSER) and (not found or found[-1].operator):
            found.append(self.pipeline())
            self.skip(newlines=True)
        is_whole = found[-1].operator not in ("&&", "||") if found else may_be_empty
        if not is_whole or not self.sees(_CLOSER):
            raise _Unsure
        return found, self.need(closer)

    def pipeline(self) -> Pipeline:
        start, is_negated = self.at, False
        while prefix := self.token(r"(?:!|time(?:[ \t]+-p)?)(?=[ \t])"):
            is_negated ^= prefix == "!"
        if self.sees("\n"):
            raise _Unsure
        stages = [self.stage()]
        while pipe := self.token(r"\|(?!\|)&?"):
            if pipe == "|&":
                stages[-1].redirections.append(Redirection("2>&", Word("1", True, "1", [])))
            stages.append(self.stage())
        operator = self.token(r"&&|\|\||;(?![;&])|[&\n]")
        return Pipeline(stages, start, stages[-1].end, is_negated, operator)

    def stage(self) -> Simple | Compound:
        self.skip(newlines=True)
        start = self.at
        words: list[Word] = []
        assignments: list[Word] = []
        redirections: list[Redirection] = []
        if self.sees(_CLOSER):
            raise _Unsure
        keyword = "function" if self.sees(r"[\w.:-]+[ \t]*\([ \t]*\)") else self.take(_OPENER)
        parts = self.compound(keyword, words) if keyword else []
        while True:
            if operator := self.token(_REDIRECTION):
                redirections.append(Redirection(operator, target := self.word()))
                if operator.count("<") == 2:
                    if not self.skips_documents:
                        raise _Unsure
                    last_line = r"\t*" * operator.endswith("-") + re.escape(target.text)
                    self.documents.append(rf"(?:[^\n]*\n)*?{last_line}(?:\n|\Z)")
            elif keyword:
                return Compound(keyword, words, parts, redirections, start, self.end)
            elif self.at > start and self.sees(r"[\n|&;)]|\Z"):
                return Simple(assignments, words, redirections, start, self.end)
            elif not words and self.sees(r"[A-Za-z_]\w*(?:\[[^]\s]*\])?\+?="):
                assignments.append(self.word())
            else:
                words.append(self.word())

    def compound(self, keyword: str, words: list[Word]) -> list[list[Pipeline]]:
        """Read what follows the keyword. Add its words to `words`, and return its parts."""
        parts: list[list[Pipeline]] = []
        if keyword in ("(", "{"):
            parts.append(self.commands(r"\)" if keyword == "(" else r"\}")[0])
        elif keyword in ("while", "until"):
            parts += self.commands(r"do\b")[0], self.commands("done")[0]
        elif keyword == "if":
            closer = "elif"
            while closer == "elif":
                parts.append(self.commands("then")[0])
                branch, closer = self.commands("elif|else|fi")
                parts.append(branch)
            if closer == "else":
                parts.append(self.commands("fi")[0])
        elif keyword == "for":
            words.append(self.arithmetic() if self.token(r"\(\(") else self.word())
            if self.token("in" + _END, newlines=True):
                while not self.token(r"[;\n]"):
                    words.append(self.word())
            self.token(";")
            self.skip(newlines=True)
            self.need("do" + _END)
            parts.append(self.commands("done")[0])
        elif keyword == "case":
            words.append(self.word())
            self.skip(newlines=True)
            self.need("in" + _END)
            while not self.token("esac" + _END, newlines=True):
                self.take(r"\(")
                words.append(self.word())
                while self.token(r"\|"):
                    words.append(self.word())
                self.need(r"\)")
                parts.append(self.commands(r";;&?|;&|(?=esac)", may_be_empty=True)[0])
        elif keyword == "function":
            words.append(self.word())
            self.token(r"\([ \t]*\)")
            if isinstance(body := self.stage(), Simple):
                raise _Unsure
            parts.append([Pipeline([body], body.start, body.end, False, "")])
        elif keyword == "[[":
            while not self.token(r"\]\]" + _END, newlines=True):
                sign = self.take(r"&&|\|\|?|[()]|[<>](?!\()")
                words.append(Word(sign, True, sign, []) if sign else self.word())
        elif keyword == "((":
            words.append(self.arithmetic())
        else:
            raise _Unsure
        return parts

    def word(self) -> Word:
        self.skip()
        start, text, bare = self.at, "", ""  # `bare` is what bash may still expand.
        inner: list[list[Pipeline]] = []
        in_quotes = False
        while in_quotes or self.sees(r"[^ \t\n|&;()<>]|[<>]\("):
            before = self.at
            if self.take(r'"' if in_quotes else r'\$?"'):
                in_quotes = not in_quotes
            elif escape := self.take(r'\\[$`"\\\n]' if in_quotes else r"\\."):
                text += escape[1].strip("\n")
            elif not in_quotes and (quoted := self.take(r"'[^']*'")):
                text += quoted[1:-1]
            elif not in_quotes and (quoted := self.take(_ANSI_QUOTED)):
                text += re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), quoted[2:-1])
                bare += "*" * any(c not in _ESCAPES for c in re.findall(r"(?s)\\(.)", quoted))
            elif self.expansion(inner, in_quotes):
                text, bare = text + self.text[before : self.at], bare + "*"
            elif in_quotes:
                text += self.need(r'[^"\\$`]+|[\\$]')
            else:
                plain = self.need(r"""[^ \t\n|&;()<>'"\\$`]+|\$""")
                text, bare = text + plain, bare + plain
                if re.fullmatch(r"\w+\+?=", self.text[start : self.at]) and self.take(r"\("):
                    while not self.token(r"\)", newlines=True):
                        inner += self.word().substitutions
                    text, bare = self.text[start : self.at], "*"
        # A continuation with no blank before it can hide a keyword or a descriptor's number.
        if self.at == start or re.match(r"[\w!{}[\]]+\\\n", self.text[start : self.at]):
            raise _Unsure
        expands = re.search(r"[*?]|\[.*\]|\{.*(,|\.\.).*\}|(^|[=:])~", bare)
        return Word(text, not expands, self.text[start : self.at], inner, start)

    def expansion(self, inner: list[list[Pipeline]], in_quotes: bool = True) -> bool:
        """Read an expansion if one starts here, and add the commands in it to `inner`."""
        if self.take(r"\$\(\("):
            inner += self.arithmetic().substitutions
        elif self.take(r"\$\(" if in_quotes else r"[$<>]\("):
            outer, self.documents = self.documents, []
            inner.append(self.commands(r"\)", may_be_empty=True)[0])
            self.documents += outer
        elif self.take(r"\$\{"):
            self.enclosed("}", inner)
        elif self.take(r"\$\["):
            self.enclosed("]", inner)
        elif quoted := self.take(r'`(?:[^`\\]|\\[^`\\$"])*`'):
            reader = _Reader(
                self.text[: self.at - 1], self.at - len(quoted) + 1, self.skips_documents
            )
            inner.append(reader.commands(r"\Z", may_be_empty=True)[0])
        else:
            return bool(self.take(r"\$[\w@*#?$!-]"))
        return True

    def arithmetic(self) -> Word:
        start = self.at
        inner: list[list[Pipeline]] = []
        self.enclosed(")", inner)
        text = self.text[start : self.at - 1]
        self.need(r"\)")  # Otherwise these were two subshells.
        return Word(text, False, text, inner)

    def enclosed(self, closer: str, inner: list[list[Pipeline]]) -> None:
        while not self.take(re.escape(closer)):
            if closer != "}" and self.take(r"\(" if closer == ")" else r"\["):
                self.enclosed(closer, inner)
            elif closer != '"' and self.take('"'):
                self.enclosed('"', inner)
            elif not self.expansion(inner):
                self.need(r"\\.|[^`]" if closer == '"' else rf"\\.|{_ANSI_QUOTED}|'[^']*'|[^'`]")

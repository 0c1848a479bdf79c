"""Tells whether an awk program treats each line alone.

One pass follows the program and keeps the names that are surely assigned so far for this line.
A name that is read at any other time is inherited from earlier lines. The program has no state
if its rules write to no inherited name. Syntax that is not known here is refused.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from aiostream_mr.process.shell.tokens import awk_tokens, is_awk_literal

# awk reads these on its own, so only BEGIN and the command line may set them.
_SETTINGS = ("FS", "FPAT", "FIELDWIDTHS", "IGNORECASE", "OFMT", "CONVFMT", "SUBSEP")
_KEYWORDS = (
    "break case continue default delete do else exit for func function getline if in next "
    "nextfile print printf return switch while"
)
_FUNCTIONS = (
    "atan2 cos exp gensub gsub index int length log match sin split sprintf sqrt strtonum sub "
    "substr tolower toupper"
)
_REGEX_ARGUMENT = {"gensub": 0, "gsub": 0, "sub": 0, "match": 1, "split": 2}
_OPERATORS = ("+", "-", "*", "/", "%", "^", "**", "<", "<=", ">", ">=", "==", "!=", "~", "!~")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "^=", "**=")
_STATEMENT_ENDS = (";", "\n", "}", "")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NEWLINE_LAST = r'(?s)"(?:\\.|[^\\])*\\n"'
# Counts as a variable that print assigns and that a printf of part of a line spoils.
_LINE_ENDED = "line ended"


class Stateless(NamedTuple):
    may_fail: bool  # Some lines could stop it, as by a division by zero or a negative field.


def stateless(program: str) -> Stateless | None:
    reader = _Reader(program)
    try:
        reader.program()
    except (_Refused, RecursionError):
        return None
    return None if reader.written & reader.inherited else Stateless(reader.may_fail)


def is_variable(name: str) -> bool:
    """Names in capitals count only if we know them, since each awk has its own, such as NR."""
    if re.fullmatch("[A-Z]{2,}", name):
        return name in (*_SETTINGS, "OFS", "NF", "RSTART", "RLENGTH")
    return name.isascii() and name.isidentifier() and name not in _KEYWORDS.split()


class _Refused(Exception):
    pass


class _Value(NamedTuple):
    assigned: set[str]  # Sure only after the expression, since awks evaluate in different orders.
    token: str = ""  # The expression's only token, if it is a literal or a variable.
    target: str = ""  # What assigning to it changes: a variable, an array, or "$".


class _Reader:
    def __init__(self, program: str) -> None:
        self.tokens = [token for token in awk_tokens(program) if token != " "][::-1]
        self.sure = {"NF", _LINE_ENDED}
        self.inherited = set(_SETTINGS)
        self.written: set[str] = set()
        self.in_begin = self.may_fail = False

    def peek(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def take(self, *choices: str) -> str:
        return self.tokens.pop() if self.tokens and self.peek() in choices else ""

    def need(self, condition: object) -> None:
        if not condition:
            raise _Refused

    def skip(self, *choices: str) -> None:
        while self.take(*choices):
            pass

    def name(self) -> str:
        self.need(is_variable(self.peek()))
        return self.tokens.pop()

    def read(self, name: str) -> None:
        if name not in self.sure and not self.in_begin:
            self.inherited.add(name)

    def read_whole(self, name: str) -> None:
        if name not in self.sure:
            self.read(name)
            self.read(name + "[]")

    def write(self, name: str) -> None:
        self.need(name)
        self.may_fail |= name == "NF"
        if name in ("$", "NF"):
            self.read("OFS")  # It joins the fields again.
        elif not self.in_begin:
            self.written.add(name)

    @contextmanager
    def maybe(self) -> Iterator[None]:
        """Follow code that may not run."""
        before = set(self.sure)
        yield
        self.sure &= before

    def program(self) -> None:
        has_rule = False
        self.skip(";", "\n")
        while self.tokens:
            self.in_begin = bool(self.take("BEGIN"))
            has_rule |= not self.in_begin
            if self.peek() == "{" and not self.in_begin:
                self.statement()
            else:
                if not self.in_begin:
                    self.evaluate()
                self.need(self.peek() in ("{", ";", "\n", ""))
                if self.peek() == "{":
                    with self.maybe():
                        self.statement()
            self.skip(";", "\n")
        self.need(has_rule)
        self.in_begin = False
        self.read(_LINE_ENDED)

    def statement(self) -> None:
        self.skip("\n")
        if self.take("{"):
            self.skip(";", "\n")
            while not self.take("}"):
                self.statement()
                self.skip(";", "\n")
        elif self.take("if"):
            self.branches()
        elif keyword := self.take("for", "while"):
            self.loop(keyword)
        elif not self.take(";"):
            self.simple_statement()
            self.need(self.peek() in _STATEMENT_ENDS)

    def branches(self) -> None:
        self.need(self.take("("))
        self.evaluate(")")
        before = set(self.sure)
        self.statement()
        after_first, self.sure = self.sure, before
        self.skip(";", "\n")
        if self.take("else"):
            self.statement()
        self.sure &= after_first

    def loop(self, keyword: str) -> None:
        self.need(self.take("("))
        if keyword == "for":
            self.evaluate(";")  # Refuses for (k in a), whose order may depend on earlier lines.
            self.evaluate(";")
            with self.maybe():
                self.evaluate(")")
        else:
            self.evaluate(")")
        self.sure.discard(_LINE_ENDED)  # An earlier round may have printed part of a line.
        with self.maybe():
            self.statement()

    def simple_statement(self) -> None:
        if keyword := self.take("print", "printf"):
            self.need(not self.in_begin)
            values = [] if self.peek() in _STATEMENT_ENDS else self.expressions(in_print=True)
            if keyword == "print":
                self.read("OFS")
            if keyword == "print" or (values and re.fullmatch(_NEWLINE_LAST, values[0].token)):
                self.sure.add(_LINE_ENDED)
            else:
                self.write(_LINE_ENDED)
                self.sure.discard(_LINE_ENDED)
        elif self.take("next"):
            self.read(_LINE_ENDED)
        elif self.take("delete"):
            self.write(name := self.name())
            if self.peek() == "[":
                self.element(name)
            else:
                self.sure.add(name)
        elif not self.take("break", "continue"):
            self.evaluate()

    def evaluate(self, closer: str = "") -> None:
        if not closer or self.peek() != closer:
            assigned = self.expression().assigned
            self.sure |= assigned
        self.need(not closer or self.take(closer))

    def expressions(self, closer: str = "", in_print: bool = False) -> list[_Value]:
        values = [self.expression(in_print)]
        while self.take(","):
            self.skip("\n")
            values.append(self.expression(in_print))
        self.need(not closer or self.take(closer))
        return values

    def expression(self, in_print: bool = False) -> _Value:
        value = self.chain(in_print)
        while operator := self.take("&&", "||", "?"):
            self.skip("\n")
            value = _Value(value.assigned)
            with self.maybe():
                self.sure |= value.assigned
                if operator == "?":
                    self.expression(in_print)
                    self.need(self.take(":"))
                self.chain(in_print)
        return value

    def chain(self, in_print: bool) -> _Value:
        """Read operands that are all evaluated, so that precedence does not matter."""
        value = self.operand(in_print)
        while self.peek() not in (*_STATEMENT_ENDS, "{", ")", "]", ",", "&&", "||", "?", ":"):
            value = _Value(value.assigned)
            if self.take("in"):
                self.read_whole(self.name())
                continue
            operator = self.take(*_OPERATORS)
            self.need(not (in_print and operator == ">"))
            right = self.operand(in_print)
            value.assigned.update(right.assigned)
            self.may_fail |= operator in ("/", "%") and not re.match("[1-9]", right.token)
            self.may_fail |= "~" in operator and not is_awk_literal(right.token)
        return value

    def operand(self, in_print: bool) -> _Value:
        if self.take("!", "-", "+"):
            return _Value(self.operand(in_print).assigned)
        if self.tokens[-2:-1] == ["="]:
            self.write(name := self.name())
            self.take("=")
            return _Value(self.expression(in_print).assigned | {name})
        value = self.primary()
        if value.target and (operator := self.take("++", "--", *_ASSIGNMENTS)):
            self.write(value.target)
            self.may_fail |= operator in ("/=", "%=")
            if operator in _ASSIGNMENTS:
                self.expression(in_print)
            return _Value(set())
        return value

    def primary(self) -> _Value:
        token = self.peek()
        if is_awk_literal(token) or re.fullmatch(_NUMBER, token):
            return _Value(set(), self.tokens.pop())
        if self.take("++", "--"):
            self.write(self.primary().target)
            return _Value(set())
        if self.take("$"):
            index = self.primary().token
            self.may_fail |= not (index.isdigit() or index == "NF")
            return _Value(set(), target="$")
        if self.take("("):
            return self.expressions(")")[0]._replace(target="")
        if self.take(*_FUNCTIONS.split()):
            return self.call(token) if self.take("(") else _Value(set())
        self.name()
        self.need(self.peek() != "(")
        if self.peek() == "[":
            self.element(token)
            return _Value(set(), target=token)
        self.read_whole(token)
        return _Value(set(), token, token)

    def element(self, array: str) -> None:
        self.take("[")
        self.expressions("]")
        self.read(array)
        self.write(array + "[]")  # Looking up a key adds it, which `in` and length would show.

    def call(self, function: str) -> _Value:
        values: list[_Value] = []
        assigned = {"RSTART", "RLENGTH"} if function == "match" else set()
        while not self.take(")"):
            self.need(not values or self.take(","))
            self.skip("\n")
            if (function, len(values)) in (("split", 1), ("match", 2)):
                assigned.add(self.name())  # The array is emptied first.
                values.append(_Value(set()))
            else:
                values.append(self.expression())
        self.need(function != "split" or len(values) < 4)
        if function in ("sub", "gsub") and len(values) > 2:
            self.write(values[2].target)
        if (at := _REGEX_ARGUMENT.get(function, len(values))) < len(values):
            self.may_fail |= not is_awk_literal(values[at].token)
        for name in assigned:
            self.write(name)
        return _Value(assigned)

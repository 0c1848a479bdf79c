"""How a Python script depends on the positions of the lines that it reads from stdin."""

import ast
import os
import re
import warnings
from collections.abc import Iterator

from aiostream_mr.input.cutting.position_rules import ANY_LINE, Positions
from aiostream_mr.input.cutting.python_script import Script, name_of
from aiostream_mr.process.shell.arguments import split_arguments
from aiostream_mr.storage.files import read_script

_LONGEST_RECORD_LINES = 8  # A script that acts more seldom is filling a batch or showing progress.
_TABLE_READERS = ("DictReader", "read_csv", "read_table", "loadtxt")
_WRITERS = ("print", "write", "writerow", "dump", "append")


def python_uses(words: list[str], folder: str) -> list[Positions]:
    """Judge the script that a command runs, if it runs one."""
    if not (source := _source(words, folder)):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            script = Script(ast.parse(os.fsencode(source)))
        return list(_uses(script))
    except (SyntaxError, ValueError, RecursionError):  # It may be for another version of Python.
        return [Positions(use, 1) for use in re.findall(r"next\(sys\.stdin\b|DictReader", source)]


def _source(words: list[str], folder: str) -> str:
    if words[1:2] == ["run"]:  # As with uv, poetry and conda.
        starts = (n for n, word in enumerate(words) if re.fullmatch(r"python[\d.]*|.*\.py", word))
        words = words[next(starts, 0) :]
        words = ["python", *words] if words[0].endswith(".py") else words
    if not re.fullmatch(r"(python|pypy)[\d.]*", os.path.basename(words[0])):
        return ""
    found = split_arguments(words, ("W", "X", "c", "m"), options_first=True)
    for option, value in found.options:
        if option == "-c":
            return value
        if option == "-m":
            return read_script(os.path.join(folder, value.replace(".", "/") + ".py"))
    name = re.sub(r"^\$\{?PWD\}?/", "", next(iter(found.operands.values()), ""))
    return read_script(os.path.join(folder, name))


def _uses(script: Script) -> Iterator[Positions]:
    """Other ways of counting start after the lines that have been taken off the top."""
    taken = {node: count for node in script.nodes if (count := _lines_taken(script, node))}
    total = min(sum(taken.values()), ANY_LINE)
    yield from (Positions(ast.unparse(node), total) for node in taken)
    for node in script.nodes:
        for use in _numbering(script, node):
            yield use._replace(reach=min(use.reach + total, ANY_LINE))


def _lines_taken(script: Script, node: ast.AST) -> int:
    """Return how many lines at the top this code reads apart from the rest."""
    match node:
        case ast.Assign([ast.Tuple([*first, ast.Starred()])], lines):
            return len(first) * script.is_input(lines)
        case ast.Call(called) if name_of(called) in _TABLE_READERS:
            return _header_lines(node) * script.is_input(node)
        case ast.Call(called, [lines, _]) if name_of(called) == "islice":
            count_taken = ANY_LINE
        case ast.Call(ast.Name("input"), []):
            lines, count_taken = ast.Name("stdin"), 1
        case (
            ast.Call(ast.Name("next"), [lines, *_])
            | ast.Call(ast.Attribute(lines, "readline" | "__next__"))
            | ast.Call(ast.Attribute(lines, "pop"), [ast.Constant(0)])
        ):
            count_taken = 1
        case _:
            return 0
    if not script.is_input(lines) or _starts_read_loop(script, node):
        return 0
    match script.parents.get(script.parents[node]):
        case ast.For(_, ast.Call(ast.Name("range"), [ast.Constant(int(times))])) as loop:
            return 0 if script.repeats(loop.iter) else times * count_taken
    return 0 if script.repeats(node) else count_taken


def _header_lines(call: ast.Call) -> int:
    options = {option.arg: option.value for option in call.keywords}
    skipped = _number(options["skiprows"]) if "skiprows" in options else 0
    if "header" in options:
        has_header = ast.unparse(options["header"]) != "None"
    else:
        has_names = call.args[1:] or options.keys() & {"names", "fieldnames"}
        has_header = not has_names and name_of(call.func) != "loadtxt"
    return min(skipped + has_header, ANY_LINE)


def _starts_read_loop(script: Script, read: ast.AST) -> bool:
    """Tell whether this only fetches the first line for a `while line:` that takes them all."""
    kept = next((each for each in script.ancestors(read) if isinstance(each, ast.Assign)), None)
    name = name_of(kept.targets[0]) if kept else ""
    loops = (node for node in script.nodes if isinstance(node, ast.While))
    return bool(name) and any(name in map(name_of, ast.walk(loop.test)) for loop in loops)


def _numbering(script: Script, node: ast.AST) -> Iterator[Positions]:
    match node:
        case ast.Subscript(lines, ast.Slice(start, end, step)):
            yield from _sliced(script, node, lines, start, end, step)
        case ast.Call(called, [lines, start, end, *step]) if name_of(called) == "islice":
            yield from _sliced(script, node, lines, start, end, *step)
        case ast.Call(ast.Name("range"), [start, ast.Call(ast.Name("len"), [lines])]):
            yield from _sliced(script, node, lines, start, None)
        case ast.Attribute(lines, "isfirstline") if script.is_input(lines):
            yield Positions(ast.unparse(node), 1)
        case ast.Attribute(lines, "line_num" | "lineno" | "filelineno") if script.is_input(lines):
            number = node if node.attr == "line_num" else script.parents[node]
            yield from _counter_use(script, number, ast.unparse(node), 1)
        case ast.For() | ast.comprehension() if script.is_input(node.iter):
            yield from _counter_uses(script, node)
            if isinstance(node, ast.For) and _skips_by_flag(node.body[0]):
                yield Positions("a flag for the first line", 1)


def _sliced(
    script: Script,
    node: ast.AST,
    lines: ast.expr,
    start: ast.expr | None,
    end: ast.expr | None,
    step: ast.expr | None = None,
) -> Iterator[Positions]:
    if not script.is_input(lines) or script.repeats(node):  # In a loop, it takes a batch.
        return
    # After split("\n"), the last item is the nothing that follows the last line.
    open_ends = ("None", "-1") if ".split(" in ast.unparse(lines) else ("None",)
    skipped, period = _number(start) if start else 0, _number(step) if step else 1
    if (end and ast.unparse(end) not in open_ends) or not 0 < period < ANY_LINE:
        yield Positions(ast.unparse(node))
    else:
        yield Positions(ast.unparse(node), max(0, skipped - period + 1), period)


def _skips_by_flag(first: ast.stmt) -> bool:
    """Tell `if first: first = False; continue`, and its like."""
    match first:
        case ast.If(test, [*body, ast.Continue()]):
            is_flag = re.fullmatch(r"(?:not )?(\w+)(?: is None)?", ast.unparse(test))
            changed = [name_of(each.targets[0]) for each in body if isinstance(each, ast.Assign)]
            return bool(is_flag and is_flag[1] in changed)
    return False


def _counter_uses(script: Script, loop: ast.For | ast.comprehension) -> Iterator[Positions]:
    match loop.target, loop.iter:
        case ast.Tuple([ast.Name(counter), *_]), ast.Call(ast.Name("enumerate"), values, options):
            starts = [*values[1:], *(option.value for option in options)]
        case ast.Tuple([ast.Name(counter), *_]), ast.Call(
            ast.Name("zip"), [ast.Call(called, starts), *_]
        ) if name_of(called) == "count":
            pass
        case _:
            return
    for node in ast.walk(loop if isinstance(loop, ast.For) else script.parents[loop]):
        if isinstance(node, ast.Name) and node.id == counter and isinstance(node.ctx, ast.Load):
            first = _number(starts[0]) if starts else 0
            yield from _counter_use(script, node, ast.unparse(loop.iter), first)


def _counter_use(script: Script, number: ast.AST, label: str, first: int) -> Iterator[Positions]:
    """A line's number matters if it chooses lines or is written out, but not in a message."""
    outer = script.parents[number]
    if isinstance(outer, ast.BinOp) and isinstance(outer.op, ast.Add | ast.Sub):
        outer, first = script.parents[outer], ANY_LINE
    statement = next(each for each in script.ancestors(number) if isinstance(each, ast.stmt))
    match outer:
        case ast.BinOp(_, ast.Mod(), divisor):
            period = _number(divisor)
            if 0 < period <= _LONGEST_RECORD_LINES or _samples(statement):
                yield Positions(label, 0, period) if 0 < period < ANY_LINE else Positions(label)
        case ast.Compare(_, [sign], [ast.Constant(int(bound))]) if first != ANY_LINE:
            yield Positions(label, bound - first + (not isinstance(sign, ast.Lt | ast.GtE)))
        case ast.Compare():
            yield Positions(label)
        case _ if isinstance(statement, ast.Assign | ast.Return) or _is_written(script, number):
            yield Positions(label)


def _samples(statement: ast.stmt) -> bool:
    """Tell whether an `if` only passes over a line, or only writes it out."""
    match statement:
        case ast.If(_, [ast.Continue()]):
            return True
        case ast.If(_, [ast.Expr(ast.Call() as call)]):
            return _writes(call)
    return False


def _is_written(script: Script, value: ast.AST) -> bool:
    """A value that goes to another function first is most likely for that one's messages."""
    for outer in script.ancestors(value):
        if isinstance(outer, ast.Call) and name_of(outer.func) not in ("str", "format", "dumps"):
            return _writes(outer)
        if isinstance(outer, ast.Yield):
            return True
    return False


def _writes(call: ast.Call) -> bool:
    places = [call.func, *(option.value for option in call.keywords)]
    names = {name_of(node) for place in places for node in ast.walk(place)}
    return name_of(call.func) in _WRITERS and "stderr" not in names


def _number(node: ast.expr) -> int:
    """Return ANY_LINE for what is not a plain number."""
    match node:
        case ast.Constant(int(number)):
            return min(number, ANY_LINE)
    return ANY_LINE

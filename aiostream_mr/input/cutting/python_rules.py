"""How a Python script depends on the positions of the lines that it reads from stdin."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from itertools import pairwise

_ANY_LINE = sys.maxsize
_LOOPS = ast.For, ast.While, ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp


def python_uses(source: str) -> list[tuple[str, int, int]]:
    """Return each use: what shows it, the last line that it singles out, and its period."""
    try:
        with warnings.catch_warnings(action="ignore"):
            script = _Script(ast.parse(source))
    except (SyntaxError, ValueError):
        return []
    return list(script.uses())


class _Script:
    def __init__(self, tree: ast.AST) -> None:
        self._nodes = list(ast.walk(tree))
        self._parents = {each: node for node in self._nodes for each in ast.iter_child_nodes(node)}
        self._inputs = {"stdin", "fileinput"}  # The names that lead to the input.
        for _ in range(3):  # Such as a file, a decoder of that, and a CSV reader of that.
            self._inputs |= set(self._new_names())

    def _new_names(self) -> Iterator[str]:
        functions = {node.name: node for node in self._nodes if isinstance(node, ast.FunctionDef)}
        for node in self._nodes:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.withitem(value, ast.Name(name)):
                    if self._is_input(value):
                        yield name
                case ast.Call(ast.Name(name), values) if name in functions:
                    pairs = zip(functions[name].args.args, values, strict=False)
                    yield from (each.arg for each, value in pairs if self._is_input(value))

    def _is_input(self, node: ast.AST) -> bool:
        """Tell whether an expression gives the input's lines, as opposed to one of them."""
        match node:
            case ast.Name(name):
                return name in self._inputs
            case ast.Attribute(value, name):
                return name == "stdin" or (name != "readline" and self._is_input(value))
            case ast.Call(ast.Name("next")):
                return False
            case ast.Call(function, values):
                return any(map(self._is_input, [function, *values[:1]]))
            case ast.IfExp(_, left, right):
                return self._is_input(left) or self._is_input(right)
        return False

    def uses(self) -> Iterator[tuple[str, int, int]]:
        lines_read = 0
        for node in self._nodes:
            if self._takes_first_line(node):
                lines_read += 1
                yield ast.unparse(node), lines_read, 1
            match node:
                case ast.Subscript(lines, ast.Slice(start, end, step)) if self._is_input(lines):
                    if not self._is_in_loop(node):  # There it takes one batch after another.
                        yield ast.unparse(node), _skipped(start, end, step), 1
                case ast.Call(function, [lines, *bounds]) if self._is_input(lines):
                    if _name_of(function) == "islice" and len(bounds) > 1:
                        yield ast.unparse(node), _skipped(*bounds), 1
                case ast.For(
                    ast.Tuple([ast.Name(name), _]), ast.Call(ast.Name("enumerate")) as call
                ) | ast.comprehension(
                    ast.Tuple([ast.Name(name), _]), ast.Call(ast.Name("enumerate")) as call
                ) if self._is_input(call):
                    yield from self._counter_uses(node, name, call)

    def _takes_first_line(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return False
        name, options = _name_of(node.func), " ".join(map(ast.unparse, node.keywords))
        if name in ("DictReader", "read_csv", "read_table"):
            has_names = node.args[1:] or re.search(r"names=|header=None", options)
            return self._is_input(node) and not has_names
        match node:
            case ast.Call(ast.Name("next"), [lines, *_]):
                pass
            case ast.Call(ast.Attribute(lines, "readline")):
                pass
            case _:
                return False
        if not self._is_input(lines) or self._is_in_loop(node):
            return False
        # As before `while line:`, it may only fetch the first line for a loop that takes them all.
        first = self._parents[node]
        kept = ast.unparse(first.targets[0]) if isinstance(first, ast.Assign) else None
        stores = (each for each in self._nodes if isinstance(each, ast.Assign))
        return not any(ast.unparse(it.targets[0]) == kept and self._is_in_loop(it) for it in stores)

    def _is_in_loop(self, node: ast.AST) -> bool:
        """What a loop runs over is worked out only once."""
        path = [node, *self._ancestors(node)]
        loops = sum(isinstance(each, _LOOPS) for each in path)
        return loops > sum(getattr(outer, "iter", None) is inner for inner, outer in pairwise(path))

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            yield (node := self._parents[node])

    def _counter_uses(
        self, loop: ast.AST, counter: str, call: ast.Call
    ) -> Iterator[tuple[str, int, int]]:
        """Only a comparison with a number, or a remainder, is understood."""
        starts = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
        first, label = _number(starts[0]) if starts else 0, ast.unparse(call)
        for node in ast.walk(loop if isinstance(loop, ast.For) else self._parents[loop]):
            is_counter = isinstance(node, ast.Name) and node.id == counter
            if not is_counter or isinstance(getattr(node, "ctx", None), ast.Store):
                continue
            if any(map(_only_reports, self._ancestors(node))):
                continue
            match self._parents[node]:
                case ast.Compare(_, [sign], [ast.Constant(int(number))]) if first is not None:
                    yield label, number - first + (not isinstance(sign, ast.Lt | ast.GtE)), 1
                case ast.BinOp(_, ast.Mod(), ast.Constant(int(period))) if period > 0:
                    yield label, 0, period
                case _:
                    yield label, _ANY_LINE, 1


def _only_reports(node: ast.AST) -> bool:
    """Tell whether a node writes to stderr or a log, or raises, and does nothing else."""
    match node:
        case ast.Expr() | ast.Raise():
            return bool(re.search(r"\bstderr\b|^log\w*\.|^raise\b", ast.unparse(node)))
        case ast.If(_, body, []):
            return all(map(_only_reports, body))
    return False


def _name_of(function: ast.expr) -> str:
    return ast.unparse(function).rpartition(".")[2]


def _number(node: ast.expr) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _skipped(start: ast.expr | None, *others: ast.expr | None) -> int:
    """Return how many lines a slice leaves out at the top, if it leaves out no others."""
    is_open = all(each is None or ast.unparse(each) == "None" for each in others)
    number = 0 if start is None else _number(start)
    return number if is_open and number is not None else _ANY_LINE

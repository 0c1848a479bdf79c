"""Follows stdin through a Python script's source, without running it."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_LOOPS = ast.For, ast.While, ast.Lambda, ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp


def name_of(node: ast.AST) -> str:
    """Return the last word of a name such as `csv.reader`, or nothing for other expressions."""
    return getattr(node, "attr", "") or getattr(node, "id", "")


def _reachable(
    start: ast.AST, leads_to: Callable[[ast.AST], Iterable[ast.AST]]
) -> Iterator[ast.AST]:
    waiting, seen = [start], {start}
    while waiting:
        yield (node := waiting.pop())
        waiting += (fresh := set(leads_to(node)) - seen)
        seen |= fresh


class Script:
    def __init__(self, tree: ast.AST) -> None:
        self.nodes = list(ast.walk(tree))
        self.parents = {each: node for node in self.nodes for each in ast.iter_child_nodes(node)}
        self._functions = {node.name: node for node in self.nodes if isinstance(node, _FUNCTIONS)}
        self._calls = defaultdict[str, list[ast.Call]](list)
        # What each name is given, by the function that owns it. Attributes have no owner.
        self._values = defaultdict[tuple[ast.AST | None, str], list[ast.AST]](list)
        for node in self.nodes:
            if isinstance(node, ast.Call):
                self._calls[name_of(node.func)].append(node)
            for key, value in self._bindings(node):
                self._values[key].append(value)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def _owner(self, node: ast.AST) -> ast.AST | None:
        return next((each for each in self.ancestors(node) if isinstance(each, _FUNCTIONS)), None)

    def _key(self, name: ast.AST) -> tuple[ast.AST | None, str]:
        if isinstance(name, ast.Attribute):
            return None, f".{name.attr}"
        return self._owner(name), name_of(name)

    def _bindings(self, node: ast.AST) -> Iterator[tuple[tuple[ast.AST | None, str], ast.AST]]:
        match node:
            case (
                ast.Assign([target, *_], value)
                | ast.AnnAssign(target, _, ast.expr() as value)
                | ast.NamedExpr(target, value)
                | ast.withitem(value, ast.expr() as target)
            ):
                yield self._key(target), value
            case ast.Return(ast.expr() as value) if owner := self._owner(node):
                yield (None, f"{getattr(owner, 'name', '')}()"), value
            case ast.FunctionDef(_, arguments):
                for each, default in zip(
                    arguments.args[::-1], arguments.defaults[::-1], strict=False
                ):
                    yield (node, each.arg), default
            case ast.Call(ast.Attribute(_, "add_argument"), [*_, ast.Constant(str(flag))], options):
                defaults = (option.value for option in options if option.arg == "default")
                yield from (
                    ((None, "." + flag.lstrip("-").replace("-", "_")), it) for it in defaults
                )
            case ast.Call(called, values, options) if owner := self._functions.get(name_of(called)):
                names = [each.arg for each in owner.args.args if each.arg != "self"]
                yield from (((owner, name), it) for name, it in zip(names, values, strict=False))
                yield from (((owner, option.arg or ""), option.value) for option in options)

    def is_input(self, expression: ast.AST) -> bool:
        """Tell whether it gives all the input's lines, as opposed to one or a batch."""
        sources = _reachable(expression, self._sources)
        return any(name_of(node) in ("stdin", "fileinput") for node in sources)

    def _sources(self, node: ast.AST) -> list[ast.AST]:
        match node:
            case ast.Name(name):
                return self._values_of(node) or self._values.get((None, name), [])
            case ast.Attribute(value, name):
                return [value, *self._values_of(node)] if name != "readline" else []
            case ast.Call(called, [ast.Constant(0 | "/dev/stdin"), *_]):
                is_read = name_of(called).startswith(("open", "fdopen", "read_"))
                return [ast.Name("stdin")] if is_read else []
            case ast.Call(called, values):
                name, takes_all = name_of(called), values[:1]
                if name == "next" or (name == "islice" and len(values) == 2):
                    return []
                takes_all = values if name in ("map", "filter", "zip", "chain") else takes_all
                return [called, *takes_all, *self._values.get((None, f"{name}()"), [])]
            case ast.ListComp(_, [first, *_]) | ast.GeneratorExp(_, [first, *_]):
                return [first.iter]
            case ast.IfExp(_, left, right):
                return [left, right]
            case ast.BoolOp(_, values):
                return list(values)
        return []

    def _values_of(self, name: ast.Name | ast.Attribute) -> list[ast.AST]:
        """A name may be used again, so leave out what it is given later in the same function."""
        values, owner = self._values.get(self._key(name), []), self._owner(name)
        line = getattr(name, "lineno", 0)
        return [
            value
            for value in values
            if self._owner(value) is not owner or getattr(value, "lineno", 0) <= line
        ]

    def repeats(self, code: ast.AST) -> bool:
        """Tell whether it runs again and again, rather than once at the start."""
        return any(map(self._is_in_loop, _reachable(code, self._callers)))

    def _callers(self, node: ast.AST) -> list[ast.Call]:
        return self._calls.get(getattr(self._owner(node), "name", "-"), [])

    def _is_in_loop(self, node: ast.AST) -> bool:
        path = [node, *self.ancestors(node)]
        # A loop's iterable is worked out once, before its first round.
        iterables = sum(getattr(outer, "iter", None) is inner for inner, outer in pairwise(path))
        return sum(isinstance(each, _LOOPS) for each in path) > iterables

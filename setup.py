"""Compiles the kernels with Cython. All else is in pyproject.toml."""

import ast
import builtins
import os
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

DIRECTIVES = (
    "# cython: language_level=3, auto_pickle=False, binding=False\n"
    "# cython: boundscheck=False, cdivision=True, wraparound=False\n"
)
C_FLAGS = ["-O3", "-g0", "-fno-plt", "-fno-strict-aliasing"]


def spliced(module: str, included: set[str]) -> Iterator[ast.stmt]:
    """Replace imports from any `inline/` by their code, since C cannot inline across modules."""
    if module in included:
        return
    included.add(module)
    for node in ast.parse(Path(module.replace(".", "/") + ".py").read_bytes(), module).body:
        if isinstance(node, ast.ImportFrom) and ".inline." in node.module:
            yield from spliced(node.module, included)
        else:
            yield node


def check_names(body: list[ast.stmt]) -> None:
    """The files of an extension share one namespace, so a name may have only one meaning."""
    meanings = dict.fromkeys(vars(builtins), "a built-in")
    for node in body:
        match node:
            case ast.ImportFrom():
                bound = {a.asname or a.name: (node.module, a.name) for a in node.names}
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
                bound = {name: node}
            case ast.Assign([ast.Name(name)]) if name != "TYPE_CHECKING":
                bound = {name: node}
            case _:
                continue
        for name, meaning in bound.items():
            if meanings.setdefault(name, meaning) != meaning:
                sys.exit(f"{name} has two meanings in the kernels of one extension: rename one")


class ForCython(ast.NodeTransformer):
    """Puts in the value of each `NAME: Final` integer, and keeps nogil calls free of the GIL.

    A `cython.const` would be hidden from the plain Python that imports these names.
    """

    def __init__(self) -> None:
        self.constants: dict[str, int] = {}

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if ast.unparse(node.annotation) != "Final" or node.col_offset:
            return self.generic_visit(node)
        value = eval(ast.unparse(node.value), {}, self.constants)
        if type(value) is int:
            self.constants[node.target.id] = value
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if (value := self.constants.get(node.id)) is None:
            return node
        if not isinstance(node.ctx, ast.Load):
            sys.exit(f"a kernel assigns to the constant {node.id}")
        # Cython takes a literal of more than 31 bits for a Python object.
        kind = "cython.longlong" if value < 0 else "cython.ulonglong"
        text = str(value) if abs(value) < 2**31 else f"cython.cast({kind}, {value:#x})"
        return ast.parse(text, mode="eval").body

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if any(isinstance(a, ast.arg) and a.arg in self.constants for a in ast.walk(node)):
            sys.exit(f"a parameter of {node.name} hides a constant")
        # Code without the GIL raises nothing; otherwise each call would take the GIL to check.
        if "cython.nogil" in map(ast.unparse, node.decorator_list):
            node.decorator_list.append(ast.parse("cython.exceptval(check=False)", mode="eval").body)
        return self.generic_visit(node)


def extension(name: str, kernels: list[str]) -> Extension:
    included: set[str] = set()
    body = [node for kernel in kernels for node in spliced(kernel, included)]
    check_names(body)
    text = DIRECTIVES + ast.unparse(ForCython().visit(ast.Module(body, [])))
    source = Path("build/kernels", name.replace(".", "/") + ".py")
    # An untouched file is not compiled again.
    if not source.exists() or source.read_bytes() != text.encode():
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_bytes(text.encode())
    return Extension(name, [str(source)], extra_compile_args=C_FLAGS)


def extensions() -> list[Extension]:
    extension_of = runpy.run_path("aiostream_mr/extensions.py")["extension_of"]
    groups: dict[str, list[str]] = {}
    for path in sorted(Path("aiostream_mr").rglob("*_kernel.py")):
        kernel = ".".join(path.with_suffix("").parts)
        groups.setdefault(extension_of(kernel), []).append(kernel)
    return cythonize([extension(*each) for each in groups.items()], include_path=["."], quiet=True)


if __name__ == "__main__":
    if sys.byteorder != "little":
        sys.exit("aiomr needs a little-endian machine")
    setup(
        ext_modules=[] if os.environ.get("AIOMR_SKIP_KERNELS") else extensions(),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )

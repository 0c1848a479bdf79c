"""Cython's pure-Python mode as mypy should see it: with the types of an interpreted kernel."""

import builtins
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")

compiled: bool
NULL: Any
void: TypeAlias = None
bint: TypeAlias = bool
int: TypeAlias = builtins.int
uint: TypeAlias = builtins.int
uchar: TypeAlias = builtins.int
longlong: TypeAlias = builtins.int
ulonglong: TypeAlias = builtins.int
Py_ssize_t: TypeAlias = builtins.int
double: TypeAlias = float
longdouble: TypeAlias = float
p_char: TypeAlias = Any
p_uchar: TypeAlias = memoryview
p_uint: TypeAlias = memoryview
p_longlong: TypeAlias = memoryview
p_ulonglong: TypeAlias = memoryview
pp_uchar: TypeAlias = list[memoryview]

class _NoGil(AbstractContextManager[None, None]):
    def __call__(self, function: _T) -> _T: ...
    def __exit__(self, *details: object) -> None: ...

nogil: _NoGil

def cfunc(function: _T) -> _T: ...
def ccall(function: _T) -> _T: ...
def cclass(kind: _T) -> _T: ...
def final(kind: _T) -> _T: ...
def inline(function: _T) -> _T: ...
def cast(kind: type[_T], value: object) -> _T: ...
def declare(kind: type[_T], *, visibility: str) -> _T: ...
def address(value: object) -> Any: ...
def sizeof(value: object) -> builtins.int: ...

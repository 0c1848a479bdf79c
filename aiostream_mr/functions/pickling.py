"""Takes a callable out of the host, with the values that it sees there.

The user's own functions and classes are copied, so a worker need not import their modules, nor
what those import. Installed ones go by name.
"""

import dis
import hashlib
import io
import os
import pickle
import re
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from importlib.machinery import PathFinder
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeAlias

import cloudpickle  # type: ignore[import-untyped]

from aiostream_mr.errors import SettingsError
from aiostream_mr.functions import loading
from aiostream_mr.functions.process_settings import setting_calls
from aiostream_mr.references import Snapshot, home_of

# By id, the globals that cannot be pickled: the module that makes each, its name, its type, and
# those of its members that can.
Borrowed: TypeAlias = dict[int, tuple[str, str, str, "loading.Pickles"]]
DEEPEST_MEMBER = 4

_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_CACHED: Any = type(cache(len))
_registering = threading.RLock()  # cloudpickle has one list of the modules to copy from.


def snapshot_of(function: Callable[..., object], role: str, has_digest: bool = False) -> Snapshot:
    """A global that cannot be pickled is left for the worker to make, by importing its module."""
    borrowed: Borrowed = {}
    stage = list(setting_calls()), function
    while True:
        pickler = _Borrower(borrowed) if borrowed else _Pickler()
        try:
            pickled = pickler.pickled(stage)
            break
        except Exception as error:
            if not (found := _unpicklable_global(pickler.functions, borrowed)):
                raise _refusal(role, "the callable, or a value that it holds,", error) from None
            module, name, value = found
            if not (home := home_of(module)):
                raise _refusal(role, f"the variable {name}", error) from None
            borrowed[id(value)] = home, name, type(value).__name__, _pickles(_members(value))
    if not has_digest:
        return Snapshot(pickled)
    files: set[str] = set()
    return Snapshot(pickled, _Digester(borrowed, files).digest(stage), tuple(sorted(files)))


def _refusal(role: str, what: str, error: Exception) -> SettingsError:
    return SettingsError(
        f"{role}: {what} cannot be sent to a worker ({error}). Make such a value in the __init__ "
        f"of a class, and give that class as the {role}."
    )


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__.partition(".")[0] == "aiostream_mr":
        return False
    return module.__name__ == "__main__" or _is_users_file(vars(module).get("__file__") or "")


def _is_users_file(file: str) -> bool:
    return file.endswith(".py") and not _is_installed(file)


def _is_installed(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or bool(re.search("/(site|dist)-packages/", file))


def _module_of(value: object) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value
    owner = value if isinstance(value, type | FunctionType | _CACHED) else type(value)
    return sys.modules.get(getattr(owner, "__module__", None) or "")


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _unpicklable_global(
    functions: list[FunctionType], borrowed: Borrowed
) -> tuple[dict[str, Any], str, object] | None:
    """Data is blamed before code, and the innermost function's before those that call it."""
    used = [
        (function.__globals__, name, function.__globals__[name])
        for function in reversed(functions)
        for code in _codes(function.__code__)
        for name in code.co_names
        if name in function.__globals__
    ]
    for found in sorted(used, key=lambda each: isinstance(each[2], type | FunctionType | _CACHED)):
        try:
            _Borrower(borrowed).pickled(found[2])
        except Exception:
            return found
    return None


def _module_values(module: ModuleType, found: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the variables of a module, and of the user's others that it uses, by module."""
    values = found[module.__name__] = {}
    for name, value in list(vars(module).items()):
        other = _module_of(value)
        if other and _is_users(other) and other.__name__ not in (*found, "__main__"):
            _module_values(other, found)
        if not (name.startswith("__") or isinstance(value, ModuleType)):
            values[name] = value
    return found


def _members(value: object) -> dict[Any, Any]:
    """Return what a dict, or an object of the user's, holds. A library's state is its own."""
    is_plain = isinstance(value, dict | SimpleNamespace | Namespace)
    is_code = isinstance(value, type | FunctionType | ModuleType)
    is_users = not is_code and _is_users(_module_of(value))
    return loading.members_of(value) if is_plain or is_users else {}


def _pickles(values: dict[Any, Any], depth: int = DEEPEST_MEMBER) -> "loading.Pickles":
    """For what `pickle` refuses, the worker keeps what its import made, with our members in it."""
    pickles: loading.Pickles = {}
    for name, value in values.items():
        if not isinstance(name, str | int):
            continue
        try:
            needs_main = _is_from_main(value) or b"__main__" in (pickled := pickle.dumps(value))
            pickles[name] = cloudpickle.dumps(value) if needs_main else pickled
        except Exception:
            if depth and (members := _pickles(_members(value), depth - 1)):
                pickles[name] = members
    return pickles


def _is_from_main(value: object) -> bool:
    return isinstance(value, FunctionType) and value.__module__ == "__main__"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)
        self.functions: list[FunctionType] = []  # Those that it has copied.

    def pickled(self, value: object) -> bytes:
        self.dump(value)
        return self._file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, type | FunctionType | _CACHED | ModuleType):
            return NotImplemented
        module = _module_of(value)
        if module is None or not _is_users(module):
            return super().reducer_override(value)
        if isinstance(value, _CACHED):
            return loading.cached, (value.__wrapped__, value.cache_parameters())
        if value is module:
            return self.reduced_module(module)
        if isinstance(value, FunctionType):
            self.functions.append(value)
        with _registering, ExitStack() as cleanup:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
            return super().reducer_override(value)

    def reduced_module(self, module: ModuleType) -> Any:
        if module.__name__ == "__main__" or sys.modules.get(module.__name__) is not module:
            return NotImplemented
        modules = _module_values(module, {})
        pickles = {name: _pickles(values) for name, values in modules.items()}
        return loading.with_values, (module.__name__, pickles)


class _Borrower(_Pickler):
    """A class of its own, since merely having `persistent_id` costs a call for every object."""

    def __init__(self, borrowed: Borrowed) -> None:
        super().__init__()
        self._borrowed = borrowed

    def persistent_id(self, value: object) -> object:
        return self._borrowed.get(id(value))


class _Digester(_Borrower):
    """Leaves out what differs between runs: the order of sets, sharing of strings, and places.

    It also lists the files in which kept work must look for what the callable reads: its source,
    the modules that a worker would import, and the paths among its values.
    """

    def __init__(self, borrowed: Borrowed, files: set[str], open_sets: tuple[int, ...] = ()):
        super().__init__(borrowed)
        self._hash, self._files, self._open_sets = hashlib.sha256(), files, open_sets

    def digest(self, value: object) -> str:
        self._note(self.pickled(value))
        return self._hash.hexdigest()

    def persistent_id(self, value: Any) -> object:
        self._list_if_path(value)
        if found := self._borrowed.get(id(value)):
            self._note(found)
            module = sys.modules.get(found[0])
            self._files.add(getattr(module, "__file__", None) or found[0])
        elif type(value) in (str, bytes) or (
            type(value) is tuple and all(type(item) in (str, int, float) for item in value)
        ):
            self._note(value)
            for item in value if type(value) is tuple else ():
                self._list_if_path(item)
        elif type(value) in (set, frozenset):
            digest = partial(self._digest_apart, id(value))
            self._note(id(value) in self._open_sets or sorted(map(digest, value)))
        elif isinstance(value, CodeType):
            self._note(self._code_facts(value))
        else:
            return None
        return 0

    def reducer_override(self, value: Any) -> Any:
        reduced, module = super().reducer_override(value), _module_of(value)
        if reduced is NotImplemented:
            file = vars(module).get("__file__") if module and not _is_users(module) else None
            if file and re.search("/(site|dist)-packages/(?!cloudpickle/|aiostream_mr/)", file):
                self._note(os.stat(file).st_mtime_ns if os.path.exists(file) else None)
        elif isinstance(value, type):  # cloudpickle gives each class a random id.
            is_id = re.compile("[0-9a-f]{32}").fullmatch
            kept = tuple(each for each in reduced[1] if not (type(each) is str and is_id(each)))
            if reduced[2:]:  # Python 3.13 notes the line on which it starts.
                reduced[2][0].pop("__firstlineno__", None)
            return reduced[0], kept, *reduced[2:]
        return reduced

    def reduced_module(self, module: ModuleType) -> Any:
        modules = _module_values(module, {})
        self._files.update(filter(None, (vars(sys.modules[n]).get("__file__") for n in modules)))
        for name, values in modules.items():
            pickles = _pickles(values)
            kept = {key: values[key] if type(it) is bytes else it for key, it in pickles.items()}
            # Its own code is in its file.
            modules[name] = {
                key: each for key, each in kept.items() if _is_from_main(each) or not callable(each)
            }
        return tuple, ([module.__name__, modules],)

    def _digest_apart(self, owner: int, value: object) -> str:
        if type(value) in (str, bytes, int):
            self._list_if_path(value)
            return repr(value)
        return _Digester(self._borrowed, self._files, (*self._open_sets, owner)).digest(value)

    def _list_if_path(self, value: object) -> None:
        """A path from the command line is in no source. One in the launch folder counts anyway."""
        path = str(value) if isinstance(value, PurePath) else value
        if type(path) is not str or not path.startswith(("/", "../")):
            return
        if os.path.exists(path) and not _is_installed(path):
            self._files.add(path)

    def _code_facts(self, code: CodeType) -> object:
        self._list_if_path(os.path.abspath(code.co_filename))
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                self._files.update(_users_files(step.argval))
        constants = [self._digest_apart(0, each) for each in code.co_consts]
        counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        return code.co_code, code.co_exceptiontable, constants, counts, names

    def _note(self, facts: object) -> None:
        data = facts if isinstance(facts, bytes) else ascii(facts).encode()
        self._hash.update(b"%b %d " % (type(facts).__name__.encode(), len(data)))
        self._hash.update(data)


def _users_files(module: str) -> Iterator[str]:
    """Yield the files that importing a module would run, if they are the user's."""
    folders: list[str] | None = None
    for part in filter(None, module.split(".")):
        if not (spec := PathFinder.find_spec(part, folders)):
            return
        if spec.origin and _is_users_file(spec.origin):
            yield spec.origin
        folders = list(spec.submodule_search_locations or ())

"""Makes a stage in a worker, from its name or from its pickle."""

import os
import sys

from aiostream_mr.errors import SettingsError
from aiostream_mr.functions.current import BATCH_ATTRIBUTE, task
from aiostream_mr.references import FILE_MODULE, LOADING_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    Pickles: TypeAlias = dict[Any, "bytes | Pickles"]  # By name. A dict is of a value's members.

_OF_ONE_TASK = (
    *("mapreduce_map_input_", "mapreduce_task_", "map_input_"),
    *("mapred_task_", "mapred_tip_", "mapred_work_"),
)
_files: "dict[str, Any]" = {}


class Stage:
    """It is made once in a worker, and serves one task after another."""

    def __init__(self, source: tuple[str, str] | bytes) -> None:
        # A set-up that reads one task's variables would give wrong results for the next task.
        reads = dict.fromkeys((name for name in os.environ if name.startswith(_OF_ONE_TASK)), 0)
        plain = type(os.environ)

        class Watched(plain):  # type: ignore[misc, valid-type]
            def __getitem__(self, name: str) -> "Any":
                if name in reads:
                    reads[name] += 1
                return super().__getitem__(name)

        os.environ.__class__ = Watched
        try:
            found = _unpickled(source) if isinstance(source, bytes) else _named(*source)
            maker = _layers(found)[-1]
            is_class = isinstance(maker, type) and "__call__" in dir(maker)
            self.function: Callable[..., object] = found() if is_class else found
        finally:
            os.environ.__class__ = plain
        # A copy of the environment reads each variable equally often, and does not count.
        self.is_for_one_task = task._was_asked or len(set(reads.values())) > 1
        self.folder = os.getcwd()
        owners = [*_layers(self.function), self.function.__call__, found]
        self.batch_lines, self.begin_task, self.end_task = (
            next((getattr(each, name) for each in owners if name in dir(each)), None)
            for name in (BATCH_ATTRIBUTE, "begin_task", "end_task")
        )
        self._blank_at_first = _blank_members(self.function)

    def is_left_unreset(self) -> bool:
        """Tell whether totals that `end_task` has yielded would be yielded again after the next."""
        has_totals = self.end_task is not None and self.begin_task is None
        return has_totals and not self._blank_at_first <= _blank_members(self.function)


def _blank_members(owner: object) -> set[str]:
    """Return the names of the attributes that hold zero or an empty collection."""
    return {
        name
        for name, value in members_of(owner).items()
        if (isinstance(value, dict | list | set) or type(value) in (int, float)) and not value
    }


def _layers(function: "Any") -> "list[Any]":
    """Return a callable, and what it wraps if it is a partial."""
    is_partial = (type(function).__module__, type(function).__name__) == ("functools", "partial")
    return [function, *_layers(function.func)] if is_partial else [function]


def _named(home: str, name: str) -> "Any":
    found = _module(home)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise SettingsError(f"{home} has no function {name} when it is imported")
    return found


def _module(home: str) -> "Any":
    sys.argv = [home]
    os.environ[LOADING_VARIABLE] = home
    if "/" not in home:
        __import__(home)
    elif home not in _files:
        module = _files[home] = sys.modules[FILE_MODULE] = type(sys)(FILE_MODULE)
        module.__file__ = os.path.abspath(home)
        sys.path.insert(0, os.path.dirname(os.path.realpath(home)))
        with open(home, "rb") as file:
            code = compile(file.read(), module.__file__, "exec")
        exec(code, vars(module))
    os.environ.pop(LOADING_VARIABLE, None)
    return _files.get(home) or sys.modules[home]


def _unpickled(pickled: bytes) -> "Any":
    import io
    import pickle

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, pid: "tuple[str, str, str, Pickles]") -> object:
            home, name, kind, members = pid
            if type(value := getattr(_module(home), name, None)).__name__ != kind:
                raise SettingsError(
                    f"{name}, a {kind}, cannot be pickled, and importing {home} does not make it. "
                    "Make it in the __init__ of a class, and give that class as the stage"
                )
            _update(members_of(value), members)
            return value

    settings, function = Unpickler(io.BytesIO(pickled)).load()
    for call, arguments in settings:
        call(*arguments)
    return function


def with_values(name: str, values: "dict[str, Pickles]") -> object:
    """Import a module, and give it and those that it uses the values that they have in the host."""
    for home, pickles in values.items():
        _update(vars(_module(home)), pickles)
    return _module(name)


def members_of(value: object) -> "dict[Any, Any]":
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})


def _update(members: "dict[Any, Any]", pickles: "Pickles") -> None:
    import pickle

    for name, pickled in pickles.items():
        if isinstance(pickled, dict):
            _update(members_of(members.get(name)), pickled)
            continue
        try:  # An equal one stays, since other objects may know it by its identity.
            is_same = pickle.dumps(members[name]) == pickled
        except Exception:
            is_same = False
        if not is_same:
            members[name] = pickle.loads(pickled)


def cached(function: "Callable[..., object]", settings: "dict[str, Any]") -> object:
    from functools import lru_cache

    return lru_cache(**settings)(function)

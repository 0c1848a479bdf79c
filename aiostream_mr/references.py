"""A function as a job holds it: `py:module:function`, perhaps with the callable itself."""

import os
import sys

from aiostream_mr.errors import SettingsError

TYPE_CHECKING = False  # Every worker imports this module, so it leaves `typing` alone.
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

PREFIX = "py:"
ROLES = "mapper", "combiner", "reducer"
# Set while a worker loads the user's module, which must not start a job at that moment.
LOADING_VARIABLE = "AIOMR_LOADING_FUNCTION"
# A file is loaded under this name, so that its `if __name__ == "__main__":` block does not run.
FILE_MODULE = "__aiomr_main__"


class Snapshot:
    """A callable as it was when its job began."""

    def __init__(self, pickled: bytes, digest: str = "", files: tuple[str, ...] = ()) -> None:
        self.pickled = pickled
        self.digest = digest  # The same in any run with the same code and values.
        self.files = files  # Its sources, the user's modules that it imports, and paths it holds.


class Reference(str):
    """The name of a function, and what else a worker must know."""

    search_path: tuple[str, ...] = ()  # The `sys.path` of the process that held the callable.
    function: "Callable[..., object] | None" = None  # Until the job begins,
    snapshot: Snapshot | None = None  # and from then on.
    # In a chain:
    reads_typed = False  # The step before ends with a function.
    next_fields = 0  # The next step starts with a function, whose key has this many fields.


def referring(text: str, **facts: object) -> Reference:
    """Return a copy of a function's reference, with more facts."""
    reference = Reference(text)
    vars(reference).update(getattr(text, "__dict__", {}), **facts)
    return reference


def reference_to(function: "Callable[..., object]") -> Reference:
    named = getattr(function, "func", function)  # That of a partial.
    named = named if hasattr(named, "__qualname__") else type(named)
    text = f"{PREFIX}{getattr(named, '__module__', None) or 'builtins'}:{named.__qualname__}"
    return referring(text, function=function, search_path=tuple(map(os.path.abspath, sys.path)))


def home_and_name(text: str, role: str) -> tuple[str, str]:
    """A home that is a file has a slash."""
    home, _, name = text.removeprefix(PREFIX).rpartition(":")
    is_file = "/" in home or home.endswith(".py")
    dotted = name if is_file else f"{home}.{name}"
    if "\0" in text or not all(dotted.split(".")) or not name.replace(".", "_").isidentifier():
        raise SettingsError(
            f"{role}: write py:module:function or py:path/to/file.py:function, not {text!r}"
        )
    return os.path.join(".", home) if is_file else home, name


def home_of(variables: "Mapping[str, Any]") -> str | None:
    """Return the name or path by which a worker can load the module that has these globals."""
    name, file, spec = map(variables.get, ("__name__", "__file__", "__spec__"))
    if name not in ("__main__", FILE_MODULE):
        return name
    if spec and spec.name != name:  # Run by `python -m`.
        return str(spec.name)
    return os.path.abspath(file) if file and os.path.isfile(file) else None


def is_function(stage: object) -> bool:
    return isinstance(stage, str) and stage.startswith(PREFIX)

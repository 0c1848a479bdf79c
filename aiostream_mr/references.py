"""Names a function as `py:module:function`, so that another process can find it."""

import os
import sys

from aiostream_mr.errors import SettingsError

TYPE_CHECKING = False  # Every worker imports this module, so it leaves `typing` alone.
if TYPE_CHECKING:
    from collections.abc import Callable

PREFIX = "py:"
# Set while a worker loads the user's module, which must not start a job at that moment.
LOADING_VARIABLE = "AIOMR_LOADING_FUNCTION"
# A file is loaded under this name, so that its `if __name__ == "__main__":` block does not run.
FILE_MODULE = "__aiomr_main__"


class Reference(str):
    """The name of a callable, with the `sys.path` of the process that held it."""

    search_path: tuple[str, ...] = ()


def reference_to(function: "Callable[..., object]", role: str) -> Reference:
    name = getattr(function, "__qualname__", "")
    module = sys.modules.get(getattr(function, "__module__", ""))
    found: object = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if module is None or found != function:
        raise SettingsError(
            f"{role}: worker processes cannot import {name or repr(function)} by name. Define it "
            "with `def` at the top level of a module, not as a lambda, closure, partial or method."
        )
    home = module.__name__
    if home in ("__main__", FILE_MODULE):
        file = getattr(module, "__file__", None)
        if module.__spec__ and module.__spec__.name != home:  # Run by `python -m`.
            home = module.__spec__.name
        elif file and os.path.isfile(file):
            home = os.path.join(os.getcwd(), file)
        else:
            raise SettingsError(
                f"{role}: worker processes cannot import {name}, which was defined in a notebook "
                "or at a prompt. Move it to a .py file and import it from there."
            )
    reference = Reference(f"{PREFIX}{home}:{name}")
    reference.search_path = tuple(map(os.path.abspath, sys.path))
    return reference


def is_function(stage: object) -> bool:
    return isinstance(stage, str) and stage.startswith(PREFIX)

"""Kernels are compiled together, into a few extensions. Importing a kernel leads to its own."""

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def extension_of(kernel: str) -> str:
    """A job on plain text needs only the core, and a function's worker only its own."""
    area, own_areas = kernel.split(".")[1], ("aggregate", "formats", "functions", "hadoop")
    if area not in own_areas or kernel.endswith(".record_ends_kernel"):
        area = "core"
    return f"aiostream_mr._{area}"


class CompiledKernels:
    """An import hook. A kernel whose extension is not built is left to run from its source."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_kernel = name.startswith("aiostream_mr.") and name.endswith("_kernel")
        if is_kernel and PathFinder.find_spec(extension_of(name), [os.path.dirname(__file__)]):
            return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc loads slowly.
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        # Filled in place, since another thread may already hold this module.
        extension = import_module(extension_of(module.__name__))
        vars(module).update(vars(extension) | vars(module))


HOOK = CompiledKernels()
sys.meta_path.insert(0, HOOK)

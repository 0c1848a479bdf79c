"""Starts a module of this very copy of aiomr in a new interpreter, installed or not."""

import os
import sys

_START = (
    "import sys; home, module, path = sys.argv[1:4]; "
    "sys.path[:] = [home, *(path.splitlines() or sys.path)]; "
    "main = __import__(module, fromlist=['main']).main; del sys.path[0]; main(*sys.argv[4:])"
)


def python_argv(module: str, *options: str, has_our_path: bool = False) -> tuple[str, ...]:
    """Words that follow go to the module's `main`."""
    home = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    path = "\n".join(map(os.path.abspath, sys.path)) if has_our_path else ""
    return sys.executable, "-P", *options, "-c", _START, home, f"aiostream_mr.{module}", path

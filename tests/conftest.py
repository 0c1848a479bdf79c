import asyncio
import importlib.util
import os
import sys
from pathlib import Path

import pytest
import uvloop


class InterpretedKernels:
    """Finds each kernel's source ahead of its compiled twin."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name.startswith("aiostream_mr.") and name.endswith("_kernel"):
            source = Path(path[0], name.rpartition(".")[2] + ".py")
            return importlib.util.spec_from_file_location(name, source)
        return None


# `make test` runs the tests marked `kernels` a second time with this set.
if os.environ.get("INTERPRET_KERNELS"):
    sys.meta_path.insert(0, InterpretedKernels)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Make an empty folder the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def pytest_asyncio_loop_factories(config, item):
    both = {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}
    return both if "library" in item.path.parts else {"asyncio": asyncio.new_event_loop}

import asyncio
import os
import signal
import sys

import pytest
import uvloop

from aiostream_mr import extensions
from aiostream_mr.machine import usable_cores

# `make test` runs the tests marked `kernels` a second time with this set.
if os.environ.get("INTERPRET_KERNELS"):
    sys.meta_path.remove(extensions.HOOK)

# Or each of the many subprocesses would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A shell starts background jobs with Ctrl-C ignored, and our test programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Make an empty folder the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def pytest_xdist_auto_num_workers():
    """Many tests only wait."""
    return usable_cores() + 1


def pytest_asyncio_loop_factories(config, item):
    both = {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}
    return both if "library" in item.path.parts else {"asyncio": asyncio.new_event_loop}

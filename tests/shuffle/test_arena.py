"""Runs get the kind of page that the machine supplies faster."""

import ctypes
import re
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace

import pytest

from aiostream_mr.shuffle import arena

pytestmark = pytest.mark.skipif(
    not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="needs huge pages"
)


def flags_of(memory):
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    mappings = re.findall(
        r"(?ms)^(\w+)-(\w+) .*?^VmFlags:(.*?)$", Path("/proc/self/smaps").read_text()
    )
    return next(f.split() for a, b, f in mappings if int(a, 16) <= address < int(b, 16))


@pytest.mark.parametrize(
    ("huge_seconds", "small_seconds", "flag"),
    [(0.0001, 0.0006, "hg"), (0.005, 0.0006, "nh"), (0.005, 0.006, "hg")],
)
def test_small_pages_are_used_only_where_they_are_faster(
    monkeypatch, huge_seconds, small_seconds, flag
):
    clock = accumulate([0, huge_seconds, 0, small_seconds])
    monkeypatch.setattr(arena, "time", SimpleNamespace(thread_time=lambda: next(clock)))
    memory = arena.with_cheapest_pages(8 * 2**20)
    assert flag in flags_of(memory) and bytes(memory) == bytes(8 * 2**20)

import os
import subprocess
import sys
from pathlib import Path

import pytest
from binary_support import typed

pytestmark = pytest.mark.usefixtures("here")

TOOLS = """
import sys
from aiostream_mr.errors import JobError
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.hadoop.streaming.typed_tools import dumptb, loadtb
tool, *paths = sys.argv[1:]
try:
    dumptb(find_inputs(paths, ".")) if tool == "dumptb" else loadtb(*paths)
except JobError as error:
    sys.exit(str(error))
"""
PAIRS = b"".join(typed(number) + typed(("row", number / 2)) for number in range(20_000))


def tool(*words, stdin=b"", error=b""):
    command = [sys.executable, "-c", TOOLS, *words]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=60)
    assert done.returncode == bool(error) and done.stderr.startswith(error), done.stderr
    return done.stdout


def test_what_is_loaded_is_dumped_and_text_gets_offsets():
    Path("in.txt").write_text("first\nsecond")
    tool("loadtb", "new/pairs.seq", stdin=PAIRS)
    tool("loadtb", "empty.seq")
    assert b"DefaultCodec" in Path("new/pairs.seq").read_bytes()[:200]
    assert os.listdir("new") == ["pairs.seq"]
    lines = b"\4" + bytes(8) + typed("first") + b"\4" + bytes(7) + b"\6" + typed("second")
    assert tool("dumptb", "new/pairs.seq", "empty.seq", "in.txt") == PAIRS + lines


def test_an_existing_file_is_kept():
    Path("old").write_text("mine")
    tool("loadtb", "old", stdin=PAIRS, error=b"old already exists")
    tool("loadtb", "old/new", error=b"cannot write old/new")
    assert os.listdir() == ["old"] and Path("old").read_text() == "mine"


def test_bad_input_leaves_no_file():
    tool("loadtb", "new", stdin=PAIRS + typed(1), error=b"input stdin at offset %d" % len(PAIRS))
    assert not os.listdir()

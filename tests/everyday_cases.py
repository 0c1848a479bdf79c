"""Runs the cases in everyday/GROUP.toml, each of which is a table:

about     what a user expects
setup     bash that makes the input in an empty folder; everyday/helpers.sh is loaded
run       bash that uses aiomr; it must succeed
want      bash that prints the right output without aiomr
or_error  a pattern: failing with it on stderr is right too, and the only way with no `want`
parallel  the mapper must have called `started` at least twice
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("everyday")


def cases(*groups):
    return [
        pytest.param(case, id=f"{group}/{name}")
        for group in groups
        for name, case in tomllib.loads((FOLDER / f"{group}.toml").read_text()).items()
    ]


def check_case(case, top):
    assert case.keys() <= {"about", "setup", "run", "want", "or_error", "parallel"}
    (top / "work").mkdir()
    made = _bash("set -e\n" + case.get("setup", ""), top)
    assert made.returncode == 0, made.stderr
    want = _bash(case["want"], top).stdout if "want" in case else None
    assert want != b""
    (top / "starts").write_bytes(b"")

    got = _bash("set -eo pipefail\n" + case["run"], top)

    if got.returncode:
        said = got.stderr.decode(errors="replace")
        assert "or_error" in case and re.search(case["or_error"], said, re.I), said
    else:
        assert want is not None, "it should have failed"
        assert got.stdout.split(b"\n") == want.split(b"\n"), case["about"]
        assert not case.get("parallel") or (top / "starts").stat().st_size > 1
    shutil.rmtree(top / "work")  # pytest would keep these megabytes for three runs.


def _bash(script, top):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-c", f". {shlex.quote(str(FOLDER / 'helpers.sh'))}\n{script}"],
        cwd=top / "work",
        env={**os.environ, "PATH": path, "LC_ALL": "C", "OUTSIDE": str(top)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=120,
    )

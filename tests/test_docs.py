"""Every Python block in the docs runs by itself, in an empty folder."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.M | re.S)


def python_blocks():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        for number, match in enumerate(BLOCK.finditer(page.read_text()), 1):
            yield pytest.param(textwrap.dedent(match[2]), id=f"{page.name}-{number}")


@pytest.mark.parametrize("code", list(python_blocks()))
def test_a_python_block_runs(code, tmp_path):
    (tmp_path / "example.py").write_text(code)
    argv = [sys.executable, "-W", "error", "example.py"]
    done = subprocess.run(argv, cwd=tmp_path, input="", capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr

import pickle
import runpy
import subprocess
import sys
from ast import parse, unparse
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
KERNELS = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("aiostream_mr/**/*_kernel.py"))
]


@pytest.fixture(scope="module")
def build():
    return runpy.run_path(str(ROOT / "setup.py"))


def test_every_kernel_is_compiled():
    assert KERNELS and all(import_module(name).__file__.endswith(".so") for name in KERNELS)


def test_a_bare_python_unpickles_compiled_code_and_loads_one_extension():
    from aiostream_mr.formats.record_ends_kernel import count_lines

    script = f"""
import pickle, sys
sys.path.append({str(ROOT)!r})
print(type(pickle.loads({pickle.dumps(count_lines)!r})).__name__)
import aiostream_mr.process.reporter_kernel, aiostream_mr.shuffle.sort_kernel
print(*(name for name in sys.modules if name.startswith("aiostream_mr._")))
"""
    said = subprocess.check_output([sys.executable, "-I", "-S", "-c", script], text=True)
    assert said.split() == ["builtin_function_or_method", "aiostream_mr._core"]


def test_constants_are_evaluated_and_strings_are_left_alone(build):
    source = "KIB: Final = 1024\nSIZE: Final = -64 * KIB\nprint('SIZE', SIZE ** 2, it.SIZE)"
    folded = unparse(build["ForCython"]().visit(parse(source)))
    assert folded.endswith("print('SIZE', (-65536) ** 2, it.SIZE)")


@pytest.mark.parametrize("use", ["def f(SIZE): ...", "def f(): SIZE = 2"])
def test_a_constant_cannot_be_hidden(build, use):
    with pytest.raises(SystemExit, match="constant"):
        build["ForCython"]().visit(parse(f"SIZE: Final = 1\n{use}"))


@pytest.mark.parametrize("other", ["f = 1", "class f: ...", "from os import sep as f", "min = 1"])
def test_a_name_cannot_have_two_meanings(build, other):
    with pytest.raises(SystemExit, match="two meanings"):
        build["check_names"](parse(f"def f(): ...\n{other}").body)

"""Compiles every `*_kernel.py` with Cython. All else is in pyproject.toml."""

import os
import re
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = Path("aiostream_mr")
EXPANDED = Path("build/kernels")
INLINE_IMPORT = re.compile(r"^from ([\w.]+\.inline\.\w+) import (?:\([^)]*\)|.*)$", re.M)
CONSTANT = re.compile(r"^([A-Z][A-Z0-9_]*): Final = (-?\d\w*)", re.M)
NOGIL = re.compile(r"^( *)@cython\.nogil$", re.M)
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "boundscheck": False,
    "cdivision": True,
    "wraparound": False,
}


def expand(source: Path, included: set[str]) -> str:
    """Replace imports from any `inline/` by their text, since C cannot inline across modules."""

    def include(match: re.Match[str]) -> str:
        if match[1] in included:
            return ""
        included.add(match[1])
        return expand(Path(match[1].replace(".", "/") + ".py"), included)

    return INLINE_IMPORT.sub(include, source.read_text())


def fold_constants(text: str) -> str:
    """Replace each use of a `NAME: Final = 12` by its number, since Cython has no constants."""
    for name, digits in CONSTANT.findall(text):
        # Cython takes a literal of more than 31 bits for a Python object.
        number = digits if int(digits, 0) < 2**31 else f"cython.cast(U64, {digits})"
        text = re.sub(rf"\b{name}\b(?!: Final)", number, text)
    return text


def extension(kernel: Path) -> Extension:
    expanded, text = EXPANDED / kernel, fold_constants(expand(kernel, set()))
    # Code without the GIL raises nothing; otherwise each call would take the GIL to check.
    text = NOGIL.sub(r"\g<0>\n\1@cython.exceptval(check=False)", text)
    if not expanded.exists() or expanded.read_text() != text:
        expanded.parent.mkdir(parents=True, exist_ok=True)
        expanded.write_text(text)
    return Extension(
        ".".join(kernel.with_suffix("").parts),
        [str(expanded)],
        extra_compile_args=[
            "-O3",
            "-g0",
            "-fno-plt",
            "-fno-strict-aliasing",
            "-Wno-unused-function",
        ],
    )


if sys.byteorder != "little":
    sys.exit("aiomr needs a little-endian machine")

# KERNELS=sort,merge rebuilds only those, for a quick edit and run.
wanted = os.environ.get("KERNELS", "*").split(",")
kernels = sorted(path for name in wanted for path in PACKAGE.rglob(f"{name}_kernel.py"))
setup(
    ext_modules=cythonize(
        list(map(extension, kernels)), include_path=["."], compiler_directives=DIRECTIVES
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)

"""Prints what users install, pinned to the oldest versions allowed, for `make test-floors`."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
groups = [project["dependencies"], *(extras[name] for name in extras.keys() - {"bench", "dev"})]
for requirement in sorted({each for group in groups for each in group}):
    if ">=" not in requirement.partition(";")[0]:
        sys.exit(f"{requirement} has no floor in pyproject.toml")
    print(requirement.replace(">=", "==", 1))

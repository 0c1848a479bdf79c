"""Lays out a folder that serves as HADOOP_HOME."""

import os
import sys

from aiostream_mr.errors import OutputError

VERSION = "3.5.0"
PROGRAMS = ("hadoop", "hdfs", "yarn", "mapred")
ROOT = "aiomr-hdfs"
JAR = f"share/hadoop/tools/lib/hadoop-streaming-{VERSION}.jar"
_MARK = "Written by aiomr shim."
_CORE_SITE = """\
<?xml version="1.0"?>
<!-- {mark} -->
<configuration>
  <property><name>fs.defaultFS</name><value>{default}</value></property>
</configuration>
"""


def install(home: str, standalone: bool) -> None:
    """Write the shim, or bring it up to date. Files that it did not write are never replaced."""
    default = "file:///" if standalone else "hdfs://localhost"
    texts = {f"bin/{program}": _launcher(home, default, program) for program in PROGRAMS}
    texts["etc/hadoop/core-site.xml"] = _CORE_SITE.format(mark=_MARK, default=default)
    texts[JAR] = ""
    files = {os.path.join(home, name): text for name, text in texts.items()}
    try:
        for path in files:
            _require_ours(path)
        os.makedirs(os.path.join(home, ROOT), exist_ok=True)
        for path, text in files.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(os.fsencode(text))
            if text.startswith("#!"):
                os.chmod(path, 0o755)
    except OSError as error:
        raise OutputError(f"cannot write {error.filename or home}: {error.strerror}") from None


def _launcher(home: str, default: str, program: str) -> str:
    import shlex

    # -P keeps a script such as `re.py` in the user's folder from standing in for a module.
    words = [sys.executable, "-P", "-m", "aiostream_mr", "shim", "--as", program, home, default]
    return f'#!/bin/sh\n# {_MARK}\nexec {shlex.join(words)} "$@"\n'


def _require_ours(path: str) -> None:
    if os.path.isfile(path) and not os.path.islink(path):
        with open(path, "rb") as file:
            start = file.read(100)
        if not start or _MARK.encode() in start:
            return
    if os.path.lexists(path):
        raise OutputError(f"{path} exists and is not a shim's; choose another folder")

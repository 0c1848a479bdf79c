"""Where a job's own Java classes are, and which names mean one. Nothing here needs Java."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from aiostream_mr.hadoop import classes
from aiostream_mr.hadoop.settings import JAVA
from aiostream_mr.hadoop.shipping import DistributedCache

SUFFIXES = (".jar", ".zip", ".class")
_ROLES = ("mapper", "combiner", "reducer", "partitioner", "inputformat", "outputformat")


def expanded(text: str, folder: str) -> Iterator[str]:
    """Yield the entries of a Java class path, in which `lib/*` is every jar in lib."""
    for entry in filter(None, text.split(os.pathsep)):
        path = os.path.abspath(os.path.join(folder, entry))
        parent, name = os.path.split(path)
        if name != "*":
            yield path
        elif os.path.isdir(parent):
            jars = (each for each in os.listdir(parent) if each.lower().endswith(".jar"))
            yield from (os.path.join(parent, each) for each in sorted(jars))


class ClassLookup:
    """Tells built-in classes from those that need a JVM, and keeps the names of the latter."""

    def __init__(self, cache: DistributedCache, libjars: list[str], folder: str) -> None:
        shipped = (file.source for file in cache.files if file.name.endswith(SUFFIXES))
        self._paths = [*libjars, *shipped]
        self._variable, self._folder = os.environ.get("HADOOP_CLASSPATH", ""), folder
        self.java_classes: dict[str, str] = {}  # By role.

    def resolve(self, role: str, name: str) -> str:
        """Return a built-in class's canonical short name, or JAVA."""
        family, name = classes.family_of(role), name.strip()
        has_source = bool(self._paths or self._variable) or name.startswith(classes.HADOOP)
        is_shadowed = "." not in name and self.holds(name)  # The job's own may share a short name.
        is_java = is_shadowed if classes.find(family, name) else has_source
        if role not in _ROLES or not is_java:
            return classes.resolve(family, name)
        self.java_classes[role] = name
        return JAVA

    def holds(self, name: str) -> bool:
        """Tell whether a word names one of the job's classes."""
        if not re.fullmatch(r"[\w$]+(\.[\w$]+)*", name):
            return False
        paths = [*self._paths, *expanded(self._variable, self._folder)]
        return any(_holds(path, name.replace(".", "/") + ".class") for path in paths)


def _holds(path: str, file: str) -> bool:
    if os.path.basename(path) == os.path.basename(file) or os.path.isfile(os.path.join(path, file)):
        return True
    from zipfile import BadZipFile, ZipFile

    with suppress(OSError, BadZipFile), ZipFile(path) as jar:
        return file in jar.namelist()
    return False

"""Finds Java and Hadoop's jars, or says how to get them."""

import os
import re
import shutil
from collections.abc import Iterator
from importlib.util import find_spec

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.class_path import expanded

GET_JDK = "Install a JDK, such as Debian's default-jdk-headless or conda-forge's openjdk"
_HAS_MAPRED = r"hadoop-(client-api|mapreduce-client-core)\b.*"
_IN_HOME = ("common", "common/lib", "hdfs", "mapreduce", "mapreduce/lib", "yarn")
# Of Spark's 300 jars: Hadoop, its codecs, and the logging that its users' classes expect.
_IN_SPARK = r"(hadoop-client|slf4j-api|jcl-over|log4j-(1|api|core)|snappy|lz4|zstd-jni)\b.*"


def find_java() -> str:
    if home := os.environ.get("JAVA_HOME"):
        if java := shutil.which(os.path.join(home, "bin", "java")):
            return os.path.abspath(java)
        raise SettingsError(f"JAVA_HOME is {home}, which has no bin/java. Correct it, or unset it.")
    if java := shutil.which("java"):
        return os.path.abspath(java)
    raise SettingsError(
        f"Java classes need `java`, which is not on PATH. {GET_JDK}, or set JAVA_HOME."
    )


def find_javac(java: str) -> str | None:
    beside = os.path.dirname(os.path.realpath(java))
    # Java 8 keeps its runtime in a folder of the JDK.
    return shutil.which("javac", path=f"{beside}:{beside}/../../bin") or shutil.which("javac")


def hadoop_class_path(folder: str) -> list[str]:
    """Return HADOOP_CLASSPATH's entries, and then Hadoop's jars if those are not among them."""
    given = [
        path
        for path in expanded(os.environ.get("HADOOP_CLASSPATH", ""), folder)
        if os.path.isdir(path) or (os.path.isfile(path) and os.path.getsize(path))
    ]
    for jars in _candidates():
        if _named(_HAS_MAPRED, given + jars):
            return given + jars
    raise SettingsError(
        "Java classes need Hadoop's jars, which are not in HADOOP_CLASSPATH or under "
        "HADOOP_HOME. Set one of those, or get the jars with `pip install pyspark`."
    )


def _candidates() -> Iterator[list[str]]:
    yield []
    if home := os.environ.get("HADOOP_HOME"):
        share = os.path.join(home, "share", "hadoop")
        tools = _named(r"hadoop-streaming.*", list(expanded("tools/lib/*", share)))
        yield [jar for part in _IN_HOME for jar in expanded(f"{part}/*", share)] + tools
    if (spark := find_spec("pyspark")) and spark.origin:
        yield _named(_IN_SPARK, list(expanded("jars/*", os.path.dirname(spark.origin))))


def _named(pattern: str, paths: list[str]) -> list[str]:
    return [path for path in paths if re.fullmatch(pattern, os.path.basename(path))]

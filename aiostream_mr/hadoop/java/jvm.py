"""The command that starts a job's JVMs."""

import os
import shlex
from collections.abc import Mapping, Sequence

from aiostream_mr.engine.variables import OLD_NAMES
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Phase
from aiostream_mr.hadoop.properties import Properties

# Native code prints to descriptor 1 too, so the frames move to others. The variables that go
# would describe the JVM's first task for ever.
_LAUNCHER = (
    f'unset {" ".join([*OLD_NAMES, *OLD_NAMES.values()])}; exec "$@" 3<&0 4>&1 </dev/null >&2'
)
# Without its performance data, a JVM that is killed leaves nothing in /tmp.
_FLAGS = ("-XX:-UsePerfData", "-Dfile.encoding=UTF-8", "-Dslf4j.internal.verbosity=ERROR")
_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")


def java_options(properties: Properties, phase: Phase) -> list[str]:
    name = f"mapreduce.{phase}.java.opts"
    if not properties.get(name):
        name = "mapred.child.java.opts"
    try:
        return shlex.split(properties.get(name) or "")
    except ValueError:
        raise SettingsError(f"{name} has a quote that is not closed") from None


def launcher(label: str, java: str, options: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Return the command up to its class path. A JVM is reused only under the same label."""
    given = " ".join([*options, *(env.get(name, "") for name in _OPTION_VARIABLES)]).split()
    has_collector = any(word.startswith("-XX:+Use") and word.endswith("GC") for word in given)
    # There is a JVM for each core, so a collector's own threads would only compete.
    collector = [] if has_collector else ["-XX:+UseSerialGC"]
    return ["/bin/sh", "-c", _LAUNCHER, label, java, *_FLAGS, *collector, *options]


def jvm_variables(env: Mapping[str, str], libraries: str | None) -> dict[str, str]:
    """libraries is a folder in which to look for native ones."""
    variables = dict(env)
    if (env.get("LC_ALL") or env.get("LC_CTYPE") or env.get("LANG") or "C") in ("C", "POSIX"):
        variables["LC_ALL"] = "C.UTF-8"  # Or each other letter in a file's name would become `?`.
    home = env.get("HADOOP_HOME")
    folders = env.get("LD_LIBRARY_PATH"), env.get("JAVA_LIBRARY_PATH"), libraries
    if found := [*filter(None, [*folders, home and os.path.join(home, "lib", "native")])]:
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(found)
    return variables

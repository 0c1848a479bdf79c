"""Compiles the bridge once, and keeps it in the user's cache."""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from aiostream_mr.errors import ProgramError, SettingsError
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.steps import offload
from aiostream_mr.hadoop.java.installation import GET_JDK, find_javac
from aiostream_mr.process.program import output_of
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.supervision import Supervision

SOURCE = Path(__file__).with_name("Bridge.java")
_FLAGS = ("-source", "8", "-target", "8", "-nowarn", "-Xlint:none", "-proc:none")


async def compiled_bridge(
    java: str, class_path: list[str], supervision: Supervision, scratch: str
) -> str:
    """Return the bridge's jar, which is in scratch if there is no cache to trust."""
    kept = await offload(_cached_jar)
    if await offload(lambda: _is_private(kept.parent) and is_zipfile(kept)):
        return str(kept)
    if not (javac := await offload(partial(find_javac, java))):
        raise SettingsError(
            f"{java} comes with no `javac`, which is needed once to compile aiomr's bridge. "
            f"{GET_JDK}, or copy {kept.name} from the cache of a machine that has one to "
            f"{kept.parent}."
        )
    argv = (javac, *_FLAGS, "-cp", os.pathsep.join(class_path), "-d", scratch, str(SOURCE))
    compiling = output_of(
        Command("Java compiler", javac, argv), Flow.of(iter(()), supervision.stop), supervision
    )
    try:
        await compiling.into(Sink())
    except ProgramError as error:
        raise SettingsError(
            f"{javac} cannot compile aiomr's bridge with these Hadoop jars, which may need a newer "
            f"Java:\n{error.stderr_tail}"
        ) from None
    return await offload(partial(_pack, Path(scratch), kept))


def _cached_jar() -> Path:
    """It runs on any Java and any Hadoop, so only its source goes into its name."""
    home = os.environ.get("XDG_CACHE_HOME", "")
    folder = Path(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "aiomr")
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder / f"bridge-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:16]}.jar"


def _is_private(folder: Path) -> bool:
    """Whoever else could write there could have us run their code."""
    with suppress(OSError):
        status = folder.stat()
        return status.st_uid in (0, os.getuid()) and not status.st_mode & 0o022
    return False


def _pack(classes: Path, kept: Path) -> str:
    with ZipFile(made := classes / kept.name, "w") as jar:
        for path in classes.rglob("*.class"):
            jar.write(path, path.relative_to(classes))
    if _is_private(kept.parent):
        # Other jobs may be doing the same, so it appears whole. A read-only cache only costs time.
        with suppress(OSError), tempfile.TemporaryDirectory(dir=kept.parent) as draft:
            os.replace(shutil.copy(made, draft), kept)
    return str(made)

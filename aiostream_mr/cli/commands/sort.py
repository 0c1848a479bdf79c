"""`aiomr sort`."""

import os
import re
from typing import Any

from aiostream_mr import machine
from aiostream_mr.api.run import run
from aiostream_mr.blocks import MIB
from aiostream_mr.cli.commands import TROUBLE
from aiostream_mr.cli.launch import launch
from aiostream_mr.cli.terminal import say
from aiostream_mr.errors import JobError, OutputClosed, SettingsError
from aiostream_mr.job import MAX_WORKERS
from aiostream_mr.pipeline.files import described, file_on_stdin
from aiostream_mr.pipeline.protocol import job_for
from aiostream_mr.pipeline.sort_options import SortCommand, read_sort
from aiostream_mr.pipeline.step import Step
from aiostream_mr.storage.files import is_special
from aiostream_mr.version import __version__

HELP = """\
examples:
  aiomr sort -t, -k2,2n -o sorted.csv big.csv
  zcat logs/*.gz | aiomr sort -k1,1V -k2,2n | less

usage: aiomr sort [OPTION]... [FILE]...

GNU sort in the C locale, on all cores. With no FILE, or with -, it reads stdin.

order:      -b -d -f -g -h -i -M -n -R -r -V, --sort=WORD
keys:       -k POS1[,POS2], -t BYTE, -s, -u
other:      -c, -C, -m, -o FILE, -z, --files0-from=FILE, --seed=N (for -R)
resources:  -S SIZE, -T DIR, --parallel=N

Each option has its long name from GNU sort too."""
# A smaller -S is raised to this rather than refused, as in GNU sort.
LEAST_BUFFER_BYTES = MIB


def main(words: list[str]) -> int:
    try:
        try:
            command = read_sort(words)
        except ValueError as error:
            raise SettingsError(f"{error} (see `aiomr sort --help`)") from None
        return _sort(command)
    except OutputClosed:
        raise
    except JobError as error:
        say(f"aiomr sort: {error}")
        return TROUBLE


def _sort(command: SortCommand) -> int:
    options = command.options
    if "help" in options or "version" in options:
        print(HELP if "help" in options else f"aiomr {__version__}")
        return 0
    files, settings = _files(command), _resources(options)
    if "c" in options or "C" in options:
        return _check(command, files)
    if "-" in files:  # A second one has nothing left to read.
        first = files.index("-")
        files[first:] = [file_on_stdin() or "-", *(name for name in files[first:] if name != "-")]
    if "o" in options:
        settings |= _output(options["o"])
    step = Step(joins_files=False, sorting=command.sorting, writes_file="output" in settings)
    launch(run(job_for(step, inputs=files, **settings)))
    return 0


def _files(command: SortCommand) -> list[str]:
    if (source := command.options.get("files0-from")) is None:
        return command.files or ["-"]
    if command.files:
        raise SettingsError(f"extra operand {command.files[0]!r}: --files0-from names the files")
    try:
        with open(0 if source == "-" else source, "rb", closefd=source != "-") as listing:
            names = os.fsdecode(listing.read()).removesuffix("\0").split("\0")
    except OSError as error:
        raise SettingsError(f"cannot read {source}: {error.strerror}") from None
    if "" in names or "-" in names:
        raise SettingsError(f"{source} must list files, and no name may be empty or -")
    return names


def _resources(options: dict[str, str]) -> dict[str, Any]:
    settings: dict[str, Any] = {"tmp_dir": options.get("T")}
    if (workers := options.get("parallel")) is not None:
        if not re.fullmatch("0*[1-9][0-9]{0,18}", workers):
            raise SettingsError(f"--parallel must be a whole number above 0, not {workers!r}")
        settings["workers"] = min(int(workers), MAX_WORKERS)
    if (size := options.get("S")) is not None:
        if not (match := re.fullmatch("([0-9]{1,19})([%bkKmMgGtTPEZY]?)", size)):
            raise SettingsError(f"-S must be a size such as 512M or 50%, not {size!r}")
        most, unit = machine.usable_memory(), match[2].upper() or "K"
        wanted = int(match[1]) * (most // 100 if unit == "%" else 1024 ** "BKMGTPEZY".index(unit))
        settings["memory"] = max(LEAST_BUFFER_BYTES, min(wanted, most))
    return settings


def _output(path: str) -> dict[str, Any]:
    """A regular file is replaced once the new one is whole. Anything else becomes stdout."""
    is_regular = not is_special(path) and (os.path.isfile(path) or not os.path.exists(path))
    try:
        if is_regular and path and os.path.isdir(os.path.dirname(path) or "."):
            return {"output": os.path.abspath(path)}
        os.dup2(os.open(path, os.O_WRONLY | os.O_TRUNC), 1)
    except OSError as error:
        raise SettingsError(f"cannot write to {path}: {error.strerror}") from None
    return {}


def _check(command: SortCommand, files: list[str]) -> int:
    from aiostream_mr.pipeline.disorder import first_disorder

    if files[1:]:
        raise SettingsError(f"extra operand {files[1]!r}: only one file can be checked")
    if not (found := first_disorder(described(files[0]), command.sorting)):
        return 0
    if "c" in command.options:
        os.write(2, b"sort: %b:%d: disorder: %b" % (os.fsencode(files[0]), *found))
    return 1

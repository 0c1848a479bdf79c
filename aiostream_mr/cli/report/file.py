"""Where a report goes."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from aiostream_mr.errors import OutputError, SettingsError
from aiostream_mr.job import Job
from aiostream_mr.recovery.own_files import COMMAND_FILES


class ReportFile:
    """Checks its path at once, so that a long job does not end by losing its report."""

    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        self._name, self._path = name, Path(os.path.realpath(name))
        self._is_page = name.lower().endswith(".html")
        if not self._is_page and not name.lower().endswith(".json"):
            raise SettingsError(f"--report needs a name ending in .json or .html, not {name!r}")
        COMMAND_FILES.add(str(self._path))
        is_new = not os.path.exists(self._path)
        for job in jobs:
            if job.output and self._path.is_relative_to(os.path.realpath(job.resolve(job.output))):
                raise SettingsError(f"--report {name} must be outside the output folder")
            inputs = (os.path.realpath(job.resolve(path)) for path in job.input_patterns)
            if not is_new and any(fnmatchcase(str(self._path), pattern) for pattern in inputs):
                raise SettingsError(f"--report {name} would overwrite an input")
        try:
            os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666))
            if is_new:
                self._path.unlink()
        except OSError as error:
            raise SettingsError(f"cannot write --report {name}: {error.strerror}") from None

    def write(self, facts: dict[str, Any]) -> None:
        if self._is_page:
            from aiostream_mr.cli.report.page import page

            content = page(facts).encode()
        else:
            content = _json(facts)
        try:
            self._path.write_bytes(content)
        except OSError as error:
            raise OutputError(f"cannot write --report {self._name}: {error.strerror}") from None


def _json(facts: dict[str, Any]) -> bytes:
    import orjson

    # orjson's own integers stop at 64 bits.
    counters = {
        group: {name: orjson.Fragment(str(value)) for name, value in values.items()}
        for group, values in facts["counters"].items()
    }
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps({**facts, "counters": counters}, option=options)

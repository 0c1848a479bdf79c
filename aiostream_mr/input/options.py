"""The settings that decide how a job's input is read and cut."""

import os
import re
import warnings
from typing import NamedTuple

from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.codecs.registry import plain_name
from aiostream_mr.input.cutting.positions import Positions, positions_in
from aiostream_mr.job import Job
from aiostream_mr.references import PREFIX as FUNCTION_PREFIX
from aiostream_mr.storage.files import InputFile

TEXT_FORMATS = ("text", "csv", "keyvalue", "nline")


class ReadOptions(NamedTuple):
    input_format: str = "text"
    encoding: str | None = None
    delimiter: bytes | None = None
    record_start: bytes | None = None
    record_lines: int | None = None
    header: bool = False
    separator: bytes | None = None  # Of CSV, if the user has named it.
    has_mapper: bool = True
    has_reducer: bool = False
    is_map_only: bool = False
    has_split_size: bool = False
    positions: Positions | None = None  # How the mapper depends on those of its lines.

    @classmethod
    def of(cls, job: Job, folder: str) -> "ReadOptions":
        """The folder is where the mapper runs."""
        if job.input_format not in ("text", "csv"):
            from aiostream_mr.input.formats.lines import line_format

            line_format(str(job.input_format))
        if job.encoding:
            _check_encoding(job.encoding)
        return cls(
            str(job.input_format),
            job.encoding,
            os.fsencode(job.record_delimiter) if job.record_delimiter else None,
            _checked_regex(job.record_start) if job.record_start else None,
            job.record_lines,
            job.header,
            None if job.separator is None else job.field_separator,
            job.mapper is not None,
            job.reducer is not None,
            job.reducers == 0,
            isinstance(job.split_bytes, int),
            _positions(job, folder),
        )

    def for_resume(self) -> "ReadOptions":
        """Leave out what cannot change a map task's output, given its split."""
        return self._replace(has_reducer=False, has_split_size=False)

    def for_file(self, file: InputFile) -> "ReadOptions":
        """Settle the format, where the file decides that."""
        if self.input_format != "auto":
            if self.input_format == "text" and not self.delimiter and is_named_bson(file):
                raise InputError(file.name, "is BSON, not text; add --input-format bson")
            return self
        from aiostream_mr.input.formats.lines import format_shown_by

        return self._replace(input_format=format_shown_by(file))

    def reads_csv(self, name: str) -> bool:
        return self.input_format == "csv" or plain_name(name).endswith(".csv")

    @property
    def is_text(self) -> bool:
        return self.input_format.partition(":")[0] in TEXT_FORMATS

    @property
    def sorts_csv(self) -> bool:
        """Whether the input's rows go to the sorter as they are."""
        return self.input_format == "csv" and not (self.has_mapper or self.is_map_only)

    @property
    def shows_header(self) -> bool:
        """Whether the header goes on top of the output, since no program gets it."""
        return self.header and not (self.has_mapper or self.has_reducer)

    @property
    def has_lines(self) -> bool:
        return self.delimiter in (None, b"\n")

    @property
    def keeps_delimiter(self) -> bool:
        """A run of newlines passes unchanged, except to the sorter, whose records are lines."""
        if self.has_lines:
            return True
        is_newlines = re.fullmatch(rb"(\r?\n){2,}", self.delimiter or b"")
        return bool(is_newlines) and (self.has_mapper or self.is_map_only)


def is_named_bson(file: InputFile) -> bool:
    return plain_name(file.path).endswith(".bson")


def is_dump_metadata(file: InputFile) -> bool:
    """Tell the JSON files that mongodump writes beside the data."""
    return plain_name(file.path).endswith((".metadata.json", "/prelude.json"))


def _positions(job: Job, folder: str) -> Positions | None:
    mapper = job.mapper
    if mapper is None or callable(mapper) or str(mapper).startswith(FUNCTION_PREFIX):
        return None
    command = mapper if isinstance(mapper, str) else [os.fspath(word) for word in mapper]
    return positions_in(command, folder)


def _check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)  # Refuses codecs that are not for text, such as hex.
    except (LookupError, ValueError):
        raise SettingsError(f"unknown text encoding {encoding!r}") from None


def _checked_regex(text: str | bytes) -> bytes:
    pattern = os.fsencode(text)
    try:
        with warnings.catch_warnings(action="error"):  # As for `[[:digit:]]`.
            re.compile(pattern)
    except (re.error, Warning, OverflowError, RecursionError) as error:
        raise SettingsError(f"--record-start is not a Python regular expression: {error}") from None
    return pattern

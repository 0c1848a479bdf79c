"""The settings that decide how a job's input is read and cut."""

import os
import re
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from aiostream_mr.formats.codecs.registry import plain_name
from aiostream_mr.input.formats.dumps import require_pymongo
from aiostream_mr.job import Job, Program
from aiostream_mr.references import is_function

if TYPE_CHECKING:
    from aiostream_mr.input.cutting.position_rules import Positions

TEXT_FORMATS = ("text", "csv", "keyvalue", "nline")


class MapperCommand:
    """The mapper's command. Parsing it is slow, so that waits for a file large enough to cut."""

    def __init__(self, command: Program, folder: str) -> None:
        self._command = command if isinstance(command, str) else [os.fspath(w) for w in command]
        self._folder = folder

    @cached_property
    def positions(self) -> "Positions | None":
        from aiostream_mr.input.cutting.positions import positions_in

        return positions_in(self._command, self._folder)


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
    command: MapperCommand | None = None
    is_partitioned: bool = False
    codec: str | None = None  # Of a raw stream that is to be decoded, and changed in no other way.
    # How BSON's 64-bit integers are written: "relaxed", "typed", or typed only for the "output".
    bson_style: str = "relaxed"

    @classmethod
    def of(cls, job: Job, folder: str) -> "ReadOptions":
        """The folder is where the mapper runs."""
        if job.input_format.startswith("bson"):
            require_pymongo()
        mapper = None if callable(job.mapper) else job.mapper
        spec, bson_style = str(job.input_format), "output" if job.writes_bson else "relaxed"
        if spec.startswith("bson:"):
            spec, bson_style = spec.split(":")
        return cls(
            spec,
            job.encoding,
            os.fsencode(job.record_delimiter) if job.record_delimiter else None,
            os.fsencode(job.record_start) if job.record_start else None,
            job.record_lines,
            job.header,
            None if job.separator is None else job.field_separator,
            job.mapper is not None,
            job.reducer is not None,
            job.reducers == 0,
            isinstance(job.split_bytes, int),
            None if mapper is None or is_function(mapper) else MapperCommand(mapper, folder),
            job.partition_by is not None,
            bson_style=bson_style if spec in ("bson", "auto") else "relaxed",
        )

    def for_resume(self) -> "ReadOptions":
        """Leave out what cannot change a map task's output, given its split."""
        return self._replace(has_reducer=False, has_split_size=False, command=None)

    def reads_csv(self, name: str) -> bool:
        return self.input_format == "csv" or plain_name(name).endswith(".csv")

    @property
    def positions(self) -> "Positions | None":
        """How the mapper depends on the positions of its lines."""
        return self.command.positions if self.command else None

    @property
    def wraps_longs(self) -> bool:
        return self.bson_style != "relaxed"

    @property
    def is_text(self) -> bool:
        return self.input_format.partition(":")[0] in TEXT_FORMATS

    @property
    def has_fields(self) -> bool:
        """Whether the map output's fields matter: to the sorter, or to --partition-by."""
        return self.is_partitioned or not self.is_map_only

    @property
    def sorts_csv(self) -> bool:
        """Whether the input's rows go to the sorter, or to --partition-by, as they are."""
        return self.input_format == "csv" and self.has_fields and not self.has_mapper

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

"""What a job is, apart from anything that runs it."""

import os
import re
from collections.abc import AsyncIterable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from aiostream_mr.blocks import KIB
from aiostream_mr.errors import SettingsError
from aiostream_mr.references import is_function, reference_to
from aiostream_mr.urls import Url, is_mongodb, is_remote, without_file_scheme

AnyPath: TypeAlias = str | os.PathLike[str]
# A string runs under bash. A sequence is a program and its arguments, with no shell.
Program: TypeAlias = str | Sequence[AnyPath]
# A function, or the string "py:module:function", runs in a worker process.
Stage: TypeAlias = Program | Callable[..., object]
# The input itself, in pieces that may end anywhere.
Data: TypeAlias = bytes | Iterable[bytes] | AsyncIterable[bytes]

MIN_MEMORY_BYTES = 16 * KIB
MAX_REDUCERS = 100_000
MAX_WORKERS = 4096
_NEED_GROUPS = "--combiner", "--group-fields"
_ORDER_CLASHES = {
    "--aggregate": ("--reducers 0", *_NEED_GROUPS),
    "--limit": ("--reducers 0",),
    "--shuffle": ("--reducers 0", "--sort", "--aggregate", "a reducer function", *_NEED_GROUPS),
}


class Shipped(NamedTuple):
    """A file or folder that tasks find in their working folder under `name`."""

    source: str
    name: str
    unpack: bool = False


def source_of(file: AnyPath | Shipped) -> str:
    return file.source if isinstance(file, Shipped) else os.fspath(file)


@dataclass(frozen=True, kw_only=True)
class Job:
    """A map-reduce job. Each field is the `aiomr run` flag of the same name."""

    inputs: AnyPath | Sequence[AnyPath] | Data | None = None  # None is stdin.
    output: AnyPath | None = None  # None is stdout.
    mapper: Stage | None = None
    combiner: Stage | None = None
    reducer: Stage | None = None
    reducers: int | Literal["auto"] = 1

    workers: int | None = None
    memory: int | str | None = None
    tmp_dir: AnyPath | None = None
    cluster: Any = None  # A Dask scheduler's address, or a distributed.Client.

    split_size: int | str | None = "auto"  # None, or "none", keeps every file whole.
    pack_files: bool = False
    input_format: str = "text"
    header: bool = False
    record_delimiter: str | bytes | None = None
    record_start: str | bytes | None = None
    record_lines: int | None = None
    encoding: str | None = None
    output_format: str = "text"
    compress: str | None = None
    partition_by: int | None = None

    separator: str | bytes | None = None  # None is a tab, or what a CSV's first rows show.
    key_fields: int = 1
    group_fields: int | None = None
    sort: str | None = None
    shuffle: bool = False
    seed: int | None = None
    aggregate: str | None = None
    limit: int | None = None

    # These two may differ by phase, as in {"map": 3, "reduce": 0}.
    retries: int | Mapping[str, int] = 0
    speculate: bool | Mapping[str, bool] = False
    timeout: float | None = None
    ok_exit_codes: Collection[int] = ()  # Besides 0.
    skip_bad_records: int = 0
    skip_bad_files: int = 0
    resume: bool = False
    cache: AnyPath | None = None
    depends: Sequence[AnyPath] | None = None
    overwrite: bool = False
    replay: str | None = None  # A TaskFailed's `replay`, to run that task alone, to stdout.

    env: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[AnyPath | Shipped] = ()
    # The launch folder: where tasks run, and what relative paths start from.
    folder: AnyPath = field(default_factory=os.getcwd)
    # Makes the `RecordProtocol` of a front end whose records are not plain lines.
    protocol: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        for role in ("mapper", "combiner", "reducer"):
            if callable(stage := getattr(self, role)):
                object.__setattr__(self, role, reference_to(stage, role))
        if self.output is not None and is_remote(self.output):
            object.__setattr__(self, "output", Url(os.fspath(self.output)))
        if self.reducers != "auto":
            require_count("--reducers", self.reducers, 0, MAX_REDUCERS)
        if self.workers is not None:
            require_count("--workers", self.workers, 1, MAX_WORKERS)
        require_count("--key-fields", self.key_fields, 1, 10**6)
        if self.group_fields is not None:
            require_count("--group-fields", self.group_fields, 1, 10**6)
        for phase in ("map", "reduce"):
            require_count("--retries", in_phase(self.retries, phase), 0, 10**6)
        require_count("--skip-bad-records", self.skip_bad_records, 0, 2**63)
        require_count("--skip-bad-files", self.skip_bad_files, 0, 2**63)
        if self.limit is not None:
            require_count("--limit", self.limit, 1, 2**62)
        if self.seed is not None:
            require_count("--seed", self.seed, 0, 2**64 - 1)
        if self.partition_by is not None:
            require_count("--partition-by", self.partition_by, 1, 16)
        if self.record_lines is not None:
            require_count("--record-lines", self.record_lines, 1, 2**62)
        for status in self.ok_exit_codes:
            require_count("each of --ok-exit-codes", status, 0, 255)
        if self.timeout is not None and not (
            isinstance(self.timeout, int | float) and self.timeout > 0
        ):
            raise SettingsError(
                f"--timeout must be a number of seconds above 0, not {self.timeout!r}"
            )
        if (self.memory_bytes or MIN_MEMORY_BYTES) < MIN_MEMORY_BYTES:
            raise SettingsError(f"--memory {self.memory} is too small: write a size like 512M")
        _ = self.split_bytes
        if problem := self._contradiction():
            raise SettingsError(problem)

    def _contradiction(self) -> str | None:
        if self.header and self.pack_files:
            return (
                "--header cannot be used with --pack-files, since one task would get many headers"
            )
        if self.input_format != "text" and (flag := self._flag_unfit_for_format()):
            return f"{flag} cannot be used with --input-format {self.input_format}"
        if self.reducers == 0 and (self.reducer is not None or self.combiner is not None):
            return "--reducers 0 runs mappers only, so it takes no --reducer or --combiner"
        if clash := self._clash_of_order():
            return "{} cannot be used with {}".format(*clash)
        if self.separator in ("", b"") or b"\n" in self.field_separator:
            return "--separator must not be empty or hold a newline"
        if self.input_format == "csv" and len(self.field_separator) != 1:
            return "the --separator of CSV must be one byte"
        record_flags = self.record_delimiter, self.record_start, self.record_lines
        if sum(flag is not None for flag in record_flags) > 1:
            return "give only one of --record-delimiter, --record-start and --record-lines"
        if self.record_start is not None and not self.record_start:
            return "--record-start must not be empty"
        if self.record_delimiter is not None and not self.record_delimiter:
            return "--record-delimiter must not be empty"
        if self.output is not None and not os.fspath(self.output):
            return "--output must not be empty"
        if self.overwrite and self.has_remote_output and not self.writes_collection:
            return f"--overwrite cannot replace a remote output safely; remove {self.output} first"
        if self.resume and any(is_remote(source_of(file)) for file in self.files):
            return "--resume cannot watch a remote shipped file for changes; ship a local copy"
        if isinstance(self.inputs, str | list | tuple) and not self.inputs:
            return "the job has no inputs"
        for name, value in self.env.items():
            if not (isinstance(value, str) and name and "=" not in name):
                return f"--env needs a name and a text value, not {name!r} and {value!r}"
        return None

    def _clash_of_order(self) -> tuple[str, str] | None:
        given = {
            "--aggregate": self.aggregate is not None,
            "--combiner": self.combiner is not None,
            "--group-fields": self.group_fields is not None,
            "--limit": self.limit is not None,
            "--reducers 0": self.reducers == 0,
            "--shuffle": self.shuffle,
            "--sort": self.sort is not None,
            "a reducer function": is_function(self.reducer),
        }
        pairs = ((flag, other) for flag, others in _ORDER_CLASHES.items() for other in others)
        return next((pair for pair in pairs if given[pair[0]] and given[pair[1]]), None)

    def _flag_unfit_for_format(self) -> str | None:
        name = str(self.input_format).partition(":")[0]
        given = {
            "--header": self.header and name != "csv",
            "--record-delimiter": self.record_delimiter,
            "--record-start": self.record_start,
            "--record-lines": self.record_lines,
            "--encoding": self.encoding and name not in ("csv", "xml"),
            "--pack-files": self.pack_files and name in ("nline", "raw"),
            "--split-size": (name == "nline" and self.split_size != "auto")
            or (name == "raw" and isinstance(self.split_bytes, int)),
            "--skip-bad-records": self.skip_bad_records and name == "raw",
        }
        return next((flag for flag, value in given.items() if value), None)

    @property
    def field_separator(self) -> bytes:
        """Empty stands for `blank`, which is sort's rule: a field starts with its blanks."""
        separator = b"\t" if self.separator is None else os.fsencode(self.separator)
        return b"" if separator == b"blank" else separator

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory is None else parse_size("--memory", self.memory)

    @property
    def split_bytes(self) -> int | Literal["auto"] | None:
        if self.split_size is None or self.split_size == "none":
            return None
        return "auto" if self.split_size == "auto" else parse_size("--split-size", self.split_size)

    @property
    def input_patterns(self) -> list[str]:
        """The paths and globs to read, of which there are none if the job has `data`."""
        inputs = "/dev/stdin" if self.inputs is None else self.inputs
        items = inputs if isinstance(inputs, list | tuple) else [inputs]
        paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
        return paths if len(paths) == len(items) else []

    @property
    def data(self) -> Iterable[object] | AsyncIterable[object] | None:
        if self.input_patterns:
            return None
        if isinstance(self.inputs, bytes | bytearray | memoryview):
            return [self.inputs]
        if not isinstance(self.inputs, Iterable | AsyncIterable):
            raise SettingsError(f"inputs must be paths or bytes, not {type(self.inputs).__name__}")
        return self.inputs

    @property
    def tmp_path(self) -> str | None:
        return None if self.tmp_dir is None else self.resolve(self.tmp_dir)

    @property
    def reads_files(self) -> bool:
        return self.inputs is not None and self.data is None

    @property
    def has_remote_output(self) -> bool:
        return isinstance(self.output, Url)

    @property
    def writes_collection(self) -> bool:
        return is_mongodb(os.fspath(self.output or ""))

    @property
    def writes_bson(self) -> bool:
        return self.output_format == "bson" or self.writes_collection

    @property
    def may_repeat_tasks(self) -> bool:
        return bool(self.skip_bad_records) or any(
            in_phase(setting, phase)
            for setting in (self.retries, self.speculate)
            for phase in ("map", "reduce")
        )

    @property
    def may_read_twice(self) -> bool:
        return self.may_repeat_tasks or self.resume

    def resolve(self, path: AnyPath) -> str:
        return os.path.join(os.path.abspath(self.folder), without_file_scheme(path))


def in_phase(setting: int | Mapping[str, int], phase: str) -> int:
    return setting.get(phase, 0) if isinstance(setting, Mapping) else setting


def require_count(flag: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise SettingsError(f"{flag} must be a whole number from {least} to {most}, not {value!r}")


def parse_size(flag: str, size: int | str) -> int:
    """Read a number of bytes, or a size such as 64M, 1.5G or 512KiB. Units are powers of 1,024."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([kmgt])i?)?b?", str(size).strip().lower())
    count = int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")) if match else 0
    if count < 1:
        raise SettingsError(f"{flag} must be a size such as 64M or 2G, not {size!r}")
    return count

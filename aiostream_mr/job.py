"""What a job is, apart from anything that runs it."""

import os
from collections.abc import AsyncIterable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from aiostream_mr.job_checks import MAX_REDUCERS as MAX_REDUCERS
from aiostream_mr.job_checks import MAX_WORKERS as MAX_WORKERS
from aiostream_mr.job_checks import MIN_MEMORY_BYTES as MIN_MEMORY_BYTES
from aiostream_mr.job_checks import check_job
from aiostream_mr.job_checks import parse_size as parse_size
from aiostream_mr.job_checks import require_count as require_count
from aiostream_mr.references import ROLES, reference_to
from aiostream_mr.urls import Url, is_mongodb, is_remote, without_file_scheme

AnyPath: TypeAlias = str | os.PathLike[str]
# A string runs under bash. A sequence is a program and its arguments, with no shell.
Program: TypeAlias = str | Sequence[AnyPath]
# A callable, or the string "py:module:function", runs in a worker process.
Stage: TypeAlias = Program | Callable[..., object]
# The input itself, in pieces that may end anywhere.
Data: TypeAlias = bytes | Iterable[bytes] | AsyncIterable[bytes]


class Shipped(NamedTuple):
    """A file or folder that tasks find in their working folder under `name`."""

    source: str
    name: str
    unpack: bool = False


def source_of(file: AnyPath | Shipped) -> str:
    return file.source if isinstance(file, Shipped) else os.fspath(file)


@dataclass(frozen=True, kw_only=True)
class Job:
    """A map-reduce job. Most fields are the `aiomr run` flag of the same name."""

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
        if isinstance(self.output, str | os.PathLike) and is_remote(self.output):
            object.__setattr__(self, "output", Url(os.fspath(self.output)))
        callables = {role: stage for role in ROLES if callable(stage := getattr(self, role))}
        for role, function in callables.items():
            object.__setattr__(self, role, reference_to(function))
        check_job(self, callables)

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
        return cast(Iterable[object] | AsyncIterable[object], self.inputs)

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
    def grouping_fields(self) -> int:
        return self.group_fields or self.key_fields

    @property
    def keeps_work(self) -> bool:
        return self.resume or self.cache is not None

    @property
    def may_read_twice(self) -> bool:
        return self.may_repeat_tasks or self.keeps_work

    def resolve(self, path: AnyPath) -> str:
        return os.path.join(os.path.abspath(self.folder), without_file_scheme(path))


def in_phase(setting: int | Mapping[str, int], phase: str) -> int:
    return setting.get(phase, 0) if isinstance(setting, Mapping) else setting

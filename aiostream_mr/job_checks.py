"""Refuses a Job that cannot work, as it is made. What a value needs is imported only for it."""

import os
import re
import warnings
from collections.abc import AsyncIterable, Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from aiostream_mr.blocks import KIB
from aiostream_mr.errors import SettingsError
from aiostream_mr.references import ROLES, Reference, home_and_name, is_function
from aiostream_mr.urls import is_remote, redacted

MIN_MEMORY_BYTES = 16 * KIB
MAX_REDUCERS = 100_000
MAX_WORKERS = 4096
_NEED_GROUPS = "--combiner", "--group-fields"
_ORDER_CLASHES = {
    "--aggregate": ("--reducers 0", *_NEED_GROUPS),
    "--limit": ("--reducers 0",),
    "--shuffle": ("--reducers 0", "--sort", "--aggregate", "a reducer function", *_NEED_GROUPS),
}
_COUNTS = {
    "workers": (1, MAX_WORKERS),
    "key_fields": (1, 10**6),
    "group_fields": (1, 10**6),
    "skip_bad_records": (0, 2**63),
    "skip_bad_files": (0, 2**63),
    "limit": (1, 2**62),
    "seed": (0, 2**64 - 1),
    "partition_by": (1, 16),
    "record_lines": (1, 2**62),
}
_INPUT_FORMATS = (
    r"(?s)text|csv|raw|bson(:relaxed|:typed)?|sequence|typedbytes|auto"
    r"|keyvalue(:.+)?|nline:[1-9][0-9]{0,17}|xml:([\w:.-]+|[^,]+,[^,]+)"
)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and "\0" not in os.fsdecode(value)


def _is_paths(value: object) -> bool:
    is_list = isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
    return is_list and all(map(_is_path, _sources(value)))


def _sources(files: Any) -> list[Any]:
    return [getattr(file, "source", file) for file in files]


def _is_inputs(value: object) -> bool:
    if isinstance(value, list | tuple):
        is_data = all(isinstance(each, bytes | bytearray | memoryview) for each in value)
        return is_data or _is_paths(value)
    if isinstance(value, str | os.PathLike):
        return _is_path(value)
    return isinstance(value, Iterable | AsyncIterable) and not isinstance(value, Mapping)


def _is_stage(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, Sequence) and _is_paths(value))


def _is_switch(value: object) -> bool:
    return isinstance(value, int) and value in (0, 1)


def _is_a(*kinds: type) -> Callable[[object], bool]:
    return lambda value: isinstance(value, kinds)


_KINDS = {
    "inputs": (_is_inputs, "paths, or bytes"),
    "output tmp_dir cache folder": (_is_path, "a path"),
    "files depends": (_is_paths, "a list of paths"),
    "mapper combiner reducer": (_is_stage, "a command, a list of its words, or a callable"),
    "pack_files header shuffle resume overwrite": (_is_switch, "True or False"),
    "input_format output_format encoding compress sort aggregate replay": (_is_a(str), "a str"),
    "separator record_delimiter record_start": (_is_a(str, bytes), "a str or bytes"),
    "ok_exit_codes": (_is_a(list, tuple, set, frozenset, range), "a list of numbers"),
    "env": (_is_a(Mapping), "a mapping of names to values"),
    "cluster": (lambda it: isinstance(it, str) or hasattr(it, "scheduler"), "an address or Client"),
    "protocol": (callable, "a callable"),
}


def check_job(job: Any, callables: Mapping[str, Callable[..., object]]) -> None:
    """The checks word their errors with flags, which the library's callers see as fields."""
    try:
        _check_kinds(job)
        _check_numbers(job)
        _check_words(job)
        if problem := _contradiction(job):
            raise SettingsError(problem)
    except SettingsError as error:
        if SettingsError.names_flags:
            raise
        fields = {_flag(name): name for name in job.__dataclass_fields__}
        text = re.sub(r"(?<![\w'-])--[a-z][a-z-]+", lambda m: fields.get(m[0], m[0]), str(error))
        raise SettingsError(text.replace("reducers 0", "reducers=0")) from None
    for role, function in callables.items():
        from aiostream_mr.functions.pickling import snapshot_of

        snapshot_of(function, role)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _is_left_out(job: Any, name: str) -> bool:
    return getattr(job, name) is None and job.__dataclass_fields__[name].default is None


def _check_kinds(job: Any) -> None:
    for names, (is_right, kind) in _KINDS.items():
        for name in names.split():
            if not (_is_left_out(job, name) or is_right(value := getattr(job, name))):
                shown = redacted(repr(value))[:80]
                raise SettingsError(f"{_flag(name)} must be {kind}, not {shown}")


def _check_numbers(job: Any) -> None:
    for name, limits in _COUNTS.items():
        if not _is_left_out(job, name):
            require_count(_flag(name), getattr(job, name), *limits)
    if job.reducers != "auto":
        require_count("--reducers", job.reducers, 0, MAX_REDUCERS)
    for count in _by_phase("--retries", job.retries):
        require_count("--retries", count, 0, 10**6)
    if not all(map(_is_switch, _by_phase("--speculate", job.speculate))):
        raise SettingsError(f"--speculate must be True or False, not {job.speculate!r}")
    for status in job.ok_exit_codes:
        require_count("each of --ok-exit-codes", status, 0, 255)
    is_seconds = isinstance(job.timeout, int | float) and not isinstance(job.timeout, bool)
    if job.timeout is not None and not (is_seconds and job.timeout > 0):
        raise SettingsError(f"--timeout must be a number of seconds above 0, not {job.timeout!r}")
    if (job.memory_bytes or MIN_MEMORY_BYTES) < MIN_MEMORY_BYTES:
        raise SettingsError(f"--memory {job.memory} is too small: write a size like 512M")
    _ = job.split_bytes


def _by_phase(flag: str, setting: object) -> Iterable[object]:
    if not isinstance(setting, Mapping):
        return [setting]
    for phase in setting.keys() - {"map", "reduce"}:
        raise SettingsError(f"the phases of {flag} are 'map' and 'reduce', not {phase!r}")
    return setting.values()


def _check_words(job: Any) -> None:
    for role in ROLES:
        stage = getattr(job, role)
        if stage is not None and not (stage.strip() if isinstance(stage, str) else stage):
            raise SettingsError(f"{role}: the command is empty")
        if is_function(stage) and not isinstance(stage, Reference):
            home_and_name(stage, role)
    if job.input_format != "text" and not re.fullmatch(_INPUT_FORMATS, job.input_format):
        raise SettingsError(
            "--input-format must be text, csv, raw, bson[:relaxed|:typed], sequence, typedbytes, "
            f"auto, keyvalue[:SEP], nline:N, xml:TAG or xml:BEGIN,END, not {job.input_format!r}"
        )
    if job.output_format not in ("text", "bson"):
        raise SettingsError(f"--output-format must be text or bson, not {job.output_format!r}")
    if job.encoding:
        try:
            "".encode(job.encoding)  # Refuses codecs that are not for text, such as hex.
        except (LookupError, ValueError):
            raise SettingsError(f"unknown text encoding {job.encoding!r}") from None
    if job.record_start:
        try:
            with warnings.catch_warnings(action="error"):  # As for `[[:digit:]]`.
                re.compile(os.fsencode(job.record_start))
        except (re.error, Warning, OverflowError, RecursionError) as error:
            problem = f"--record-start is not a Python regular expression: {error}"
            raise SettingsError(problem) from None
    if job.compress is not None:
        from aiostream_mr.formats.codecs.registry import codec_named

        codec_named(job.compress)
    if job.sort is not None:
        from aiostream_mr.shuffle.order.sort_keys import parse_sort

        parse_sort(job.sort)
    if job.aggregate is not None:
        from aiostream_mr.aggregate.columns import parse_columns

        parse_columns(job.aggregate)


def _contradiction(job: Any) -> str | None:
    if job.header and job.pack_files:
        return "--header cannot be used with --pack-files, since one task would get many headers"
    if job.input_format != "text" and (flag := _flag_unfit_for_format(job)):
        return f"{flag} cannot be used with --input-format {job.input_format}"
    if job.reducers == 0 and (job.reducer is not None or job.combiner is not None):
        return "--reducers 0 runs mappers only, so it takes no --reducer or --combiner"
    if clash := _clash_of_order(job):
        return "{} cannot be used with {}".format(*clash)
    if job.separator in ("", b"") or b"\n" in job.field_separator:
        return "--separator must not be empty or hold a newline"
    if job.input_format == "csv" and len(job.field_separator) != 1:
        return "the --separator of CSV must be one byte"
    record_flags = job.record_delimiter, job.record_start, job.record_lines
    if sum(flag is not None for flag in record_flags) > 1:
        return "give only one of --record-delimiter, --record-start and --record-lines"
    if job.record_start is not None and not job.record_start:
        return "--record-start must not be empty"
    if job.record_delimiter is not None and not job.record_delimiter:
        return "--record-delimiter must not be empty"
    for name in ("output", "cache"):
        if (path := getattr(job, name)) is not None and not os.fspath(path):
            return f"--{name} must not be empty"
    if job.overwrite and job.has_remote_output and not job.writes_collection:
        return f"--overwrite cannot replace a remote output safely; remove {job.output} first"
    if job.keeps_work and any(map(is_remote, _sources(job.files))):
        return "--resume and --cache cannot watch a remote shipped file; ship a local copy"
    if isinstance(job.inputs, str | list | tuple) and not job.inputs:
        return "the job has no inputs"
    for name, value in job.env.items():
        if not (isinstance(value, str) and isinstance(name, str) and name and "=" not in name):
            return f"--env needs a name and a text value, not {name!r} and {value!r}"
    return None


def _clash_of_order(job: Any) -> tuple[str, str] | None:
    given = {
        "--aggregate": job.aggregate is not None,
        "--combiner": job.combiner is not None,
        "--group-fields": job.group_fields is not None,
        "--limit": job.limit is not None,
        "--reducers 0": job.reducers == 0,
        "--shuffle": job.shuffle,
        "--sort": job.sort is not None,
        "a reducer function": is_function(job.reducer),
    }
    pairs = ((flag, other) for flag, others in _ORDER_CLASHES.items() for other in others)
    return next((pair for pair in pairs if given[pair[0]] and given[pair[1]]), None)


def _flag_unfit_for_format(job: Any) -> str | None:
    name = str(job.input_format).partition(":")[0]
    given = {
        "--header": job.header and name != "csv",
        "--record-delimiter": job.record_delimiter,
        "--record-start": job.record_start,
        "--record-lines": job.record_lines,
        "--encoding": job.encoding and name not in ("csv", "xml"),
        "--pack-files": job.pack_files and name in ("nline", "raw"),
        "--split-size": (name == "nline" and job.split_size != "auto")
        or (name == "raw" and isinstance(job.split_bytes, int)),
        "--skip-bad-records": job.skip_bad_records and name == "raw",
    }
    return next((flag for flag, value in given.items() if value), None)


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

"""Readies the Python functions of a job, or of a chain, as it begins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from aiostream_mr.job import Job
from aiostream_mr.references import ROLES, is_function, referring


def with_functions_ready(steps: Sequence[Job]) -> list[Job]:
    has_digest = any(step.keeps_work for step in steps)
    ready = [_with_snapshots(step, has_digest) for step in steps]
    for at in range(1, len(ready)):
        ready[at - 1 : at + 1] = _keeping_types(ready[at - 1], ready[at])
    return ready


def _with_snapshots(job: Job, has_digest: bool) -> Job:
    """A callable sees the values of this moment, as it would if the host called it now."""
    for role in ROLES:
        if (function := getattr(getattr(job, role), "function", None)) is not None:
            from aiostream_mr.functions.pickling import snapshot_of

            job = _with(job, role, function=None, snapshot=snapshot_of(function, role, has_digest))
    return job


def _keeping_types(writer: Job, reader: Job) -> tuple[Job, Job]:
    """Let pairs keep their types, if nothing but the next step's function will see the parts."""
    last = next((role for role in reversed(ROLES) if getattr(writer, role) is not None), "mapper")
    first = next((role for role in ROLES if getattr(reader, role) is not None), "mapper")
    if not (is_function(getattr(writer, last)) and is_function(getattr(reader, first))):
        return writer, reader
    needs_text = (
        first == "mapper",
        writer.output is not None or reader.inputs is not None,
        writer.field_separator != reader.field_separator,
        writer.partition_by or writer.output_format != "text" or writer.input_format == "csv",
        writer.aggregate and last != "reducer",
        reader.aggregate or reader.input_format != "text" or reader.header or reader.encoding,
        reader.record_delimiter,
    )
    if any(needs_text):
        return writer, reader
    fields = reader.grouping_fields
    return _with(writer, last, next_fields=fields), _with(reader, first, reads_typed=True)


def _with(job: Job, role: str, **facts: object) -> Job:
    changes: dict[str, Any] = {role: referring(getattr(job, role), **facts)}
    return replace(job, **changes)

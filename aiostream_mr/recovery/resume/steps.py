"""Keeps the finished steps of a chain, so that running it again skips those that are unchanged."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from aiostream_mr.engine.context import JobContext
from aiostream_mr.events import Result, Timings
from aiostream_mr.flow.steps import offload
from aiostream_mr.job import Job
from aiostream_mr.recovery.resume.fingerprint import Fingerprints, input_version
from aiostream_mr.recovery.resume.roles import Roles
from aiostream_mr.recovery.resume.state import RECORD, State, digest, state_path
from aiostream_mr.recovery.resume.tree import stamp
from aiostream_mr.storage.scratch import Scratch

COUNTS = ("counters", "map_tasks", "reduce_tasks", "spills", "spilled_bytes", "extra_merges")


class KeptSteps:
    """For each step but the last in turn, `recall` it and `keep` it."""

    def __init__(self, first: Job, last: Job, scratch: Scratch) -> None:
        self.state = State(state_path(replace(last, inputs=first.inputs), scratch, "chain"))
        # Each run of a step has a random token, since it need not write the same twice.
        self._token = ""
        self._key: str | None = None  # Of the step that is running, if that can be kept.
        self._was_skipped = False

    def output_of(self, number: int) -> str:
        return os.path.realpath(self.state.folder(f"output-{number}"))

    async def wrote(self, number: int, folder: str) -> bool:
        """Tell whether folder holds the parts that this step left there."""
        return await self._facts(number, folder) is not None

    async def recall(
        self,
        number: int,
        job: Job,
        context: JobContext,
        roles: Roles,
        notice: Callable[[str], None],
    ) -> Result | None:
        assert job.output is not None
        self._fingerprints = Fingerprints(context, self.state, f"{RECORD}-{number}")
        await self._fingerprints.take(roles, notice)
        await offload(partial(self._sum_up, job, context))
        folder = os.path.realpath(job.resolve(job.output))
        facts = await self._facts(number, folder)
        self._was_skipped = bool(facts and self._key and facts["key"] == self._key)
        if not self._was_skipped:
            return None
        self._token = facts["token"]
        parts = [Path(folder, name) for name in facts["parts"]]
        return Result(parts=parts, timings=Timings(0.0, 0.0, 0.0), **facts["counts"])

    async def keep(self, number: int, folder: str, result: Result) -> None:
        await self._fingerprints.confirm()
        if self._was_skipped:
            return
        self._token, name = os.urandom(16).hex(), f"step-{number}"
        real = os.path.realpath(folder)  # If the output is one file, its part is ".".
        facts = {
            "key": self._key,
            "token": self._token,
            "parts": {os.path.relpath(part, real): stamp(part) for part in result.parts},
            "folder": stamp(folder),
            "counts": {count: getattr(result, count) for count in COUNTS},
        }
        await self.state.publish(name, name, folder, facts)

    async def _facts(self, number: int, folder: str) -> Any:
        facts = await self.state.facts(f"step-{number}", folder)
        if facts is None:
            return None
        stamps = {**facts["parts"], ".": facts["folder"]}
        is_intact = all(then and stamp(Path(folder, name)) == then for name, then in stamps.items())
        return facts if is_intact else None

    def _sum_up(self, job: Job, context: JobContext) -> None:
        files = context.protocol.input_files()
        inputs = [(file.path, input_version(file)) for file in files]
        settings = job.split_bytes, job.pack_files, job.skip_bad_records, job.skip_bad_files
        phases = [each.digest for each in self._fingerprints.phases.values()]
        self._key = digest(self._token, settings, job.partition_by, phases, inputs)
        if any(file.size is None for file in files):  # Nothing tells what a pipe will bring.
            self._key = None

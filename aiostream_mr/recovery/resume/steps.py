"""Keeps the finished steps of a chain, so that running it again skips those that are unchanged."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.protocol import RecordProtocol
from aiostream_mr.events import Result, Timings
from aiostream_mr.flow.steps import offload
from aiostream_mr.job import Job
from aiostream_mr.recovery.resume.fingerprint import (
    Fingerprint,
    dependencies,
    fingerprints,
    input_version,
    stamp,
)
from aiostream_mr.recovery.resume.state import State, digest, state_path
from aiostream_mr.storage.scratch import Scratch
from aiostream_mr.workspace.folder import Workspace

COUNTS = ("counters", "map_tasks", "reduce_tasks", "spills", "spilled_bytes", "extra_merges")


class KeptSteps:
    """Introduce every step. Then, for each but the last in turn, `recall` it and `keep` it."""

    def __init__(self, first: Job, last: Job, scratch: Scratch) -> None:
        self.state = State(state_path(replace(last, inputs=first.inputs), scratch, "chain"))
        self._named: dict[int, set[Path]] = {}
        # Each run of a step has a random token, since it need not write the same twice.
        self._token = ""
        self._key: str | None = None  # Of the step that is running, if that can be kept.
        self._watched: list[Fingerprint] = []
        self._was_skipped = False

    def introduce(
        self, number: int, job: Job, protocol: RecordProtocol, workspace: Workspace
    ) -> None:
        """Note a step's scripts, so that editing them does not disturb their neighbours' steps."""
        by_phase = dependencies(job, protocol, workspace)
        self._named[number] = {path for uses in by_phase.values() for path in uses.named}

    def output_of(self, number: int) -> str:
        return os.path.realpath(self.state.folder(f"output-{number}"))

    async def wrote(self, number: int, folder: str) -> bool:
        """Tell whether folder holds the parts that this step left there."""
        return await self._facts(number, folder) is not None

    async def recall(self, number: int, job: Job, context: JobContext) -> Result | None:
        assert job.output is not None
        await offload(partial(self._sum_up, number, job, context.protocol, context.workspace))
        folder = os.path.realpath(job.resolve(job.output))
        facts = await self._facts(number, folder)
        self._was_skipped = bool(facts and self._key and facts["key"] == self._key)
        if not self._was_skipped:
            return None
        self._token = facts["token"]
        parts = [Path(folder, name) for name in facts["parts"]]
        return Result(parts=parts, timings=Timings(0.0, 0.0, 0.0), **facts["counts"])

    async def keep(self, number: int, folder: str, result: Result) -> None:
        if self._was_skipped:
            return
        self._token, name = os.urandom(16).hex(), f"step-{number}"
        is_sound = all(fingerprint.still_holds() for fingerprint in self._watched)
        real = os.path.realpath(folder)  # If the output is one file, its part is ".".
        facts = {
            "key": self._key if is_sound else None,
            "token": self._token,
            "parts": {os.path.relpath(part, real): stamp(part) for part in result.parts},
            "folder": stamp(folder),
            "counts": {count: getattr(result, count) for count in COUNTS},
        }
        with self.state.errors():
            await self.state.publish(name, name, folder, facts)

    async def _facts(self, number: int, folder: str) -> Any:
        facts = await self.state.facts(f"step-{number}", folder)
        if facts is None:
            return None
        stamps = {**facts["parts"], ".": facts["folder"]}
        is_intact = all(
            then and stamp(Path(folder, name)) == tuple(then) for name, then in stamps.items()
        )
        return facts if is_intact else None

    def _sum_up(
        self, number: int, job: Job, protocol: RecordProtocol, workspace: Workspace
    ) -> None:
        others = {path for step, named in self._named.items() if step != number for path in named}
        # The step itself gives the notices, when it runs.
        phases = fingerprints(job, protocol, workspace, lambda text: None, others).values()
        files = protocol.input_files()
        stamps = {Path(file.path): stamp(file.path) for file in files if not file.remote}
        inputs = [(file.path, stamps.get(Path(file.path)) or input_version(file)) for file in files]
        self._watched = [*phases, Fingerprint(digest(inputs), set(), stamps)]
        settings = job.split_bytes, job.pack_files, job.skip_bad_records, job.skip_bad_files
        self._key = digest(
            self._token, settings, job.partition_by, [each.digest for each in self._watched]
        )
        if any(file.size is None for file in files):  # Nothing tells what a pipe will bring.
            self._key = None

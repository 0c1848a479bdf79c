"""Reuses a task that an earlier run finished, and keeps each one that this run finishes."""

import os
import threading
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.scheduler import Plan, Strategy
from aiostream_mr.engine.task import TaskResult, TaskSpec, attempt_name
from aiostream_mr.engine.variables import OLD_NAMES
from aiostream_mr.errors import MachineError
from aiostream_mr.events import Notice, Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.flow.steps import offload, offloaded
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.recovery.resume import contents
from aiostream_mr.recovery.resume.contents import PART, SIDE
from aiostream_mr.recovery.resume.fingerprint import Fingerprint, fingerprints, input_version
from aiostream_mr.recovery.resume.state import State, digest, state_path
from aiostream_mr.shuffle.runs import Run
from aiostream_mr.storage.local import read_blocks

CUTS = "cuts"
_NUMBERED = ("mapreduce_task_partition", "mapreduce_task_id", "mapreduce_task_attempt_id")
NUMBER_VARIABLES = {*_NUMBERED, *(OLD_NAMES[name] for name in _NUMBERED)}


@asynccontextmanager
async def resuming(strategy: Strategy, context: JobContext) -> AsyncIterator[Strategy]:
    path = partial(state_path, context.job, context.scratch)
    async with offloaded(lambda: closing(State(path()))) as state:
        kept = Checkpoints(strategy, state)
        yield Strategy(kept.plan, kept.run_task, kept.partition, kept.commit)


class Checkpoints:
    def __init__(self, inner: Strategy, state: State) -> None:
        self._inner, self._state = inner, state
        self._fingerprints: Mapping[Phase, Fingerprint] = {}
        self._tasks_by_file: Counter[str] = Counter()
        # Each map output has a random token, since a mapper need not write the same twice.
        self._tokens: dict[str, str] = {}
        self._shuffled = ""
        self._tally: Counter[tuple[Phase, bool]] = Counter()  # By whether the task was reused.

    async def plan(self, context: JobContext) -> Plan:
        plan = await self._inner.plan(context)
        facts = context.job, context.protocol, context.workspace, context.events.notice
        self._fingerprints = await offload(partial(fingerprints, *facts))
        wanted = set(map(_family, plan.items.values()))

        def is_of_other_input(name: str) -> bool:
            return name.startswith("map-") and name.split(".")[0] not in wanted

        await offload(partial(self._state.drop, is_of_other_input))
        return plan

    async def run_task(self, context: JobContext, spec: TaskSpec) -> TaskResult | None:
        name, stop = self._entry_name(spec), threading.Event()
        with self._state.errors():
            key = await offload(partial(self._key, context, spec, stop), stop.set)
        result = await self._recall(context, spec, name, key, stop)
        self._tally[spec.task.phase, result is not None] += 1
        if not result:
            result = await self._inner.run_task(context, spec._replace(on_part=self._copy_part))
            if result and context.protocol.skipped_counter not in result.counters:
                with self._state.errors():
                    keep = partial(self._draft, context, spec, result, key, stop)
                    if facts := await offload(keep, stop.set):
                        facts["token"] = self._tokens.get(name)
                        await self._state.publish(result.name, name, key, facts)
        return result

    async def partition(self, context: JobContext, runs: list[Run], cuts: object) -> list[TaskSpec]:
        """Use the cuts that kept reduce tasks were made for, since samples do not repeat."""
        self._tell_reuse(context, "map")
        self._shuffled = digest(sorted(self._tokens.values()))
        key = digest(self._shuffled, self._fingerprints["reduce"].digest)
        if (kept := await self._state.facts(CUTS, key)) is not None:
            return await self._inner.partition(context, runs, list(map(bytes.fromhex, kept)))
        specs = await self._inner.partition(context, runs, None)
        with self._state.errors():
            await offload(partial(self._state.drop, lambda name: name not in self._tokens))
            await self._state.publish(CUTS, CUTS, key, [spec.keys[0].hex() for spec in specs[1:]])
        return specs

    async def commit(self, context: JobContext) -> list[Path] | list[str]:
        """The kept work goes only once the output is there, so one of them survives any kill."""
        self._tell_reuse(context, "reduce" if context.job.reducers else "map")
        await offload(partial(context.output.supersedes, self._state.path, context.watchdog))
        parts = await self._inner.commit(context)
        context.watchdog.watch_path(self._state.path)
        await offload(self._state.remove)
        return parts

    def _tell_reuse(self, context: JobContext, phase: Phase) -> None:
        if reused := self._tally[phase, True]:
            text = (
                f"resuming: reused {reused} of {reused + self._tally[phase, False]} {phase} tasks"
            )
            context.events.tell(Notice(text, context.events.now))

    def _entry_name(self, spec: TaskSpec) -> str:
        """Other inputs' coming and going does not change it. Tasks must be named in order."""
        if isinstance(spec.source, list):
            return str(spec.task)
        family = _family(spec.source)
        name = f"{family}.{self._tasks_by_file[family]}"
        self._tasks_by_file[family] += 1
        self._tokens[name] = os.urandom(16).hex()
        return name

    def _key(self, context: JobContext, spec: TaskSpec, stop: threading.Event) -> str:
        fingerprint, source = self._fingerprints[spec.task.phase], spec.source
        reads: object
        if isinstance(source, list):
            reads = self._shuffled, spec.keys, spec.header
        else:
            reads = source.options.for_resume(), [_version(piece, stop) for piece in source.pieces]
            reads = (reads, spec.place) if context.protocol.ordering.uses_place else reads
        number = spec.task.number if fingerprint.words & NUMBER_VARIABLES else None
        told = sorted(item for item in spec.variables.items() if item[0] in fingerprint.words)
        return digest(fingerprint.digest, reads, number, told)

    async def _recall(
        self, context: JobContext, spec: TaskSpec, name: str, key: str, stop: threading.Event
    ) -> TaskResult | None:
        """Do what the task did, from its entry, if that is sound."""
        entry, output, block_bytes = (
            self._state.folder(name),
            context.output,
            context.store.block_bytes,
        )
        if (facts := await self._state.facts(name, key)) is None:
            return None

        def load() -> list[Run] | None:
            try:
                if contents.output_sums(entry, stop) != facts["sums"]:
                    return None
                numbered = enumerate(facts["runs"])
                return [
                    contents.load_run(run, entry / str(n), block_bytes, stop) for n, run in numbered
                ]
            except (OSError, MachineError):
                return None

        if (runs := await offload(load, stop.set)) is None:
            return None
        attempt = attempt_name(spec.task, 0)
        async with context.slots.taken():
            with self._state.errors():
                await output.begin(attempt)
                if PART in facts["sums"]:
                    await output.write(attempt, spec.task, Flow.of(read_blocks(entry / PART), stop))
                if side_folder := output.side_folder(attempt):
                    await offload(partial(contents.copy_side_files, entry / SIDE, side_folder))
                await output.finish(attempt, stop)
        if spec.task.phase == "map":
            self._tokens[name] = facts["token"]
        counters = {(group, what): value for group, what, value in facts["counters"]}
        bytes_in, bytes_out = facts["bytes"]
        return TaskResult(attempt, 0, runs, counters, bytes_in, bytes_out, is_reused=True)

    def _copy_part(self, attempt: str, blocks: Blocks) -> Blocks:
        """Pass a part on, and write it to the attempt's draft."""
        with self._state.errors():
            file = open(self._state.draft(attempt) / PART, "wb", buffering=0)  # noqa: SIM115
        with file:
            for block in blocks:
                with self._state.errors():
                    written = 0
                    while written < len(block):
                        written += file.write(block[written:])
                yield block

    def _draft(
        self,
        context: JobContext,
        spec: TaskSpec,
        result: TaskResult,
        key: str,
        stop: threading.Event,
    ) -> dict[str, Any] | None:
        """Complete the attempt's draft and describe it, unless its files changed as it ran."""
        is_of_file = isinstance(spec.source, Split) and not spec.source.spool
        if not self._fingerprints[spec.task.phase].still_holds():
            return None
        if is_of_file and self._key(context, spec, stop) != key:
            return None
        draft, block_bytes = self._state.draft(result.name), context.store.block_bytes
        if side_folder := context.output.side_folder(result.name):
            contents.copy_side_files(side_folder, draft / SIDE)
        numbered = enumerate(result.runs)
        return {
            "runs": [contents.save_run(run, draft / str(n), block_bytes) for n, run in numbered],
            "sums": contents.output_sums(draft, stop),
            "bytes": [result.bytes_in, result.bytes_out],
            "counters": [[*names, value] for names, value in result.counters.items()],
        }


def _version(piece: Piece, stop: threading.Event) -> object:
    """A chunk is known by its content."""
    file, spool = piece.file, piece.spool
    if spool:
        spool.wait_until_sealed(stop)
    content = contents.file_sum(spool.path, stop) if spool else input_version(file.stored)
    return file.path, file.member and file.member.offset, content, piece[1:4]


def _family(source: Split | Stream) -> str:
    return f"map-{digest(source.files[0].path)}"

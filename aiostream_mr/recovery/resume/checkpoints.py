"""Reuses a task that an earlier run finished, and keeps each one that this run finishes."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.attempt import TaskResult, TaskSpec, attempt_name
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.scheduler import Plan, Strategy
from aiostream_mr.engine.variables import OLD_NAMES
from aiostream_mr.errors import MachineError, SettingsError
from aiostream_mr.events import Notice, Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.flow.steps import offload, offloaded
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.process.orphans import remove_tree
from aiostream_mr.recovery.resume import contents
from aiostream_mr.recovery.resume.cache import OWNER, open_cache
from aiostream_mr.recovery.resume.contents import PART, SIDE
from aiostream_mr.recovery.resume.fingerprint import Fingerprints, input_version
from aiostream_mr.recovery.resume.roles import Step
from aiostream_mr.recovery.resume.state import RECORD, InUse, State, digest, state_path
from aiostream_mr.recovery.resume.tree import CACHE_PREFIX
from aiostream_mr.shuffle.runs import Run
from aiostream_mr.storage.local import read_blocks

CUTS = "cuts"
_NUMBERED = ("mapreduce_task_partition", "mapreduce_task_id", "mapreduce_task_attempt_id")
NUMBER_VARIABLES = {*_NUMBERED, *(OLD_NAMES[name] for name in _NUMBERED)}
FILE_VARIABLES = {"mapreduce_map_input_file", "map_input_file"}


@asynccontextmanager
async def resuming(
    strategy: Strategy, context: JobContext, step: Step | None
) -> AsyncIterator[Strategy]:
    job, step = context.job, step or Step(context.job, context.job)

    def open_state() -> closing[State]:
        if job.cache is None:
            return closing(State(state_path(job, context.scratch)))
        return closing(open_cache(context, step))

    async with AsyncExitStack() as cleanup:
        try:
            state = await cleanup.enter_async_context(offloaded(open_state))
        except InUse:
            if job.cache is None:
                raise
            context.events.notice("another run of this job has its cache, so this one does without")
            state = None
        if state is None:
            yield strategy
            return
        kept = Checkpoints(strategy, state, Fingerprints(context, state), step)
        try:
            yield Strategy(kept.plan, kept.run_task, kept.partition, kept.commit)
        except Exception:  # A job that is being stopped has no time for this.
            await kept.fingerprints.confirm()
            raise


class Checkpoints:
    def __init__(
        self, inner: Strategy, state: State, fingerprints: Fingerprints, step: Step
    ) -> None:
        self._inner, self._state, self.fingerprints, self._step = inner, state, fingerprints, step
        # Parts of the step before, which are new files on every run, are known by their sums.
        self._handed_sums: dict[str, str] = {}
        self._tasks_by_file: Counter[str] = Counter()
        # Each map output has a random token, since a mapper need not write the same twice.
        self._tokens: dict[str, str] = {}
        self._part_sums: dict[str, str | None] = {}  # By attempt. None if it was not copied whole.
        self._shuffled = ""
        self._tally: Counter[tuple[Phase, bool]] = Counter()  # By whether the task was reused.

    async def plan(self, context: JobContext) -> Plan:
        plan, stop = await self._inner.plan(context), threading.Event()
        await self.fingerprints.take(self._step.roles, context.events.notice)

        def drop_other_inputs() -> None:
            for file in (file for item in plan.items.values() for file in item.files):
                if f"/{CACHE_PREFIX}" in file.path:
                    raise SettingsError(f"the input {file.name} is in the cache; move --cache")
            with context.scratch.errors():
                for part in self._step.parts if context.job.cache is not None else ():
                    self._handed_sums[str(part)] = contents.file_sum(part, stop)
            wanted = set(map(self._family, plan.items.values()))
            self._state.drop(lambda name: name[:4] == "map-" and name.split(".")[0] not in wanted)

        await offload(drop_other_inputs, stop.set)
        return plan

    async def run_task(self, context: JobContext, spec: TaskSpec) -> TaskResult | None:
        name, stop = self._entry_name(spec), threading.Event()
        with context.scratch.errors():
            key = await offload(partial(self._key, context, spec, stop), stop.set)
        result = await self._recall(context, spec, name, key, stop)
        self._tally[spec.task.phase, result is not None] += 1
        if not result:
            result = await self._inner.run_task(context, spec._replace(on_part=self._copy_part))
            if result and context.protocol.skipped_counter not in result.counters:
                with self._state.errors():
                    draft = partial(self._draft, context, result, stop)
                    if facts := await offload(draft, stop.set):
                        facts["token"] = self._tokens.get(name)
                        await self._state.publish(result.name, name, key, facts)
        return result

    async def partition(self, context: JobContext, runs: list[Run], cuts: object) -> list[TaskSpec]:
        """Use the cuts that kept reduce tasks were made for, since samples do not repeat."""
        self._tell_reuse(context, "map")
        self._shuffled = digest(sorted(self._tokens.values()))
        key = digest(self._shuffled, self.fingerprints.phases["reduce"].digest)
        if (kept := await self._state.facts(CUTS, key)) is not None:
            return await self._inner.partition(context, runs, list(map(bytes.fromhex, kept)))
        specs = await self._inner.partition(context, runs, None)
        with self._state.errors():
            await offload(self._keep_only_maps)
            await self._state.publish(CUTS, CUTS, key, [spec.keys[0].hex() for spec in specs[1:]])
        return specs

    async def commit(self, context: JobContext) -> list[Path] | list[str]:
        self._tell_reuse(context, "reduce" if context.job.reducers else "map")
        if context.job.cache is not None:
            if not context.job.reducers:
                with self._state.errors():
                    await offload(self._keep_only_maps)
            await self.fingerprints.confirm()
            return await self._inner.commit(context)
        # The kept work goes only once the output is there, so one of them survives any kill.
        await offload(partial(context.output.supersedes, self._state.path, context.watchdog))
        parts = await self._inner.commit(context)
        context.watchdog.watch_path(self._state.path)
        await offload(self._state.remove)
        return parts

    def _keep_only_maps(self) -> None:
        self._state.drop(lambda name: name not in self._tokens and name not in (RECORD, OWNER))

    def _tell_reuse(self, context: JobContext, phase: Phase) -> None:
        if reused := self._tally[phase, True]:
            label = "resuming" if context.job.cache is None else "cache"
            text = f"{label}: reused {reused} of {reused + self._tally[phase, False]} {phase} tasks"
            context.events.tell(Notice(text, context.events.now))

    def _entry_name(self, spec: TaskSpec) -> str:
        """Name a map task by its file, since its number shifts as inputs come. Call in order."""
        if isinstance(spec.source, list):
            return str(spec.task)
        family = self._family(spec.source)
        name = f"{family}.{self._tasks_by_file[family]}"
        self._tasks_by_file[family] += 1
        self._tokens[name] = os.urandom(16).hex()
        return name

    def _key(self, context: JobContext, spec: TaskSpec, stop: threading.Event) -> str:
        fingerprint, source = self.fingerprints.phases[spec.task.phase], spec.source
        reads: object
        if isinstance(source, list):
            reads = self._shuffled, spec.keys, spec.header
        else:
            reads = source.options.for_resume(), [self._version(p, stop) for p in source.pieces]
            if fingerprint.identifiers & FILE_VARIABLES:
                reads = reads, [file.path for file in source.files]
            reads = (reads, spec.place) if context.protocol.ordering.uses_place else reads
        number = spec.task.number if fingerprint.identifiers & NUMBER_VARIABLES else None
        told = sorted(item for item in spec.variables.items() if item[0] in fingerprint.identifiers)
        return digest(fingerprint.digest, reads, number, told)

    def _version(self, piece: Piece, stop: threading.Event) -> object:
        """Return what changes with a piece. A stream's chunk has no stamp, so it is summed."""
        file, spool = piece.file, piece.spool
        content: object = self._handed_sums.get(file.path)
        if spool:
            spool.wait_until_sealed(stop)
            content = contents.file_sum(spool.path, stop)
        place = self._handed_sums.get(file.path, file.path), file.member and file.member.offset
        return place, content or input_version(file.stored), piece[1:4]

    def _family(self, source: Split | Stream) -> str:
        """Return the prefix that the entries of one input file share."""
        path = source.files[0].path
        return f"map-{digest(self._handed_sums.get(path, path))}"

    async def _recall(
        self, context: JobContext, spec: TaskSpec, name: str, key: str, stop: threading.Event
    ) -> TaskResult | None:
        """Do what the task did, from its entry, if that is sound."""
        output, block_bytes = context.output, context.store.block_bytes
        if (facts := await self._state.facts(name, key)) is None:
            return None
        with context.scratch.errors():
            entry = Path(await offload(context.scratch.new_path))

        def load() -> list[Run] | None:
            with suppress(OSError, MachineError):
                contents.borrow(self._state.folder(name), entry)
                part = facts[PART] and contents.file_sum(entry / PART, stop)
                if (part, contents.side_sums(entry / SIDE, stop)) == (facts[PART], facts[SIDE]):
                    return [
                        contents.load_run(run, entry / str(number), block_bytes, stop)
                        for number, run in enumerate(facts["runs"])
                    ]
            return None

        if (runs := await offload(load, stop.set)) is None:
            await offload(partial(remove_tree, str(entry)))
            return None
        attempt = attempt_name(spec.task, 0)
        async with context.slots.taken():
            with context.scratch.errors():
                await output.begin(attempt)
                if facts[PART]:
                    await output.write(attempt, spec.task, Flow.of(read_blocks(entry / PART), stop))
                    await offload(partial(remove_tree, str(entry / PART)))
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
        self._part_sums[attempt], total = None, hashlib.sha256()
        with ExitStack() as cleanup:
            file = None
            with self._state.errors():
                file = cleanup.enter_context(open(self._state.draft(attempt) / PART, "wb", 0))
            for block in blocks:
                total.update(block)
                with self._state.errors():
                    rest, writing, file = block, file, None  # A cache forgives a failed write.
                    while writing and rest:
                        rest = rest[writing.write(rest) :]
                    file = writing
                yield block
            self._part_sums[attempt] = total.hexdigest() if file else None

    def _draft(
        self, context: JobContext, result: TaskResult, stop: threading.Event
    ) -> dict[str, Any] | None:
        """Complete the attempt's draft and describe it. Sums are of what the task itself wrote."""
        if (part := self._part_sums.pop(result.name, "")) is None:
            return None
        draft, block_bytes = self._state.draft(result.name), context.store.block_bytes
        if side_folder := context.output.side_folder(result.name):
            contents.copy_side_files(side_folder, draft / SIDE)
        numbered = enumerate(result.runs)
        return {
            "runs": [contents.save_run(run, draft / str(n), block_bytes) for n, run in numbered],
            PART: part,
            SIDE: contents.side_sums(side_folder, stop) if side_folder else {},
            "bytes": [result.bytes_in, result.bytes_out],
            "counters": [[*names, value] for names, value in result.counters.items()],
        }

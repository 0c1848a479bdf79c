"""Narrows a failing split down to its bad records, and keeps them for the user."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path

from aiostream_mr.engine.attempt import TaskResult, TaskSpec
from aiostream_mr.engine.context import JobContext
from aiostream_mr.engine.scheduler import Strategy
from aiostream_mr.engine.tasks import TaskRunner, attempt_at, discard
from aiostream_mr.errors import JobError, OutputError, TaskFailed
from aiostream_mr.events import Notice
from aiostream_mr.flow.files import make_folders, rename, write_file
from aiostream_mr.flow.flow import Sink
from aiostream_mr.flow.steps import offload
from aiostream_mr.input.pieces import Split
from aiostream_mr.input.selection import END, Selection


class Skipper:
    """One job's allowance of records to skip, and those that it has skipped."""

    def __init__(self, strategy: Strategy, run_once: TaskRunner, allowed: int) -> None:
        self._inner, self._run_once, self._left = strategy, run_once, allowed
        self._by_place: dict[tuple[int, int], Sequence[bytes]] = {}
        self._count = 0

    @property
    def strategy(self) -> Strategy:
        return self._inner._replace(run_task=self._run_task, commit=self._commit)

    async def _run_task(self, context: JobContext, spec: TaskSpec) -> TaskResult | None:
        limit = f"--skip-bad-records {context.job.skip_bad_records}"
        too_many = f"It fails on more records than {limit} allows."
        try:
            return await self._run_setting_aside(context, spec)
        except TaskFailed as error:
            blames_line = error.failure.blames_line
            if error.role != "mapper" or not context.job.skip_bad_records or blames_line is False:
                raise
            if blames_line:
                raise error.with_details(hint=too_many) from None
            failure = error
        context.events.notice(
            f"task {spec.task}: the {failure.failure}; looking for its bad records"
        )
        if (bad := await self._find(context, spec._replace(is_silent=True))) is None:
            raise failure.with_details(hint=too_many)
        lines: list[bytes] = []
        good = [range(after + 1, before) for after, before in pairwise([-1, *bad, END])]
        try:
            result = await self._run_once(
                context, spec._replace(selection=Selection(good, lines.append))
            )
        except TaskFailed:
            hint = "Skipping bad records did not help: no single record is to blame."
            raise failure.with_details(hint=hint) from None
        return self._keep(context, spec, result, lines, len(bad))

    async def _run_setting_aside(self, context: JobContext, spec: TaskSpec) -> TaskResult | None:
        """A function names its bad lines itself, so only a crash or a hang needs a search."""
        while result := await self._inner.run_task(context, spec._replace(may_skip=self._left)):
            if len(result.skipped) <= self._left:
                self._left -= len(result.skipped)
                return self._keep(context, spec, result, result.skipped, len(result.skipped))
            await discard(context, result)  # Other tasks have used the allowance since it began.
        return None

    def _keep(
        self,
        context: JobContext,
        spec: TaskSpec,
        result: TaskResult,
        lines: Sequence[bytes],
        records: int,
    ) -> TaskResult:
        if not records:
            return result
        self._by_place[spec.place] = lines
        self._count += records
        skipped = {context.protocol.skipped_counter: records}
        return result._replace(counters={**result.counters, **skipped})

    async def _find(self, context: JobContext, spec: TaskSpec) -> list[int] | None:
        """Return the numbers of records that fail on their own, or None if they are too many."""
        assert isinstance(spec.source, Split)
        nothing = Selection([])
        async with attempt_at(context, spec._replace(selection=nothing)) as census:
            await context.protocol.read(census, spec.source).into(Sink())
        found, suspects = list[int](), [range(nothing.records)] if nothing.records else []
        while suspects:
            suspect = suspects.pop()
            # The whole split is known to fail.
            if len(suspect) < nothing.records and not await self._fails(context, spec, suspect):
                continue
            if len(suspect) > 1:
                suspects += [suspect[len(suspect) // 2 :], suspect[: len(suspect) // 2]]
            elif self._left:
                self._left -= 1
                found.append(suspect.start)
            else:
                return None
        return found

    async def _fails(self, context: JobContext, spec: TaskSpec, records: range) -> bool:
        probe = spec._replace(selection=Selection([records]), on_part=None)
        try:
            await discard(context, await self._run_once(context, probe))
        except TaskFailed as error:
            return error.role == "mapper"
        return False

    async def _commit(self, context: JobContext) -> list[Path] | list[str]:
        """The records are safe before the output appears, and the old ones until it has."""
        job = context.job
        is_local = job.output is not None and not job.has_remote_output
        stem = job.resolve(job.output if is_local and job.output else f"aiomr-{context.job_id}")
        name = f"{stem.rstrip('/')}.skipped"
        replaces = job.overwrite and is_local and await offload(lambda: os.path.lexists(stem))
        old = await offload(lambda: _earlier_files(name, context)) if replaces else []
        path = await self._save(name) if self._count else None
        parts = await self._inner.commit(context)
        with suppress(OSError):
            await offload(lambda: list(map(os.unlink, old)))
            if path and name in old:
                await rename(path, name)
                path = name
        if path:
            text = f"bad records skipped: {self._count}; they are in {path}"
            context.events.tell(Notice(text, context.events.now))
        return parts

    async def _save(self, name: str) -> str:
        """Write the records, in input order, to a new file. Return its path."""
        lines = [line for _, lines in sorted(self._by_place.items()) for line in lines]
        for number in count(1):
            path = name + (f".{number}" if number > 1 else "")
            try:
                await make_folders(os.path.dirname(path))
                await write_file(path, lines, is_new=True)
                break
            except OSError as error:
                if not isinstance(error, FileExistsError) or not os.path.lexists(path):
                    raise OutputError(f"cannot write {path}: {error.strerror}") from None
        return path


def _earlier_files(name: str, context: JobContext) -> list[str]:
    """Return the skipped records of the output that is being replaced, unless they are input."""
    folder, pattern = os.path.dirname(name), re.escape(os.path.basename(name)) + r"(\.\d+)?"
    try:
        paths = [os.path.join(folder, n) for n in os.listdir(folder) if re.fullmatch(pattern, n)]
        inputs = (
            {os.path.realpath(file.path) for file in context.protocol.input_files()}
            if paths
            else ()
        )
    except (OSError, JobError):
        return []
    return [path for path in paths if os.path.realpath(path) not in inputs]

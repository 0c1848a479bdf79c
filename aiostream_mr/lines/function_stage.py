"""Runs a Python function as a stage, on the job's worker processes."""

import marshal
import os
import sys
from collections.abc import Callable
from functools import partial

from aiostream_mr.blocks import BLOCK_BYTES, GIB, KIB, Blocks, Feed, in_memory
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.errors import InputError, ProgramError
from aiostream_mr.flow.flow import Flow, Sink
from aiostream_mr.flow.steps import offload
from aiostream_mr.formats.record_ends_kernel import count_lines
from aiostream_mr.input.contents import is_plain
from aiostream_mr.input.pieces import Piece, Split
from aiostream_mr.input.raw import read_raw
from aiostream_mr.job import Job
from aiostream_mr.lines.function_files import Location
from aiostream_mr.process.python import python_argv
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.turn import Turn
from aiostream_mr.process.workers import Worker, WorkerPool
from aiostream_mr.references import ROLES, is_function, referring
from aiostream_mr.shuffle.order.ordering import Fields
from aiostream_mr.workspace.folder import Workspace

# Reading is a sign of life, so a worker that can time out takes little at a time.
_TIMED_READ_BYTES = 4 * KIB
_MOST_COUNTED_BYTES = GIB  # Before a split, to number the line that a mapper failed on.


class Function:
    """A function that has been found, but not imported: that is for workers to do."""

    def __init__(self, job: Job, role: str, workspace: Workspace, pool: WorkerPool) -> None:
        self._job, self._role, self._pool = job, role, pool
        reference = referring(getattr(job, role))
        extra = workspace.env.get("PYTHONPATH", "").split(os.pathsep)
        search_path = (
            *reference.search_path,
            *(os.path.join(workspace.folder, entry) for entry in ["", *extra]),
            *map(os.path.abspath, sys.path),
        )
        self._source: bytes | tuple[str, str]
        if snapshot := reference.snapshot:
            home, self._source, self._digest = "", snapshot.pickled, snapshot.digest
            self.as_script = [str(reference), *snapshot.files]
        else:
            place = Location(str(reference), role, workspace.folder, search_path)
            home, self._source, self._digest = place.home, (place.home, place.name), ""
            self.as_script = place.as_script()
        argv = *python_argv("functions.worker"), home, *search_path
        self.command = Command(role, str(reference), argv)

        self._fields = job.grouping_fields
        # --aggregate comes between the mapper and the reducer, and reads text.
        stages = [job.mapper, job.aggregate and "aggregate", job.combiner, job.reducer]
        at = ROLES.index(role) + (role != "mapper")
        before, after = list(filter(None, stages[:at])), list(filter(None, stages[at + 1 :]))
        self.reads_typed = is_function(before[-1]) if before else reference.reads_typed
        self.typed_fields = (
            (self._fields if is_function(after[0]) else 0) if after else reference.next_fields
        )

    @property
    def recipe(self) -> object:
        return self._digest, self.reads_typed, self.typed_fields

    def output_of(
        self, attempt: Attempt, source: Flow[Feed], division: Fields, header: bytes
    ) -> Flow[Blocks]:
        job, split = self._job, attempt.spec.source
        file = split.pieces[0].file if isinstance(split, Split) and not split.pieces[1:] else None
        facts = {
            "role": self._role,
            "variables": {str(name): str(each) for name, each in attempt.supervision.env.items()},
            "input_file": file and str(file.name if file.stored.remote else file.path),
            "header": bytes(header),
            "separator": division.separator,
            "is_csv": division.is_csv,
            "fields": self._fields,
            "key_fields": max(job.key_fields, self._fields),
            "reads_typed": self.reads_typed,
            "typed_fields": self.typed_fields,
            "may_skip": attempt.spec.may_skip,
            "read_bytes": _TIMED_READ_BYTES if job.timeout else BLOCK_BYTES,
        }

        def request(worker: Worker) -> bytes:
            source = None if self._role in worker.knows else self._source
            worker.knows.add(self._role)
            return marshal.dumps({**facts, "source": source})

        return Flow(partial(self._run, attempt, source, request))

    async def _run(
        self,
        attempt: Attempt,
        source: Flow[Feed],
        request: Callable[[Worker], bytes],
        stages: Callable[[Blocks], Feed],
        sink: Sink,
    ) -> None:
        raised: list[int] = []  # The number of the line, or 0, and how many lines the call had.

        def hear(message: bytes) -> None:
            subject, facts = marshal.loads(message)
            if subject == "counts":
                for count in facts:
                    attempt.supervision.add_to_counter(*count)
            elif subject == "skipped":
                attempt.skipped.append(facts)
            else:
                raised.extend(facts)

        output = Turn(self._pool, request, hear).output_of(
            self.command, source, attempt.supervision
        )
        try:
            await output.through(stages).into(sink)
        except ProgramError as error:
            if not raised:
                raise
            has_line = self._role == "mapper" and raised[0] > 0
            where = await offload(partial(_position, attempt, *raised)) if has_line else ""
            problem = f"raised an exception{where}"
            failure = ProgramError(error.role, error.command, 1, problem, error.stderr_tail)
            failure.blames_line = has_line
            raise failure from None


def _position(attempt: Attempt, number: int, count: int) -> str:
    split = attempt.spec.source
    assert isinstance(split, Split)
    piece, options = split.pieces[0], split.options
    if attempt.spec.selection:
        return ""
    before, place = None, "the task's input"
    is_whole_lines = options.input_format in ("text", "csv") and options.keeps_delimiter
    if is_whole_lines and not split.pieces[1:]:
        before = _lines_before(piece, attempt)
    if before is not None:
        number, place = number + before, piece.file.name
    lines = f"line {number}" if count == 1 else f"lines {number} to {number + count - 1}"
    return f" at {lines} of {place}"


def _lines_before(piece: Piece, attempt: Attempt) -> int | None:
    """Return None if finding out would take long, or the input cannot be read again."""
    if not piece.start:
        has_own_header = piece.header.skipped_bytes or piece.spool
        return piece.header.text.count(b"\n") if has_own_header else 0
    file = piece.file
    if piece.spool or file.stored.remote or not is_plain(file) or piece.start > _MOST_COUNTED_BYTES:
        return None
    try:
        blocks = in_memory(read_raw(Piece(file, 0, piece.start), attempt.stop))
        return sum(map(count_lines, blocks))
    except InputError:
        return None

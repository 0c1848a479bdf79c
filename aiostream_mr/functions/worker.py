"""The process that runs a user's functions, for one task after another. It imports little."""

import _thread
import os
import sys
import time

from aiostream_mr import frames
from aiostream_mr.errors import BadRecord, SettingsError
from aiostream_mr.functions.current import task
from aiostream_mr.functions.emit_kernel import Emitter
from aiostream_mr.functions.link import Link
from aiostream_mr.functions.loading import Stage
from aiostream_mr.functions.records import Text, Typed, shown
from aiostream_mr.functions.stages_kernel import Mapping, Reducing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

FLUSH_SECONDS = 0.05
LONGEST_LINE = 2000  # Of a traceback.


def main(home: str, *path: str) -> None:
    """home is unused here. The pool tells workers apart by argv, so each module gets its own."""
    sys.path[:0] = [*path, os.getcwd()]
    del sys.argv[1:]
    worker = Worker()
    try:
        worker.serve()
    finally:
        worker.close()


class Worker:
    def __init__(self) -> None:
        self._link, self._folder = Link(), os.getcwd()
        self._stages: dict[str, Stage] = {}  # By role.
        self._variables: dict[str, str] | None = None
        self._emitter: Emitter | None = None
        self._calls: Any = None  # What is calling the function, if anything is.
        self._between_tasks = _thread.allocate_lock()

    def serve(self) -> None:
        self._between_tasks.acquire()
        _thread.start_new_thread(self._show_life, ())
        while True:
            request = self._link.request()
            self._take_variables(request["variables"])
            header = request["header"].decode("utf-8", "surrogateescape")
            task._begin(request["input_file"], header.removesuffix("\n") or None)
            self._between_tasks.release()
            try:
                stage = self._run(request)
            except Exception as error:
                self._explain(error, request["role"])
                sys.exit(1)
            finally:
                self._between_tasks.acquire()
                if self._emitter:
                    self._emitter.flush()
                self._link.tell_counts(task._take_counts())
            if stage.is_for_one_task or stage.is_left_unreset():
                return
            for stream in filter(None, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
                if not getattr(stream, "closed", False):
                    stream.flush()
            self._link.send(b"", frames.END)

    def close(self) -> None:
        """Our thread outlives the interpreter's cleanup, which must close the user's files."""
        self._stages.clear()
        self._emitter = self._calls = None

    def _take_variables(self, variables: dict[str, str]) -> None:
        """Change only what differs from the last task's, so that what a set-up has set stays."""
        old, self._variables = self._variables or variables, variables
        for name in old.keys() - variables.keys():
            os.environ.pop(name, None)
        os.environ.update(variables.items() - old.items())

    def _run(self, request: "dict[str, Any]") -> Stage:
        role, fields = request["role"], request["fields"]
        separator, is_csv = request["separator"], request["is_csv"]
        if role not in self._stages:
            os.chdir(self._folder)
            self._stages[role] = Stage(request["source"])
        stage = self._stages[role]
        os.chdir(stage.folder)
        # A reducer's key is one string, however many fields it has.
        keys = (request["key_fields"], 1) if role == "mapper" else (1, fields)
        form = Text(separator, *keys)
        if typed_fields := request["typed_fields"]:
            form = Typed(separator, is_csv, typed_fields, max(keys[0], typed_fields), keys[1])
        emitter = self._emitter = Emitter(self._link.send, form)
        skipped = len(request["header"]) if role == "mapper" else 0
        blocks = self._link.blocks(request["read_bytes"], skipped, emitter.flush)
        if stage.begin_task:
            stage.begin_task()
        if role == "mapper":
            self._calls = self._mapping(blocks, stage.batch_lines, request["may_skip"], form)
        elif stage.batch_lines:
            raise SettingsError(f"only a mapper can be batched, not a {role}")
        else:
            typed = Typed(separator, is_csv, fields) if request["reads_typed"] else None
            self._calls = _reducing(blocks, separator, is_csv, fields, typed)
        self._calls.run(stage.function, emitter.emit_all)
        self._calls = None
        if stage.end_task:
            emitter.emit_all(stage.end_task())
        return stage

    def _mapping(
        self, blocks: "Iterator[bytes]", size: int | None, may_skip: int, form: Text
    ) -> object:
        if not (size or may_skip):
            return Mapping(blocks)
        from aiostream_mr.functions.batches import Batching, Skipping

        if may_skip:
            return Skipping(blocks, size, may_skip, form, self._link)
        return Batching(blocks, size)

    def _show_life(self) -> None:
        """Let a slow function's records and counts out, without a look at the clock for each."""
        while True:
            time.sleep(FLUSH_SECONDS)
            with self._between_tasks:
                if self._emitter:
                    self._emitter.flush_soon()
                if hasattr(calls := self._calls, "is_due"):
                    calls.is_due = True
                else:
                    self._link.tell_counts(task._take_counts())

    def _explain(self, error: Exception, role: str) -> None:
        import traceback

        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if "aiostream_mr/" not in frame.filename]
        if isinstance(error, BadRecord):
            if paused := getattr(self._emitter and self._emitter.results, "gi_frame", None):
                report.stack.extend(traceback.extract_stack(paused, limit=1))
            text = "".join([*report.stack.format(), f"bad record: {error}"])
        elif isinstance(error, SettingsError) and not report.stack:
            text = str(error)
        else:
            text = "".join(report.format())
        lines = [line[:LONGEST_LINE] for line in text.splitlines()]
        number, count = getattr(self._calls, "number", 0), 1
        if number:
            current = self._calls.current
            count = len(current) if role == "mapper" and isinstance(current, list) else 1
            what = "key" if role != "mapper" else "line" if count == 1 else "lines"
            lines.append(f"while processing the {what} {shown(current)}")
        self._link.tell("raised", (number, count))
        self._link.send("\n".join(lines).encode(errors="backslashreplace"), frames.LAST_WORDS)


def _reducing(
    blocks: "Iterator[bytes]", separator: bytes, is_csv: bool, fields: int, typed: Typed | None
) -> object:
    if not is_csv:
        return Reducing(blocks, separator, fields, typed)
    from aiostream_mr.functions.csv_groups import CsvReducing

    return CsvReducing(blocks, separator, fields, typed)

"""One call to the bridge, on a JVM from the job's pool.

A request is a list of properties, as pairs. Those under `aiomr.` say what to do, and which class
has each role. One call runs all the classes that are next to each other in a task, so a record
does not leave the JVM between them. Its data, in both directions, is pairs.
"""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import NamedTuple

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.engine.variables import MAPS_VARIABLE, OLD_NAMES, OUTPUT_VARIABLE
from aiostream_mr.errors import ProgramError
from aiostream_mr.flow.flow import Flow
from aiostream_mr.hadoop.java.jvm import jvm_variables
from aiostream_mr.process.child import Child
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.supervision import Supervision
from aiostream_mr.process.turn import Turn
from aiostream_mr.process.workers import WorkerPool

_TASK_VARIABLES = (*OLD_NAMES, MAPS_VARIABLE, OUTPUT_VARIABLE)
_HINTS = {
    "Type mismatch": "Name its types with -D mapreduce.map.output.key.class and .value.class, or "
    "for the job's output with -D mapreduce.job.output.key.class and .value.class.",
    "OutOfMemoryError": "Give it more with -D mapred.child.java.opts=-Xmx4g.",
    "NoClassDefFoundError": "Add the jar that holds that class to -libjars.",
    "UnsupportedClassVersionError": "Set JAVA_HOME to a newer Java.",
}


class Jvms(NamedTuple):
    """What the calls of one phase share."""

    pool: WorkerPool
    argv: tuple[str, ...]
    conf: Mapping[str, str]
    libraries: str | None  # A folder that may hold native ones.
    are_reused: bool


class Call(Turn):
    def __init__(
        self,
        jvms: Jvms,
        classes: Mapping[str, str],
        parameters: Mapping[str, str],
        supervision: Supervision,
    ) -> None:
        """classes are by role. A failure is reported under the first role."""
        env = supervision.env
        conf = {
            **jvms.conf,
            **{name.replace("_", "."): env[name] for name in _TASK_VARIABLES if name in env},
            **{f"aiomr.{name}": value for name, value in {**classes, **parameters}.items()},
        }
        items = (os.fsencode(text) for pair in conf.items() for text in pair)
        request = b"".join(len(item).to_bytes(4) + item for item in items)
        super().__init__(jvms.pool, lambda _: request, self._take)
        self._jvms, self._supervision = jvms, supervision
        self._command = Command(next(iter(classes)), ", ".join(classes.values()), jvms.argv)
        self._thrown = ""
        self.facts: list[list[str]] = []

    def output_for(self, source: Flow[Feed] | None) -> Flow[Blocks]:
        given = self._supervision
        # A JVM that exits has not finished its task, whatever its status.
        supervision = replace(
            given, env=jvm_variables(given.env, self._jvms.libraries), ok_statuses=()
        )
        return self.output_of(self._command, source or Flow.of(iter(()), given.stop), supervision)

    @asynccontextmanager
    async def child(self, command: Command, supervision: Supervision) -> AsyncIterator[Child]:
        if not self._jvms.are_reused:
            self._jvms.pool.dismiss()
        try:
            async with super().child(command, supervision) as child:
                yield child
        except ProgramError as error:
            # The programs before and after this one fail through here too.
            if (error.role, error.command) == (command.role, command.text):
                raise self._explained(error) from None
            raise

    def _explained(self, error: ProgramError) -> ProgramError:
        problem, hint = error.problem, error.hint
        if self._thrown:
            problem = f"threw {self._thrown}"
            hint = next((hint for sign, hint in _HINTS.items() if sign in self._thrown), "")
        elif error.status >= 0:
            hint = "Its JVM ended in mid-task: it could not start, or the class called System.exit."
        elif problem.startswith("timed out"):
            hint = "If it is only slow, raise --timeout or have it call Reporter.progress()."
        tail = error.stderr_tail
        return ProgramError(error.role, error.command, error.status, problem, tail, hint)

    def _take(self, message: bytes) -> None:
        match os.fsdecode(message).split("\0")[:-1]:
            case "counter", amount, group, name:
                self._supervision.add_to_counter(group, name, int(amount))
            case "status", text:
                self._supervision.status = text or self._supervision.status
            case "threw", text:
                self._thrown = text
            case _, *fact:
                self.facts.append(fact)

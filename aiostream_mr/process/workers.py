"""The idle worker processes of one job, each of which serves many tasks in turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self

from aiostream_mr.blocks import BLOCK_BYTES
from aiostream_mr.flow.pipes import PipeReader
from aiostream_mr.flow.steps import alongside, finish, task_group
from aiostream_mr.process.child import Child, started
from aiostream_mr.process.program import Program, read_log
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.stderr import StderrReader
from aiostream_mr.process.supervision import SLOT_VARIABLE, Supervision


class Worker:
    """It has the environment of its first task. Later ones must bring their own variables."""

    def __init__(
        self, command: Command, child: Child, supervision: Supervision, cleanup: AsyncExitStack
    ) -> None:
        self.command, self.child, self.supervision = command, child, supervision
        self.cleanup = cleanup  # Kills and reaps it.
        self.is_ready = False  # Its borrower sets this once it has finished the task.
        self.knows: set[object] = set()  # What borrowers need not send it again.

    def suits(self, command: Command, supervision: Supervision) -> bool:
        """It stays in its slot, by which it may have chosen a GPU or a port."""
        slots = {each.env.get(SLOT_VARIABLE) for each in (self.supervision, supervision)}
        return self.command.argv == command.argv and len(slots) == 1

    async def retire(self) -> None:
        """Let it exit by itself, and so flush its files. It is killed only if it goes to sleep."""
        child, log = self.child, StderrReader(self.command.role, self.supervision)
        program = Program(self.command, child, log, self.supervision)
        stderr = PipeReader(child.stderr, BLOCK_BYTES)
        child.stdin.close()
        async with task_group() as group, alongside(self._reap(program, stderr)):
            await program.wait_for_leftovers(group.create_task(read_log(stderr, log)), stderr)

    async def _reap(self, program: Program, stderr: PipeReader) -> None:
        await program.wait_for_exit([stderr])


class WorkerPool:
    """On leaving, no worker is left. After an error they are killed at once."""

    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._retiring: dict[Worker, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *error: object) -> None:
        self.dismiss()
        async with AsyncExitStack() as cleanup:
            for worker, retiring in self._retiring.items():
                cleanup.push_async_exit(worker.cleanup)
                cleanup.push_async_callback(finish, retiring)
                cleanup.callback(retiring.cancel)
            if self._retiring and kind is None:
                await asyncio.wait(self._retiring.values())

    @asynccontextmanager
    async def lent(self, command: Command, supervision: Supervision) -> AsyncIterator[Worker]:
        """Yield an idle worker, or a new one. Unless it is then `is_ready`, it is killed."""
        worker = self._take(command, supervision)
        async with AsyncExitStack() as cleanup:
            if worker is None:
                child = await cleanup.enter_async_context(started(command, supervision))
                worker = Worker(command, child, supervision, cleanup)
            else:
                cleanup.push_async_exit(worker.cleanup.pop_all())
            worker.supervision, worker.is_ready = supervision, False
            supervision.pids.add(worker.child.pid)
            try:
                yield worker
            finally:
                supervision.pids.discard(worker.child.pid)
            if worker.is_ready:
                worker.cleanup = cleanup.pop_all()
                self._idle.append(worker)

    def dismiss(self, unless: Command | None = None) -> None:
        """Have the idle workers exit, except those that can run this command."""
        for worker in list(self._idle):
            if unless is None or worker.command.argv != unless.argv:
                self._dismiss(worker)

    def _take(self, command: Command, supervision: Supervision) -> Worker | None:
        for worker in [each for each in self._idle if each.suits(command, supervision)]:
            if worker.child.process.poll() is None:
                self._idle.remove(worker)
                return worker
            self._dismiss(worker)  # It died between tasks, which is no task's failure.
        return None

    def _dismiss(self, worker: Worker) -> None:
        async def retire() -> None:
            async with worker.cleanup:
                await worker.retire()

        self._idle.remove(worker)
        self._retiring[worker] = asyncio.create_task(retire())

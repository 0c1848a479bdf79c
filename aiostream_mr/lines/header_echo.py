"""Learns what a mapper prints for a header alone, so that it can be counted once."""

import asyncio
from collections import defaultdict
from tempfile import TemporaryDirectory

from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.variables import OLD_NAMES, file_uri
from aiostream_mr.flow.flow import Sink
from aiostream_mr.flow.steps import offloaded
from aiostream_mr.input.pieces import Piece
from aiostream_mr.process.program import output_of
from aiostream_mr.process.shell.command import Command
from aiostream_mr.process.supervision import Supervision

SIDE_FOLDER = "mapreduce_task_output_dir"


class HeaderEchoes:
    """The mapper is tried once for each file, since what it prints may name that."""

    def __init__(self) -> None:
        self._echoes: dict[tuple[str, bytes], bytes] = {}
        self._locks: defaultdict[tuple[str, bytes], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def of(self, mapper: Command, piece: Piece, attempt: Attempt) -> bytes:
        key = piece.file.path, piece.header.text
        if piece.length is None and not piece.spool:  # No other task has this file.
            return await _try_on(piece.header.text, mapper, attempt)
        async with self._locks[key]:
            if key not in self._echoes:
                self._echoes[key] = await _try_on(piece.header.text, mapper, attempt)
            return self._echoes[key]


async def _try_on(header: bytes, mapper: Command, attempt: Attempt) -> bytes:
    """Its counters, stderr and side files are dropped. It may well fail for want of rows."""
    real, echo = attempt.supervision, bytearray()
    async with offloaded(TemporaryDirectory) as folder:
        moved = dict.fromkeys((SIDE_FOLDER, OLD_NAMES[SIDE_FOLDER]), file_uri(folder))
        trial = Supervision(
            folder=real.folder,
            env={**real.env, **moved},
            watchdog=real.watchdog,
            on_stderr=lambda lines: None,
            ok_statuses=range(-128, 256),
            timeout=real.timeout,
        )
        source = attempt.flow(iter([memoryview(header)]))
        await output_of(mapper, source, trial).into(Sink(echo.extend))
    return bytes(echo if echo.endswith(b"\n") or not echo else echo + b"\n")

"""Learns what a mapper prints for a header alone, so that it can be counted once."""

import threading
from tempfile import TemporaryDirectory

from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.engine.variables import OLD_NAMES, file_uri
from aiostream_mr.input.pieces import Piece
from aiostream_mr.process.command import Command
from aiostream_mr.process.program import run_program
from aiostream_mr.process.supervision import Supervision

SIDE_FOLDER = "mapreduce_task_output_dir"


class HeaderEchoes:
    """The mapper is tried once for each file, since what it prints may name that."""

    def __init__(self) -> None:
        self._echoes: dict[tuple[str, bytes], bytes] = {}
        self._locks: dict[str, threading.Lock] = {}

    def of(self, mapper: Command, piece: Piece, attempt: Attempt) -> bytes:
        key = piece.file.path, piece.header.text
        with self._locks.setdefault(piece.file.path, threading.Lock()):
            if key not in self._echoes:
                self._echoes[key] = _try_on(piece.header.text, mapper, attempt.supervision)
            return self._echoes[key]


def _try_on(header: bytes, mapper: Command, real: Supervision) -> bytes:
    """Its counters, stderr and side files are dropped. It may well fail for want of rows."""
    with TemporaryDirectory() as folder:
        moved = dict.fromkeys((SIDE_FOLDER, OLD_NAMES[SIDE_FOLDER]), file_uri(folder))
        trial = Supervision(
            folder=real.folder,
            env={**real.env, **moved},
            stop=real.stop,
            watchdog=real.watchdog,
            on_stderr=lambda lines: None,
            ok_statuses=range(-128, 256),
            timeout=real.timeout,
        )
        echo = b"".join(map(bytes, run_program(mapper, iter([memoryview(header)]), trial)))
    return echo if echo.endswith(b"\n") or not echo else echo + b"\n"

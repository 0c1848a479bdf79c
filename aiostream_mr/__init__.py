"""Hadoop Streaming for one big machine. This module is the whole public API."""

from importlib import import_module

TYPE_CHECKING = False  # Importing it from `typing` would cost every command 5 ms.
if TYPE_CHECKING:
    from aiostream_mr.engine.api import run as run
    from aiostream_mr.engine.blocking import run_sync as run_sync
    from aiostream_mr.engine.stream import Lines as Lines
    from aiostream_mr.engine.stream import stream as stream
    from aiostream_mr.errors import *  # noqa: F403
    from aiostream_mr.events import *  # noqa: F403
    from aiostream_mr.job import Job as Job

# Names are imported on first use, so that small commands need not load asyncio.
_NAMES = {
    "engine.api": "run",
    "engine.blocking": "run_sync",
    "engine.stream": "Lines stream",
    "errors": "InputError JobError MachineError OutputClosed OutputError RecordError "
    "SettingsError TaskFailed",
    "events": "Event JobStarted Notice PhaseStarted Result Task TaskFinished TaskRetried "
    "KeyShare Partitioned Progress RunningTask "
    "TaskStarted TaskStderr Timings",
    "job": "Job",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
__version__ = "0.1.0"

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__

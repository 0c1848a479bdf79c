"""Hadoop Streaming for one big machine. This module is the whole public API."""

from importlib import import_module

from aiostream_mr import extensions  # noqa: F401  # Makes kernels import as compiled code.
from aiostream_mr.version import __version__ as __version__

TYPE_CHECKING = False  # Importing it from `typing` would cost every command 5 ms.
if TYPE_CHECKING:
    from aiostream_mr.api.blocking import run_sync as run_sync
    from aiostream_mr.api.run import run as run
    from aiostream_mr.api.stream import Lines as Lines
    from aiostream_mr.api.stream import stream as stream
    from aiostream_mr.errors import InputError as InputError
    from aiostream_mr.errors import JobError as JobError
    from aiostream_mr.errors import MachineError as MachineError
    from aiostream_mr.errors import OutputClosed as OutputClosed
    from aiostream_mr.errors import OutputError as OutputError
    from aiostream_mr.errors import RecordError as RecordError
    from aiostream_mr.errors import SettingsError as SettingsError
    from aiostream_mr.errors import TaskFailed as TaskFailed
    from aiostream_mr.events import Event as Event
    from aiostream_mr.events import JobStarted as JobStarted
    from aiostream_mr.events import KeyShare as KeyShare
    from aiostream_mr.events import Notice as Notice
    from aiostream_mr.events import Partitioned as Partitioned
    from aiostream_mr.events import PhaseStarted as PhaseStarted
    from aiostream_mr.events import Progress as Progress
    from aiostream_mr.events import Result as Result
    from aiostream_mr.events import RunningTask as RunningTask
    from aiostream_mr.events import Task as Task
    from aiostream_mr.events import TaskFinished as TaskFinished
    from aiostream_mr.events import TaskRetried as TaskRetried
    from aiostream_mr.events import TaskStarted as TaskStarted
    from aiostream_mr.events import TaskStderr as TaskStderr
    from aiostream_mr.events import Timings as Timings
    from aiostream_mr.functions.current import batched as batched
    from aiostream_mr.functions.current import task as task
    from aiostream_mr.job import Job as Job

# Names are imported on first use, so that small commands need not load asyncio.
_NAMES = {
    "api.run": "run",
    "api.blocking": "run_sync",
    "api.stream": "Lines stream",
    "errors": "InputError JobError MachineError OutputClosed OutputError RecordError "
    "SettingsError TaskFailed",
    "events": "Event JobStarted KeyShare Notice Partitioned PhaseStarted Progress Result "
    "RunningTask Task TaskFinished TaskRetried TaskStarted TaskStderr Timings",
    "functions.current": "batched task",
    "job": "Job",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__

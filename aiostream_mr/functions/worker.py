"""The process that runs a user's function. It starts once per task, so it imports little."""

import _thread
import os
import sys
import time

from aiostream_mr.functions.emit_kernel import BadRecord, Emitter
from aiostream_mr.functions.stages_kernel import Mapping, Reducing
from aiostream_mr.references import FILE_MODULE, LOADING_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

FLUSH_SECONDS = 0.05
SHOWN_CHARACTERS = 200


def main(
    role: str,
    home: str,
    name: str,
    separator_hex: str,
    form: str,
    fields: str,
    read_bytes: str,
    *path: str,
) -> None:
    source, sink = _take_streams()
    sys.path[:0] = [*path, os.getcwd()]
    separator, count, is_mapper = bytes.fromhex(separator_hex), int(fields), role == "mapper"
    # A reducer's key is one string, however many fields it has.
    emitter = Emitter(sink, separator or b" ", *((count, 1) if is_mapper else (1, count)))
    blocks = _blocks(source, int(read_bytes), emitter)
    if form == "csv":
        from aiostream_mr.functions.csv_groups import CsvReducing

        stage: Mapping | Reducing | CsvReducing = CsvReducing(blocks, separator, count)
    else:
        stage = Mapping(blocks) if is_mapper else Reducing(blocks, separator, count)
    try:
        function = _load(home, name)
        _thread.start_new_thread(_ask_for_flushes, (emitter,))
        stage.run(function, emitter.emit_all)
    except Exception as error:
        _show(error, emitter.results)
        if stage.current is not None:
            more = "..." if len(stage.current) > SHOWN_CHARACTERS else ""
            shown = f"{stage.current[:SHOWN_CHARACTERS]!r}{more}"
            print(f"while processing the {'line' if is_mapper else 'key'} {shown}", file=sys.stderr)
        sys.exit(1)
    finally:
        emitter.flush()


def _take_streams() -> tuple[int, int]:
    """Keep the records where neither the user's code nor its children can touch them."""
    source, sink = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return source, sink


def _load(home: str, name: str) -> "Callable[..., object]":
    sys.argv = [home]
    os.environ[LOADING_VARIABLE] = home
    found: Any
    if "/" in home:
        found = sys.modules[FILE_MODULE] = type(sys)(FILE_MODULE)
        found.__file__ = os.path.abspath(home)
        sys.path.insert(0, os.path.dirname(os.path.realpath(home)))
        with open(home, "rb") as file:
            code = compile(file.read(), found.__file__, "exec")
        exec(code, vars(found))
    else:
        __import__(home)
        found = sys.modules[home]
    os.environ.pop(LOADING_VARIABLE, None)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        sys.exit(f"{home} has no function {name} when it is imported")
    return found  # type: ignore[no-any-return]


def _blocks(source: int, read_bytes: int, emitter: Emitter) -> "Iterator[bytes]":
    """Yield whole lines, and leave no output waiting while we wait for input."""
    unfinished: list[bytes] = []
    while True:
        emitter.flush()
        if not (data := os.read(source, read_bytes)):
            break
        if end := data.rfind(b"\n") + 1:
            block, unfinished = b"".join([*unfinished, data[:end]]), []
            yield block
        unfinished.append(data[end:])
    if any(unfinished):
        yield b"".join([*unfinished, b"\n"])


def _ask_for_flushes(emitter: Emitter) -> None:
    """Let a slow function's records out, without a look at the clock for each one."""
    while True:
        time.sleep(FLUSH_SECONDS)
        emitter.flush_soon()


def _show(error: Exception, results: object) -> None:
    import traceback

    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if "aiostream_mr/" not in frame.filename]
    if isinstance(error, BadRecord):
        if paused := getattr(results, "gi_frame", None):
            report.stack.extend(traceback.extract_stack(paused, limit=1))
        lines = [*report.stack.format(), f"bad record: {error}\n"]
    else:
        lines = list(report.format())
    sys.stderr.writelines(lines)

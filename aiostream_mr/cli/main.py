"""The entry point. Each command's module is imported only when it is the one to run."""

import errno
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module

from aiostream_mr.cli.commands import (
    BAD_USAGE,
    COMMANDS,
    EXAMPLES,
    FAILED,
    INTERRUPTED,
    PIPE_CLOSED,
)
from aiostream_mr.cli.terminal import say
from aiostream_mr.errors import OUT_OF_MEMORY, JobError, OutputClosed, SettingsError
from aiostream_mr.version import __version__


def usage() -> str:
    commands = "".join(f"  {name:<12}{summary}\n" for name, summary in COMMANDS.items())
    return (
        f"{EXAMPLES}\nusage: aiomr COMMAND [OPTIONS]\n\n{commands}\n"
        "`aiomr COMMAND --help` describes a command."
    )


def dispatch(words: list[str]) -> int:
    SettingsError.names_flags = True
    if words[:1] in (["-h"], ["--help"], ["help"]):
        print(usage())
        return 0
    if words == ["--version"]:
        print(f"aiomr {__version__}")
        return 0
    if not words or words[0] not in COMMANDS:
        from aiostream_mr.cli.words import nearest

        problem = "no command given"
        if words:
            hint = nearest(words[0], [*COMMANDS, "--help", "--version"])
            problem = f"unknown command {words[0]!r}{hint}"
        raise SettingsError(f"{problem}\n\n{usage()}")
    gc.disable()  # Collecting during imports finds nothing, and takes several milliseconds.
    module = import_module(f"aiostream_mr.cli.commands.{words[0]}")
    gc.freeze()
    gc.set_threshold(20_000)  # A job makes few cycles, but may list very many files.
    gc.enable()
    status: int = module.main(words[1:])
    return status


def _is_out_of_memory(error: Exception) -> bool:
    """An import that runs out of memory fails in one of several ways."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    signs = "failed to map", "error return without exception set"
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def main(*words: str) -> None:
    try:
        status = dispatch(list(words) or sys.argv[1:])
        if sys.stdout:
            sys.stdout.flush()
    except (OutputClosed, BrokenPipeError):
        status = PIPE_CLOSED
    except KeyboardInterrupt:
        status = INTERRUPTED
    except JobError as error:
        say(f"aiomr: {error}")
        status = BAD_USAGE if isinstance(error, SettingsError) else FAILED
    except (MemoryError, ImportError, OSError, SystemError) as error:
        if not _is_out_of_memory(error):
            raise
        say(f"aiomr: {OUT_OF_MEMORY}")
        status = FAILED
    except SystemExit as leaving:
        status = int(leaving.code or 0)
        with suppress(OSError):
            sys.stdout.flush()
    os._exit(status)  # All is cleaned up, and tearing down the interpreter would only take time.

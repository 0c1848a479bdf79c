"""Kills what a job left behind. Run as a script, this is the watchdog process.

It starts with every job and has no site-packages, so it imports next to nothing.
"""

import os
import select
import sys
import time

# Each message is one of these bytes, then a group id or a path, then NUL.
WATCH_GROUP, FORGET_GROUP, WATCH_PATH = b"G", b"g", b"P"
_SIGKILL = 9
_PARENT_CHECK_SECONDS = 0.25
_ROUNDS, _ROUND_SECONDS = 20, 0.01


def kill_group(pid: int) -> None:
    try:
        os.killpg(pid, _SIGKILL)
    except (ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
        return


def sweep(marker: str) -> None:
    """On Linux, kill every other process whose environment holds marker, a `NAME=value`."""
    if sys.platform != "linux" or not os.path.isdir("/proc"):
        return
    entry = b"\0" + os.fsencode(marker) + b"\0"
    for _ in range(_ROUNDS):  # A process may fork between our look and our kill.
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {os.getpid()}
        if not sum(_kill_if_marked(pid, entry) for pid in pids):
            return
        time.sleep(_ROUND_SECONDS)


def _kill_if_marked(pid: int, entry: bytes) -> bool:
    try:
        with open(f"/proc/{pid}/environ", "rb") as environment:
            if entry not in b"\0" + environment.read():
                return False
        os.kill(pid, _SIGKILL)
    except OSError:  # It has gone, or is another user's.
        return False
    return True


def _watch_until_engine_dies(engine: int) -> tuple[set[bytes], set[bytes]]:
    groups: set[bytes] = set()
    paths: set[bytes] = set()
    actions = {WATCH_GROUP: groups.add, FORGET_GROUP: groups.discard, WATCH_PATH: paths.add}
    unfinished = b""
    while True:
        # A fork of the engine can hold the pipe open after the engine has died.
        orphaned = os.getppid() != engine
        if select.select([0], [], [], 0 if orphaned else _PARENT_CHECK_SECONDS)[0]:
            data = os.read(0, 65536)
            if not data:
                return groups, paths
            *messages, unfinished = (unfinished + data).split(b"\0")
            for message in messages:
                actions[message[:1]](message[1:])
        elif orphaned:
            return groups, paths


def remove_tree(path: str) -> None:
    """Remove as much as can be of a folder or a file."""
    from contextlib import suppress

    for remove in os.rmdir, os.unlink:
        with suppress(OSError):
            remove(path)
    if os.path.lexists(path):
        import shutil

        for parent, names, _ in os.walk(path):  # A task or an archive may leave read-only folders.
            for folder in (os.path.join(parent, name) for name in names):
                if not os.path.islink(folder):
                    with suppress(OSError):
                        os.chmod(folder, 0o700)
        shutil.rmtree(path, ignore_errors=True)


def _remove(path: str) -> None:
    for _ in range(_ROUNDS):  # A dying task may still add a file.
        remove_tree(path)
        if not os.path.lexists(path):
            return
        time.sleep(_ROUND_SECONDS)


def _main(engine: str, marker: str) -> None:
    groups, paths = _watch_until_engine_dies(int(engine))
    for group in groups:
        kill_group(int(group))
    sweep(marker)
    for path in paths:
        _remove(os.fsdecode(path))


if __name__ == "__main__":
    _main(*sys.argv[1:])

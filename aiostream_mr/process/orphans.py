"""Kills what a job left behind. Run as a script, this is the watchdog process.

It starts with a process's first job and has no site-packages, so it imports next to nothing.
"""

import os
import select
import sys
import time

# An order is one of these bytes, then its subject, then NUL. FORGET before one takes it back.
KILL_GROUP, SWEEP, REMOVE, REMOVE_IF_MOVED, FORGET = b"1", b"2", b"3", b"4", b"-"
JOB_VARIABLE = "AIOMR_JOB"
_SIGKILL = 9
_PARENT_CHECK_SECONDS = 0.25
_ROUNDS, _ROUND_SECONDS = 20, 0.01


def sweep(job: str) -> None:
    """On Linux, kill every other process that has this job's name in its environment."""
    if sys.platform != "linux" or not os.path.isdir("/proc"):
        return
    entry = b"\0" + os.fsencode(f"{JOB_VARIABLE}={job}") + b"\0"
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


def _orders_until_engine_dies(engine: int) -> set[bytes]:
    orders: set[bytes] = set()
    unfinished = b""
    while True:
        # A fork of the engine can hold the pipe open after the engine has died.
        orphaned = os.getppid() != engine
        if select.select([0], [], [], 0 if orphaned else _PARENT_CHECK_SECONDS)[0]:
            data = os.read(0, 65536)
            if not data:
                return orders
            *messages, unfinished = (unfinished + data).split(b"\0")
            for message in messages:
                if message.startswith(FORGET):
                    orders.discard(message[1:])
                else:
                    orders.add(message)
        elif orphaned:
            return orders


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


def _carry_out(kind: bytes, subject: str) -> None:
    if kind == KILL_GROUP:
        os.killpg(int(subject), _SIGKILL)
    elif kind == SWEEP:
        sweep(subject)
    elif kind == REMOVE:
        _remove(subject)
    else:
        inode, target, path = subject.split("\1")
        if os.stat(target).st_ino == int(inode):
            _remove(path)


def _main(engine: str) -> None:
    orders = _orders_until_engine_dies(int(engine))
    from contextlib import suppress

    for order in sorted(orders):  # Processes go first, or they could write more files.
        with suppress(OSError):
            _carry_out(order[:1], os.fsdecode(order[1:]))


if __name__ == "__main__":
    _main(*sys.argv[1:])

"""How much of this machine a job may use."""

import os
import re
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress

from aiostream_mr.blocks import KIB, MIB
from aiostream_mr.errors import SettingsError

_PROC, _CGROUPS = "/proc", "/sys/fs/cgroup"
_SMALLEST_PIPE, _LARGEST_PIPE = 16 * KIB, MIB
# macOS refuses an infinite limit, and older versions anything above the second of these.
_DESCRIPTOR_LIMITS = (65_536, 10_240)


def usable_cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(f"{folder}/cpu.max") or _numbers(
            f"{folder}/cpu.cfs_quota_us", f"{folder}/cpu.cfs_period_us"
        )
        if len(quota) == 2:  # With no limit, there is only the period.
            limits.append(-(-quota[0] // quota[1]))
    return max(1, min(limits))


def usable_memory() -> int:
    """Return the least of RAM and every cgroup limit, in bytes. Tasks share it with us."""
    limits = [os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()]
    for folder in _cgroup_folders("memory"):
        names = ("memory.max", "memory.high", "memory.limit_in_bytes")
        limits += _numbers(*(f"{folder}/{name}" for name in names))
    return min(limits)


def address_room() -> int | None:
    """Return how many more bytes `ulimit -v` lets this process map, if it sets a limit."""
    soft, _ = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY:
        return None
    return soft - sum(_numbers(f"{_PROC}/self/statm")[:1]) * resource.getpagesize()


def pipe_quotas() -> list[int]:
    """Return the limits on the bytes that all of a user's pipes may hold."""
    paths = (f"{_PROC}/sys/fs/pipe-user-pages-{kind}" for kind in ("soft", "hard"))
    return [pages * resource.getpagesize() for pages in _numbers(*paths) if pages]


def pipe_bytes(pipe_count: int) -> int:
    """Return a size at which this many pipes take at most half of the user's quota."""
    limits = [_LARGEST_PIPE, *_numbers(f"{_PROC}/sys/fs/pipe-max-size")]
    limits += [quota // 2 // max(1, pipe_count) for quota in pipe_quotas()]
    # The kernel would round up to a power of two.
    return 1 << max(min(limits), _SMALLEST_PIPE).bit_length() - 1


def descriptor_room() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        soft = _DESCRIPTOR_LIMITS[0]
    try:
        used = len(os.listdir("/dev/fd")) - 1  # One is the listing's own.
    except OSError as error:
        used = 3 if isinstance(error, FileNotFoundError) else soft
    return max(0, soft - used)


def raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for limit in _DESCRIPTOR_LIMITS:
        wanted = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and wanted > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return


def mounts() -> Iterator[tuple[str, str]]:
    """On Linux, yield each mount point, with no slash at its end, and its kind of filesystem."""
    for line in _text(f"{_PROC}/self/mounts").split("\n")[:-1]:
        _, escaped, filesystem, *_ = line.split(" ")
        mount = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped)
        yield mount.rstrip("/"), filesystem


def is_in_ram(path: str | os.PathLike[str]) -> bool:
    """Tell whether path, which need not exist yet, is on tmpfs or ramfs."""
    inside, nearest, kind = os.path.realpath(path) + "/", "", ""
    for mount, filesystem in mounts():
        if inside.startswith(mount + "/") and len(mount) >= len(nearest):
            nearest, kind = mount, filesystem
    return kind in ("tmpfs", "ramfs")


def require_child_statuses() -> None:
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        raise SettingsError(
            "SIGCHLD is ignored in this process, so failed programs would seem to succeed; "
            "call signal.signal(signal.SIGCHLD, signal.SIG_DFL) first"
        )


def _cgroup_folders(controller: str) -> Iterator[str]:
    """Yield our cgroups of both versions and all their ancestors. Some may not exist."""
    for line in _text(f"{_PROC}/self/cgroup").split("\n")[:-1]:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = f"{_CGROUPS}/{controller}" if controllers else _CGROUPS
            names = [name for name in path.split("/") if name]
            for depth in range(len(names) + 1):
                yield os.path.join(root, *names[:depth])


def _numbers(*paths: str) -> list[int]:
    """Leaves out `max` and `-1`, which mean no limit."""
    return [int(word) for path in paths for word in _text(path).split() if word.isdigit()]


def _text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""

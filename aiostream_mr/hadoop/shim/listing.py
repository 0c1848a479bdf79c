"""The `fs` commands that describe files."""

import grp
import os
import pwd
import re
import stat
import time
from functools import cache

from aiostream_mr.hadoop.shim.call import Call
from aiostream_mr.hadoop.shim.namespace import Item

BLOCK_SIZE = 128 << 20  # What HDFS would report.


def ls(call: Call) -> None:
    def show(items: list[Item]) -> None:
        if "t" in call.flags:
            items.sort(key=lambda item: -_listed_time(call, item.status()))
        elif "S" in call.flags:
            items.sort(key=lambda item: -_length(item.status()))
        call.each(reversed(items) if "r" in call.flags else items, show_entry)

    def show_entry(item: Item) -> None:
        line = item.shown if "C" in call.flags else _long_line(call, item)
        if "q" in call.flags:
            line = "".join(letter if letter.isprintable() else "?" for letter in line)
        call.console.line(line)
        if "R" in call.flags and "d" not in call.flags and _is_plain_folder(item):
            show(item.children())

    def show_argument(item: Item) -> None:
        if not item.is_folder() or "d" in call.flags:
            return show_entry(item)
        children = item.children()
        if children and not call.flags.keys() & {"R", "C"}:
            call.console.line(f"Found {len(children)} items")
        show(children)

    call.each(call.matches(call.words or ["."]), show_argument)


def du(call: Call) -> None:
    rows = [("SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME")]
    rows = rows if "v" in call.flags else []

    def measure(item: Item) -> None:
        is_opened = item.is_folder() and "s" not in call.flags
        for each in item.children() if is_opened else [item]:
            size = _size_text(call, _totals(each, follow=not is_opened)[2])
            rows.append((size, size, each.shown))

    call.each(call.matches(call.words or ["."]), measure)
    first, second = (max((len(row[n]) for row in rows), default=0) for n in (0, 1))
    for size, consumed, shown in rows:
        call.console.line(f"{size:<{first}}  {consumed:<{second}}  {shown}")


def count(call: Call) -> None:
    def row(quotas: str, *cells: object) -> None:
        before = "{:>12} {:>15} {:>15} {:>15} ".format(*quotas.split()) * ("q" in call.flags)
        call.console.line(before + "{:>12} {:>12} {:>18} {}".format(*cells))

    def show(item: Item) -> None:
        totals = (_size_text(call, total) for total in _totals(item, follow=True))
        row("none inf none inf", *totals, item.shown)

    if "v" in call.flags:
        quotas = "QUOTA REM_QUOTA SPACE_QUOTA REM_SPACE_QUOTA"
        row(quotas, "DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE", "PATHNAME")
    call.each(call.matches(call.words or ["."]), show)


def stat_(call: Call) -> None:
    has_format = len(call.words) > 1 and "%" in call.words[0]
    form = call.words[0] if has_format else "%y"

    def show(item: Item) -> None:
        status = os.stat(item.target())
        is_folder = stat.S_ISDIR(status.st_mode)
        fields = {
            "a": f"{stat.S_IMODE(status.st_mode):o}",
            "A": stat.filemode(status.st_mode)[1:],
            "b": _length(status),
            "F": "directory" if is_folder else "regular file",
            "g": _group(status.st_gid),
            "n": item.name,
            "o": 0 if is_folder else BLOCK_SIZE,
            "r": int(not is_folder),
            "u": _owner(status.st_uid),
            "x": time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(status.st_atime)),
            "X": status.st_atime_ns // 10**6,
            "y": time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(status.st_mtime)),
            "Y": status.st_mtime_ns // 10**6,
        }
        call.console.line(re.sub("%(.)", lambda code: str(fields.get(code[1], code[1])), form))

    call.each(call.matches(call.words[has_format:]), show)


def test(call: Call) -> None:
    def check(item: Item) -> None:
        path = item.target()
        length = _length(item.status())
        answers = {
            "e": os.path.exists(path),
            "d": os.path.isdir(path),
            "f": os.path.isfile(path),
            "s": length > 0,
            "z": length == 0,
            "r": os.access(path, os.R_OK),
            "w": os.access(path, os.W_OK),
        }
        call.has_failed |= not all(answers[flag] for flag in call.flags)

    items = call.matches(call.words, missing_ok=True)
    call.has_failed |= not items
    call.each(items, check)


def _is_plain_folder(item: Item) -> bool:
    """Walks do not follow links, which could lead round in a circle."""
    return not item.is_link() and item.is_folder()


def _length(status: os.stat_result) -> int:
    return status.st_size if stat.S_ISREG(status.st_mode) else 0


def _totals(item: Item, follow: bool = False) -> tuple[int, int, int]:
    """Return the number of folders, files and bytes."""
    if not (item.is_folder() if follow else _is_plain_folder(item)):
        return 0, 1, _length(item.status())
    folders, files, size = map(sum, zip((1, 0, 0), *map(_totals, item.children()), strict=True))
    return folders, files, size


def _size_text(call: Call, size: int) -> str:
    unit = max(0, size.bit_length() - 1) // 10
    if "h" not in call.flags or not unit:
        return str(size)
    return f"{size / 1024**unit:.{1 if size % 1024**unit else 0}f} {'KMGTPE'[unit - 1]}"


def _listed_time(call: Call, status: os.stat_result) -> int:
    return status.st_atime_ns if "u" in call.flags else status.st_mtime_ns


def _long_line(call: Call, item: Item) -> str:
    status = item.status()
    copies = "-" if stat.S_ISDIR(status.st_mode) else "1"
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(_listed_time(call, status) // 10**9))
    return (
        f"{stat.filemode(status.st_mode)} {copies:>3} {_owner(status.st_uid)} "
        f"{_group(status.st_gid)} {_size_text(call, _length(status)):>10} {when} {item.shown}"
    )


@cache
def _owner(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


@cache
def _group(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)

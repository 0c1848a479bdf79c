"""`hadoop fs`: its commands, their flags, and its exit statuses."""

from collections.abc import Callable
from typing import NamedTuple

from aiostream_mr.hadoop.shim import changing, copying, listing, reading
from aiostream_mr.hadoop.shim.call import Call, Console
from aiostream_mr.hadoop.shim.namespace import Namespace

FAILED, BAD_USAGE = 1, 255


class Command(NamedTuple):
    run: Callable[[Call], None]
    flags: str
    operands: str  # Those in brackets are optional, and "..." allows any number.


_PUT = Command(copying.put, "f p l d t= q=", "<localsrc> ... [<dst>]")
_GET = Command(copying.get, "f p crc ignoreCrc t= q=", "<src> ... [<localdst>]")
COMMANDS = {
    "appendToFile": Command(copying.append_to_file, "", "<localsrc> ... <dst>"),
    "cat": Command(reading.cat, "ignoreCrc", "<src> ..."),
    "chgrp": Command(changing.leave_unchanged, "R", "<group> <path> ..."),
    "chmod": Command(changing.leave_unchanged, "R", "<mode> <path> ..."),
    "chown": Command(changing.leave_unchanged, "R", "<owner> <path> ..."),
    "copyFromLocal": _PUT,
    "copyToLocal": _GET,
    "count": Command(listing.count, "q h v x", "[<path>] ..."),
    "cp": Command(copying.cp, "f p d t= q=", "<src> ... <dst>"),
    "du": Command(listing.du, "s h v x", "[<path>] ..."),
    "get": _GET,
    "getmerge": Command(copying.getmerge, "nl skip-empty-file", "<src> ... <localdst>"),
    "head": Command(reading.head, "", "<file>"),
    "ls": Command(listing.ls, "C d h R t S r", "[<path>] ..."),
    "mkdir": Command(changing.mkdir, "p", "<path> ..."),
    "moveFromLocal": Command(copying.move_from_local, "", "<localsrc> ... [<dst>]"),
    "mv": Command(copying.mv, "", "<src> ... <dst>"),
    "put": _PUT,
    "rm": Command(changing.rm, "f r R skipTrash safely", "<src> ..."),
    "rmdir": Command(changing.rmdir, "-ignore-fail-on-non-empty", "<dir> ..."),
    "setrep": Command(changing.leave_unchanged, "R w", "<rep> <path> ..."),
    "stat": Command(listing.stat_, "", "[<format>] <path> ..."),
    "tail": Command(reading.tail, "", "<file>"),
    "test": Command(listing.test, "d e f s z r w", "<path>"),
    "text": Command(reading.text, "ignoreCrc", "<src> ..."),
    "touch": Command(changing.touchz, "", "<path> ..."),
    "touchz": Command(changing.touchz, "", "<path> ..."),
}
_OLD_NAMES = {"lsr": ("ls", "R"), "dus": ("du", "s"), "rmr": ("rm", "r")}


class _Misuse(Exception):
    """The words do not fit the command."""


def run_fs(words: list[str], namespace: Namespace, console: Console) -> int:
    """words start at the command, after any generic options."""
    first = words[0] if words else ""
    typed = first.removeprefix("-")
    name, *implied = _OLD_NAMES.get(typed, (typed,))
    everything = "\n".join(f"\t[{_usage(each)}]" for each in COMMANDS)
    if first in ("-help", "-usage"):
        console.line(f"Usage: hadoop fs [generic options]\n{everything}")
        return 0
    if name not in COMMANDS or typed == first:
        problem = f"{first}: Unknown command, or one that aiomr's shim lacks\n" if words else ""
        console.warn(f"{problem}Usage: hadoop fs [generic options]\n{everything}")
        return BAD_USAGE
    try:
        flags, operands = _parse(name, words[1:])
    except _Misuse as misuse:
        console.warn(f"{first}: {misuse}\nUsage: hadoop fs [generic options] {_usage(name)}")
        return BAD_USAGE
    call = Call(typed, {*flags, *implied}, operands, namespace, console)
    with call.trying(operands[-1] if operands else "."):
        COMMANDS[name].run(call)
    return FAILED if call.has_failed else 0


def _usage(name: str) -> str:
    flags = (f"[-{flag.replace('=', ' <n>')}]" for flag in COMMANDS[name].flags.split())
    return " ".join([f"-{name}", *flags, COMMANDS[name].operands])


def _parse(name: str, words: list[str]) -> tuple[set[str], list[str]]:
    """Flags come first, and are never joined as in `-rf`."""
    known, shapes = COMMANDS[name].flags.split(), COMMANDS[name].operands.split()
    flags, words = set(), list(words)
    while words and words[0].startswith("-") and words[0] != "-":
        flag = words.pop(0)[1:]
        if flag == "-":
            break
        if f"{flag}=" in known:  # These tune threads.
            del words[:1]
        elif flag in known:
            flags.add(flag)
        else:
            raise _Misuse(f"Illegal option -{flag}")
    least = sum(shape.startswith("<") for shape in shapes)
    if len(words) < least:
        raise _Misuse(f"Not enough arguments: expected {least} but got {len(words)}")
    if len(words) > least and "..." not in shapes:
        raise _Misuse(f"Too many arguments: expected {least} but got {len(words)}")
    if name == "test" and len(flags) != 1:
        raise _Misuse("Only one test flag is allowed" if flags else "No test flag given")
    return flags, words

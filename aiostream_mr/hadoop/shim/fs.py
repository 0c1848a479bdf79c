"""`hadoop fs`: its commands, their flags, and its exit statuses."""

import re
from collections.abc import Callable
from typing import NamedTuple

from aiostream_mr.hadoop.shim import changing, copying, listing, reading
from aiostream_mr.hadoop.shim.call import Call, Console, Misuse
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
    "cp": Command(copying.cp, "f p[topax] d t= q=", "<src> ... <dst>"),
    "du": Command(listing.du, "s h v x", "[<path>] ..."),
    "get": _GET,
    "getmerge": Command(copying.getmerge, "nl skip-empty-file", "<src> ... <localdst>"),
    "head": Command(reading.head, "", "<file>"),
    "ls": Command(listing.ls, "C d h q R t S r u", "[<path>] ..."),
    "mkdir": Command(changing.mkdir, "p", "<path> ..."),
    "moveFromLocal": Command(copying.move_from_local, "f p l d", "<localsrc> ... [<dst>]"),
    "mv": Command(copying.mv, "", "<src> ... <dst>"),
    "put": _PUT,
    "rm": Command(changing.rm, "f r R skipTrash safely", "<src> ..."),
    "rmdir": Command(changing.rmdir, "-ignore-fail-on-non-empty", "<dir> ..."),
    "setrep": Command(changing.leave_unchanged, "R w", "<rep> <path> ..."),
    "stat": Command(listing.stat_, "", "[<format>] <path> ..."),
    "tail": Command(reading.tail, "", "<file>"),
    "test": Command(listing.test, "d e f s z r w", "<path>"),
    "text": Command(reading.text, "ignoreCrc", "<src> ..."),
    "touch": Command(changing.touch, "a m t= c", "<path> ..."),
    "touchz": Command(changing.touch, "", "<path> ..."),
}
_OLD_NAMES = {"lsr": ("ls", "R"), "dus": ("du", "s"), "rmr": ("rm", "r")}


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
        call = Call(typed, flags | dict.fromkeys(implied, ""), operands, namespace, console)
        with call.trying(operands[-1] if operands else "."):
            COMMANDS[name].run(call)
    except Misuse as misuse:
        console.warn(f"{first}: {misuse}\nUsage: hadoop fs [generic options] {_usage(name)}")
        return BAD_USAGE
    return FAILED if call.has_failed else 0


def _usage(name: str) -> str:
    flags = (f"[-{flag.replace('=', ' <value>')}]" for flag in COMMANDS[name].flags.split())
    return " ".join([f"-{name}", *flags, COMMANDS[name].operands])


def _parse(name: str, words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Flags come first, and are never joined as in `-rf`."""
    known, shapes = COMMANDS[name].flags.split(), COMMANDS[name].operands.split()
    flags, words = {}, list(words)
    while words and words[0].startswith("-") and words[0] != "-":
        flag = words.pop(0)[1:]
        if flag == "-":
            break
        if f"{flag}=" in known:
            if not words:
                raise Misuse(f"Option -{flag} needs a value")
            flags[flag] = words.pop(0)
        elif flag in known:
            flags[flag] = ""
        elif "p[topax]" in known and re.fullmatch("p(?i:[topax]*)", flag):
            flags["p"] = flag[1:].lower()
        else:
            raise Misuse(f"Illegal option -{flag}")
    least = sum(shape.startswith("<") for shape in shapes)
    if len(words) < least:
        raise Misuse(f"Not enough arguments: expected {least} but got {len(words)}")
    if len(words) > least and "..." not in shapes:
        raise Misuse(f"Too many arguments: expected {least} but got {len(words)}")
    if name == "test" and len(flags) != 1:
        raise Misuse("Only one test flag is allowed" if flags else "No test flag given")
    return flags, words

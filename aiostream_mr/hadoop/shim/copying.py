"""The `fs` commands that copy and move. None of them replaces a folder."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress

from aiostream_mr.hadoop.shim.call import Call
from aiostream_mr.hadoop.shim.changing import movable_entry, remove, require_parent
from aiostream_mr.hadoop.shim.namespace import MISSING, Item, PathError, is_within
from aiostream_mr.hadoop.shim.reading import Chunks, cat, contents


def put(call: Call) -> None:
    words, to = _sources_and_destination(call)
    if words == ["-"]:
        target = call.namespace.destination(to)
        if to.endswith("/") and not target.exists():
            raise PathError(to, MISSING)
        os.makedirs(os.path.dirname(target.entry()), exist_ok=True)  # Hadoop does, for stdin only.
        _write(target, contents(None), replace="f" in call.flags)
    else:
        _transfer(call, _local_sources(call, words), to, _copy)


def move_from_local(call: Call) -> None:
    def move(call: Call, source: Item, target: Item) -> None:
        if target.is_folder():  # Unlike a copy, a move merges no folders.
            raise PathError(target.shown, "File exists")
        # Only a failure inside this source is a reason to keep it.
        had_failed, call.has_failed = call.has_failed, False
        _copy(call, source, target)
        if not call.has_failed:
            remove(call, source)
        call.has_failed |= had_failed

    words, to = _sources_and_destination(call)
    _transfer(call, _local_sources(call, words), to, move)


def get(call: Call) -> None:
    call.words, to = _sources_and_destination(call)
    if to == "-":
        cat(call)
    else:
        _transfer(call, call.matches(call.words), to, _copy, local=True)


def cp(call: Call) -> None:
    _transfer(call, call.matches(call.words[:-1]), call.words[-1], _copy)


def mv(call: Call) -> None:
    _transfer(call, call.matches(call.words[:-1]), call.words[-1], _rename)


def getmerge(call: Call) -> None:
    files = []
    for item in call.matches(call.words[:-1]):
        inside = item.children() if item.is_folder() else [item]
        files += [each for each in inside if not each.is_folder()]

    def merged() -> Iterator[bytes]:
        for file in files:
            yield from contents(file)
            if "nl" in call.flags and (
                "skip-empty-file" not in call.flags or file.status().st_size
            ):
                yield b"\n"

    if call.has_failed:
        return
    target = call.namespace.item(call.words[-1], local=True)
    if target.path == "/dev/stdout":
        for chunk in merged():
            call.console.write(chunk)
    elif os.path.exists(path := target.target()) and not os.path.isfile(path):
        _append(target, merged())  # Such as a pipe.
    else:
        os.makedirs(os.path.dirname(target.entry()), exist_ok=True)
        _write(target, merged(), replace=True)


def append_to_file(call: Call) -> None:
    words, target = call.words[:-1], call.namespace.destination(call.words[-1])
    if words == ["-"]:
        return _append(target, contents(None))

    def append(source: Item) -> None:
        _require_apart(source, target)
        _append(target, contents(source))

    call.each(_local_sources(call, words), append)


def _sources_and_destination(call: Call) -> tuple[list[str], str]:
    return (call.words[:-1], call.words[-1]) if len(call.words) > 1 else (call.words, ".")


def _local_sources(call: Call, words: list[str]) -> list[Item]:
    """The shell has already expanded these, so a name that exists is not a glob."""
    items: list[Item] = []
    for word in words:
        with call.trying(word):
            literal = call.namespace.item(word, local=True)
            items += (found := [literal] if literal.exists() else call.namespace.glob(word, True))
            if not found:
                raise PathError(word, MISSING)
    return items


def _transfer(
    call: Call,
    sources: list[Item],
    to: str,
    action: Callable[[Call, Item, Item], None],
    local: bool = False,
) -> None:
    if not sources:
        return
    destination = call.namespace.item(to, local) if local else call.namespace.destination(to)
    call.namespace.provide_home(destination)
    if destination.is_folder():
        call.each(sources, lambda item: action(call, item, _inside(destination, item)))
    elif len(sources) > 1 or to.endswith("/"):
        raise PathError(to, "Is not a directory" if destination.exists() else MISSING)
    else:
        require_parent(call, destination)
        call.each(sources, lambda item: action(call, item, destination))


def _inside(folder: Item, source: Item) -> Item:
    """As in Hadoop, `.` and `/` stand for what they hold."""
    return folder.child(source.name) if source.name and source.shown != "." else folder


def _require_apart(source: Item, target: Item) -> None:
    start, end = (os.path.realpath(item.target()) for item in (source, target))
    if is_within(end, start):
        problem = "are identical" if start == end else "is a subdirectory of itself"
        raise PathError(f"{source.shown}' to `{target.shown}", problem)


def _rename(call: Call, source: Item, target: Item) -> None:
    if source.root != target.root:
        raise PathError(source.shown, "Does not match target filesystem")
    if target.exists():
        raise PathError(target.shown, "File exists")
    if not source.is_link():
        _require_apart(source, target)
    os.rename(movable_entry(call, source), target.entry())


def _copy(call: Call, source: Item, target: Item, above: tuple[str, ...] = ()) -> None:
    """Links are followed, so that no copy holds one. above has the folders being copied."""
    _require_apart(source, target)
    status = os.stat(source.target())
    if stat.S_ISDIR(status.st_mode):
        if (real := os.path.realpath(source.target())) in above:
            raise PathError(source.shown, "Too many levels of symbolic links")
        if target.exists() and not target.is_folder():
            raise PathError(target.shown, "Is not a directory")
        os.makedirs(target.target(), exist_ok=True)
        above = (*above, real, os.path.realpath(target.target()))
        call.each(source.children(), lambda item: _copy(call, item, target.child(item.name), above))
    elif above and not stat.S_ISREG(status.st_mode):
        raise PathError(source.shown, "Is not a regular file")
    else:
        _write(target, contents(source), replace="f" in call.flags)
    kept = {*(call.flags["p"] or "tp")} if "p" in call.flags else set()
    if kept & {"p", "a"}:  # An ACL includes the mode.
        os.chmod(target.target(), stat.S_IMODE(status.st_mode) & 0o777)
    if "t" in kept:
        os.utime(target.target(), ns=(status.st_atime_ns, status.st_mtime_ns))


def _write(target: Item, chunks: Chunks, replace: bool) -> None:
    """The file appears whole or not at all."""
    if target.is_folder():
        raise PathError(target.shown, "Is a directory")
    if target.exists() and not (replace and os.path.isfile(target.target())):
        raise PathError(target.shown, "File exists")
    entry = os.path.realpath(target.target())  # A link, such as /dev/stderr, is not replaced.
    staged = os.path.join(os.path.dirname(entry), f".{os.urandom(8).hex()}._COPYING_")
    try:
        with open(staged, "xb") as file:
            file.writelines(chunks)
        os.replace(staged, entry)
    except OSError as error:
        if error.filename != staged:
            raise
        raise PathError(target.shown, error.strerror or str(error)) from None
    finally:
        with suppress(OSError):
            os.unlink(staged)


def _append(target: Item, chunks: Chunks) -> None:
    os.makedirs(os.path.dirname(target.target()), exist_ok=True)
    with open(target.target(), "ab") as file:
        file.writelines(chunks)

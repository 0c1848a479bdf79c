"""The `fs` commands that make and remove entries."""

import os
import time

from aiostream_mr.hadoop.shim.call import Call, Misuse
from aiostream_mr.hadoop.shim.namespace import MISSING, Item, PathError, is_within


def mkdir(call: Call) -> None:
    def action(item: Item) -> None:
        if item.exists() and not item.is_folder():
            raise PathError(item.shown, "Is not a directory")
        if "p" in call.flags:
            os.makedirs(item.target(), exist_ok=True)
        else:
            require_parent(call, item)
            os.mkdir(item.target())

    call.each_to_make(action)


def touch(call: Call) -> None:
    when = _timestamp(call.flags["t"]) if "t" in call.flags else time.time_ns()
    only = call.flags.keys() & {"a", "m"}

    def action(item: Item) -> None:
        require_parent(call, item)
        if "c" in call.flags and not item.exists():
            return
        with open(item.target(), "ab") as file:
            if file.tell() and call.name == "touchz":
                raise PathError(item.shown, "Not a zero-length file")
            if not call.flags.keys() - {"c"}:  # Unlike a given time, this needs no ownership.
                return os.utime(file.fileno())
            old = os.fstat(file.fileno())
            accessed = old.st_atime_ns if only == {"m"} else when
            modified = old.st_mtime_ns if only == {"a"} else when
            os.utime(file.fileno(), ns=(accessed, modified))

    call.each_to_make(action)


def _timestamp(text: str) -> int:
    try:
        return int(time.mktime(time.strptime(text, "%Y%m%d:%H%M%S"))) * 10**9
    except (ValueError, OverflowError):
        raise Misuse(f"Unable to parse the timestamp {text}: expected yyyyMMdd:HHmmss") from None


def rm(call: Call) -> None:
    def action(item: Item) -> None:
        if not call.flags.keys() & {"r", "R"} and not item.is_link() and item.is_folder():
            raise PathError(item.shown, "Is a directory")
        if remove(call, item):
            call.console.line(f"Deleted {item.shown}")

    call.each(call.matches(call.words, missing_ok="f" in call.flags), action)


def rmdir(call: Call) -> None:
    def action(item: Item) -> None:
        if item.is_link() or not item.is_folder():
            raise PathError(item.shown, "Is not a directory")
        if not item.children():
            remove(call, item)
        elif "-ignore-fail-on-non-empty" not in call.flags:
            raise PathError(item.shown, "Directory is not empty")

    call.each(call.matches(call.words), action)


def leave_unchanged(call: Call) -> None:
    """For modes, owners and replicas, which mean nothing to one user on one machine."""
    if call.matches(call.words[1:]):
        call.note("has no effect in aiomr's shim")


def require_parent(call: Call, item: Item) -> None:
    if item.path != item.root:
        parent = item._replace(path=os.path.dirname(item.path))
        call.namespace.provide_home(parent)
        if not parent.is_folder():
            raise PathError(item.shown, MISSING)


def movable_entry(call: Call, item: Item) -> str:
    """Return item's own path, unless the root would go with it."""
    entry, folder = item.entry(), call.namespace.root
    status = os.lstat(entry)
    while not os.path.samestat(status, os.lstat(folder)):  # Names could differ in case.
        if is_within("/", folder):
            return entry
        folder = os.path.dirname(folder)
    raise PathError(item.shown, "Cannot remove or move the root of the file system")


def remove(call: Call, item: Item) -> bool:
    """Return False if item is a local folder, which is only renamed."""
    entry = movable_entry(call, item)
    if item.is_link() or not item.is_folder():
        os.unlink(entry)
    elif item.root:
        import shutil

        shutil.rmtree(entry)
    else:
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"
        trash = os.path.join(os.path.dirname(entry), f".trash-{item.name[:50]}-{stamp}")
        os.rename(entry, trash)
        call.note(f"Moved: '{item.shown}' to trash at: {trash} (local folders are never deleted)")
        return False
    return True

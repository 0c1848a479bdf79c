"""Copies a remote file or folder to this machine."""

import os
import threading

from aiostream_mr.blocks import in_memory
from aiostream_mr.storage.reading import read_file
from aiostream_mr.storage.remote_tree import RemoteTree


def download(url: str, folder: str) -> str:
    """Return the copy's path. It keeps its name, whose suffix may say how to unpack it."""
    tree = RemoteTree(url)
    last = os.path.basename(tree.pattern.rstrip("/"))
    path = os.path.join(folder, last if last.strip(".") else "copy")
    os.mkdir(folder)
    _copy(tree, tree.pattern, path)
    return path


def _copy(tree: RemoteTree, name: str, path: str) -> None:
    if file := tree.describe(name):
        with open(path, "xb") as copy:
            copy.writelines(in_memory(read_file(file, 0, None, threading.Event())))
        os.chmod(path, 0o700)  # Object stores have no modes, and it may be a program.
        return
    os.mkdir(path)  # This and "x" refuse an entry called `..`.
    for entry in tree.entries(name):
        _copy(tree, os.path.join(name, entry.name), os.path.join(path, entry.name))

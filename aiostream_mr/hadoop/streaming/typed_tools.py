"""`dumptb` and `loadtb`: files to typed bytes on stdout, and typed bytes on stdin to a file."""

import os
import threading
from contextlib import suppress

from aiostream_mr.blocks import Blocks, in_memory
from aiostream_mr.errors import OutputError
from aiostream_mr.formats.codecs.hadoop_classes import HADOOP_CODECS
from aiostream_mr.formats.sequence.writer import write_pairs
from aiostream_mr.formats.typedbytes.pairs import from_typed_bytes, to_typed_bytes
from aiostream_mr.input.formats.registry import input_format
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.raw import read_raw
from aiostream_mr.output.stdout import stdout_errors
from aiostream_mr.storage.files import STDIN, InputFile
from aiostream_mr.storage.local import rename_new, sync_file, sync_folder, write_all


def dumptb(files: list[InputFile]) -> None:
    """Write the records of text files and SequenceFiles to stdout."""
    stop, reader = threading.Event(), input_format("auto")
    for file in files:
        for block in to_typed_bytes(reader.read(Piece(file), stop)):
            with stdout_errors():
                write_all(1, block)


def loadtb(path: str) -> None:
    """Store the pairs on stdin in a new SequenceFile, which appears whole or not at all."""
    stdin = InputFile(STDIN, "stdin", None)
    blocks = in_memory(read_raw(Piece(stdin), threading.Event()))
    pairs = from_typed_bytes(blocks, stdin.name)
    try:
        _create(path, write_pairs(pairs, HADOOP_CODECS["DefaultCodec"], by_block=False))
    except FileExistsError:
        raise OutputError(f"{path} already exists; remove it or choose another name") from None
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None


def _create(path: str, blocks: Blocks) -> None:
    if os.path.lexists(path):
        raise FileExistsError
    folder = os.path.dirname(path) or "."
    if not os.path.lexists(folder):
        os.makedirs(folder, exist_ok=True)
    staged = os.path.join(folder, f".aiomr-{os.urandom(8).hex()}")
    try:
        with open(staged, "xb") as file:
            file.writelines(blocks)
            file.flush()
            sync_file(file.fileno())
        rename_new(staged, path)
        sync_folder(folder)
    finally:
        with suppress(OSError):
            os.unlink(staged)
